"""Prints the tables of docs/statistics.md."""

import argparse
import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.decisions import cases, rules
from benchmarks.decisions.cases import Case
from litecanary.planning.simulation import Summary, summarise

OURS = "litecanary"


@dataclass(frozen=True)
class Bench:
    rollouts: int
    seed: int
    tokens: np.ndarray | None

    def _seeds(self, name: str) -> list[list[int]]:
        return [[self.seed, zlib.crc32(name.encode()), number] for number in range(self.rollouts)]

    def ours(self, name: str, case: Case) -> Summary:
        return summarise([case.run(seed, self.tokens) for seed in self._seeds(name)])

    def theirs(self, name: str, case: Case) -> dict[str, Summary]:
        runs = (rules.draw(case.workload, seed) for seed in self._seeds(name))
        endings = [[rules.ending(rule, run) for rule in rules.RULES.values()] for run in runs]
        return dict(zip(rules.RULES, map(summarise, zip(*endings, strict=True)), strict=True))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def _requests(summary: Summary) -> str:
    return "" if math.isnan(summary.requests_to_promotion) else f"{summary.requests_to_promotion:,.0f}"


def compare(bench: Bench, plot: Path | None) -> None:
    found = {
        gap: {OURS: bench.ours(str(gap), case), **bench.theirs(str(gap), case)}
        for gap, case in cases.BY_GAP.items()
    }
    header("True gap", "Measure", *found[0])
    for gap, measure, shown in (
        (-8, "exposure", lambda summary: f"{summary.exposure:,.0f}"),
        (-4, "exposure", lambda summary: f"{summary.exposure:,.0f}"),
        (-4, "promoted", lambda summary: f"{summary.promoted:.2%}"),
        (-2, "promoted", lambda summary: f"{summary.promoted:.1%}"),
        (-1, "rolled back", lambda summary: f"{summary.rolled_back:.1%}"),
        (-1, "undecided", lambda summary: f"{summary.undecided:.1%}"),
        (-1, "requests until promoted", _requests),
        (0, "rolled back", lambda summary: f"{summary.rolled_back:.2%}"),
        (0, "requests until promoted", _requests),
    ):
        row(f"{gap} points" if gap else "equal", measure, *map(shown, found[gap].values()))
    if plot:
        from benchmarks.decisions.plot import draw

        draw(found, plot)


def hard(bench: Bench) -> None:
    header(
        "Traffic",
        "Equal: rolled back",
        "Equal: promoted",
        "Requests until promoted",
        "At the margin: promoted",
    )
    for name, case in cases.HARD.items():
        equal, at_margin = bench.ours(name, case), bench.ours(f"{name}, at the margin", case.at_margin())
        row(
            name,
            f"{equal.rolled_back:.2%}",
            f"{equal.promoted:.1%}",
            _requests(equal),
            f"{at_margin.promoted:.1%}",
        )
    name, falling = next(iter(cases.HARD.items()))
    shares = (f"{rule} {summary.rolled_back:.1%}" for rule, summary in bench.theirs(name, falling).items())
    print(f"\nEqual candidates that the other rules roll back when {name}: {', '.join(shares)}.")


def listed(bench: Bench, title: str, group: dict[str, Case]) -> None:
    header(title, "Promoted", "Rolled back", "Exposure")
    for name, case in group.items():
        summary = bench.ours(name, case)
        row(name, f"{summary.promoted:.1%}", f"{summary.rolled_back:.2%}", f"{summary.exposure:,.0f}")


def main() -> None:
    tables = ("compare", "bad", "limits", "hard", "good")
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decisions", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--rollouts", type=int, default=2_000, help="for each row")
    parser.add_argument("--seed", type=int, default=2028)
    parser.add_argument("--tokens", type=Path, help="a CSV with input_tokens and output_tokens; else made up")
    parser.add_argument("--plot", type=Path, help="where to draw the comparison")
    options = parser.parse_args()
    tokens = None
    if options.tokens:
        trace = np.genfromtxt(options.tokens, delimiter=",", names=True, encoding="utf-8-sig")
        tokens = np.column_stack((trace["input_tokens"], trace["output_tokens"]))
    bench = Bench(options.rollouts, options.seed, tokens)
    print(f"{bench.rollouts:,} rollouts a row, seed {bench.seed}. Other tools' rules are re-implemented.")
    printers = {
        "compare": lambda: compare(bench, options.plot),
        "bad": lambda: listed(bench, "A bad candidate", cases.BAD),
        "limits": lambda: listed(bench, "A candidate at a limit", cases.AT_A_LIMIT),
        "hard": lambda: hard(bench),
        "good": lambda: listed(bench, "A good candidate", cases.GOOD),
    }
    for table in options.tables:
        printers[table]()


if __name__ == "__main__":
    main()
