"""`litecanary plan`: what a policy will do on the traffic that there is."""

import math
import multiprocessing
import os
import re
import signal
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from litecanary.common.durations import DAY, HOUR, format_duration
from litecanary.errors import InputError
from litecanary_cli.options import AsJson, PolicyChanges, policy_changes
from litecanary_cli.output.terminal import console, say, say_json

if TYPE_CHECKING:
    from litecanary.planning.simulation import Ending
    from litecanary.planning.trials import Trials

SECONDS, ROLLOUTS = 9.0, 400  # simulation ends at whichever comes first
MAX_RATE = 1e6  # requests a second
_PERIODS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": HOUR, "hour": HOUR}
_PERIODS |= {"d": DAY, "day": DAY, "week": 7 * DAY}


def plan(
    alias: Annotated[str | None, typer.Argument(help="Use this alias's policy and recent traffic.")] = None,
    policy: PolicyChanges = "",
    requests: Annotated[
        str | None, typer.Option(metavar="RATE", help="The request rate, such as 2000/day or 10/s.")
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(metavar="RATE", help="How many requests get a label, such as 200/day or 10%."),
    ] = None,
    quality: Annotated[float, typer.Option(help="The baseline's mean score, from 0 to 1.")] = 0.8,
    rollouts: Annotated[
        int | None,
        typer.Option(
            min=1, max=100_000, help="Simulated rollouts for each row. By default, as many as fit in 9 s."
        ),
    ] = None,
    json: AsJson = False,
) -> None:
    """Simulate a policy on your traffic. Shows the likely results, and how long a rollout takes."""
    from litecanary.config.base import overlay
    from litecanary.config.policy import Policy
    from litecanary.planning import thin_traffic_warning
    from litecanary.planning.conclusion import simulated_warning
    from litecanary.planning.trials import Trials

    if not 0 < quality < 1:
        raise InputError(f"--quality should be between 0 and 1, as in 0.8, not {quality:g}")
    stored, recent = _stored(alias) if alias else ({}, None)
    settings = Policy.parse(overlay(stored, policy_changes(policy)))
    request_rate, label_rate = _rates(alias, recent, requests, labels)
    trials = Trials.of(settings, request_rate, label_rate, quality)
    rounds = _simulate(trials, rollouts)
    endings = iter(zip(*rounds, strict=True))  # of each candidate
    by_gap = {gap: next(endings) for gap in trials.candidates}
    forecast = thin_traffic_warning(settings, request_rate, label_rate, quality)
    report = {
        "requests_per_day": request_rate * DAY,
        "labels_per_day": label_rate * DAY,
        "measure": trials.measure,
        "margin": trials.margin,
        "rollouts": len(rounds),
        "gaps": [_row(gap, found) for gap, found in by_gap.items()],
        "answers": {name: _row(gap, next(endings)) for name, (gap, _) in trials.answer_candidates.items()},
        "costs": {name: _row(0.0, next(endings)) for name in trials.costly_pairs},
        "warning": simulated_warning(settings, by_gap[0], forecast),
    }
    if json:
        say_json(report)
    else:
        _print(report, quality)


def _stored(alias: str) -> tuple[dict[str, Any], tuple[float, float] | None]:
    from litecanary.client import open_client
    from litecanary.services.status import plan_inputs

    inputs = open_client().call(plan_inputs, alias)
    return inputs.policy, inputs.rates


def _rates(
    alias: str | None, recent: tuple[float, float] | None, requests: str | None, labels: str | None
) -> tuple[float, float]:
    seen_requests, seen_labels = recent or (0.0, 0.0)
    if requests is None and not seen_requests:
        known = f"no recent traffic is known for {alias!r}: give" if alias else "name an alias, or give"
        raise InputError(f"{known} a request rate, as in --requests 2000/day")
    request_rate = seen_requests if requests is None else _rate("--requests", requests)
    if not 0 < request_rate <= MAX_RATE:
        raise InputError(f"--requests should be above 0 and at most {MAX_RATE:,.0f} a second")
    if labels is None:
        return request_rate, request_rate * min(seen_labels / seen_requests if seen_requests else 0.0, 1.0)
    percent = re.fullmatch(r"(\d+(?:\.\d+)?) ?%|(0)", labels.strip())
    label_rate = request_rate * float(percent[1] or 0) / 100 if percent else _rate("--labels", labels)
    if label_rate > request_rate * (1 + 1e-9):
        raise InputError("--labels should not be more than the requests")
    return request_rate, label_rate


def _rate(option: str, text: str) -> float:
    match = re.fullmatch(r"((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?) ?/ ?([a-z]+)", text.strip().lower())
    if not match or match[2] not in _PERIODS:
        raise InputError(f"{option}: {text!r} is not a rate: write it as in 2000/day, 50/hour or 10/s")
    return float(match[1].replace(",", "")) / _PERIODS[match[2]]


def _simulate(trials: "Trials", rollouts: int | None) -> list[list["Ending"]]:
    from rich.progress import Progress

    rounds, most, began = [], rollouts or ROLLOUTS, time.monotonic()
    workers, screen = min(os.cpu_count() or 1, 8, most), console(stderr=True)
    with (
        multiprocessing.Pool(workers, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool,
        Progress(console=screen, transient=True, disable=not screen.is_terminal) as progress,
    ):
        bar = progress.add_task("Simulating", total=1)
        # Rounds are taken in order, or the quick ones would be favoured when time runs out.
        for endings in pool.imap(trials.run, range(most)):
            rounds.append(endings)
            spent = 0.0 if rollouts else (time.monotonic() - began) / SECONDS
            progress.update(bar, completed=max(spent, len(rounds) / most))
            if spent >= 1:
                break
    return rounds


def _row(gap: float, endings: tuple["Ending", ...]) -> dict[str, float]:
    from litecanary.planning.simulation import summarise

    summary = summarise(endings)
    return {
        "gap": gap,
        "promoted": summary.promoted,
        "rolled_back": summary.rolled_back,
        "held": summary.undecided,
        "seconds": summary.seconds,
        "exposed": summary.exposure,
    }


def _print(report: dict[str, Any], quality: float) -> None:
    measure, rollouts = report["measure"], report["rollouts"]
    say(f"{report['requests_per_day']:,.0f} requests and {report['labels_per_day']:,.0f} labels a day")
    level = "quality not measured" if measure == "errors" else f"the baseline scores {quality:.0%}"
    say(f"{measure}, in points: margin {report['margin'] * 100:g}; {level}\n")
    say(f"{'true gap':>8}{'promoted':>10}{'rolled back':>13}{'held':>7}{'mean time':>11}{'exposed':>12}")
    for row in report["gaps"]:
        gap = f"{row['gap'] * 100:+g}" if row["gap"] else "equal"
        say(
            f"{gap:>8}{row['promoted']:>10.0%}{row['rolled_back']:>13.0%}{row['held']:>7.0%}"
            f"{format_duration(row['seconds']):>11}{row['exposed']:>12,.0f}"
        )
    if report["answers"] or report["costs"]:
        say("")
    for name, row in report["answers"].items():
        what, end = ("are malformed", "rolled_back") if name == "malformed" else ("change", "held")
        say(
            f"If {row['gap']:.0%} of the answers {what}: {row[end]:.0%} {end.replace('_', ' ')}, "
            f"in {format_duration(row['seconds'])}, with {row['exposed']:,.0f} exposed."
        )
    for name, row in report["costs"].items():
        what = "the prompt cache is lost" if name == "billed_cost" else "tasks take 50% more calls"
        say(f"If {what}: {row['held']:.0%} held, in {format_duration(row['seconds'])}.")
    say(f"\nRollouts for each gap: {rollouts}, so chances are within about {1 / math.sqrt(rollouts):.0%}.")
    say(report["warning"] or "This traffic can verify the margins within max_duration.")
