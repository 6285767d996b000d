"""The gate's interval against SciPy's, and the command as files grow."""

import json
import time
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.rows import Row
from benchmarks.usage import usage
from benchmarks.workload import LITECANARY
from litecanary_gate.analysis.intervals import DRAWS, Mean

PAIRS = 20_000
RUNS = 3


def timed(compute: Callable[[], object]) -> float:
    start = time.process_time()
    compute()
    return time.process_time() - start


def compare_interval(kind: str, target: int) -> Row:
    scores = np.random.default_rng(0).beta(4, 1, (2, PAIRS))
    baseline, candidate = scores if kind == "continuous" else (scores > 0.65) * 1.0
    differences = candidate - baseline
    # SciPy is given its quickest form: one sample of differences, vectorised, in batches.
    settings: dict[str, Any] = {"n_resamples": DRAWS, "method": "percentile", "batch": 100}
    theirs = timed(lambda: stats.bootstrap((differences,), np.mean, **settings).confidence_interval)
    ours = timed(lambda: Mean.of(differences, (-1, 1)).interval)
    measured = f"{ours * 1000:.0f} ms ({theirs / ours:.0f} times faster)"
    what = f"The gate's interval, {PAIRS:,} {kind} pairs"
    return Row(what, measured, f"SciPy {theirs * 1000:,.0f} ms", f"≥ {target} times", theirs >= target * ours)


def examples(size: int, seed: int, graded: bool) -> Iterator[dict[str, Any]]:
    random = Random(seed)
    for number in range(size):
        score = round(random.random() ** 0.25, 4) if graded else int(random.random() < 0.8)
        row = {"id": f"case-{number}", "slice": f"topic {number % 8}", "must_pass": False, "score": score}
        amounts = {"cost": random.lognormvariate(-6, 0.5), "latency": random.lognormvariate(0, 0.5)}
        yield row | ({name: round(value, 6) for name, value in amounts.items()} if graded else {})


def lines(kind: str, size: int, seed: int) -> Iterator[str]:
    if kind == "litecanary eval":
        yield json.dumps(
            {"litecanary_eval": 1, "version": "v", "dataset": "d", "examples": size, "repeats": 1}
        )
    for number, row in enumerate(examples(size, seed, graded=kind != "CSV, pass/fail")):
        if kind.startswith("CSV"):
            yield from [",".join(row)] * (number == 0)
            yield ",".join(map(str, row.values()))
        elif kind == "litecanary eval":
            yield json.dumps(
                row | {"repeat": 0, "content": sha256(row["id"].encode()).hexdigest(), "output": "Yes."}
            )
        else:
            yield json.dumps(row)


def time_command(kind: str, size: int) -> tuple[float, float]:
    with TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("baseline", "candidate")]
        for seed, path in enumerate(paths):
            with path.open("w") as file:
                file.writelines(f"{line}\n" for line in lines(kind, size, seed))
        runs = [usage(LITECANARY, "gate", *paths, codes=(0, 3)) for _ in range(RUNS)]
    seconds, megabytes = map(median, zip(*runs, strict=True))
    return seconds, megabytes


def rows() -> Iterator[Row]:
    for kind in ("CSV, pass/fail", "JSON Lines, graded with cost and latency", "litecanary eval"):
        usual, large = time_command(kind, 100_000), time_command(kind, 1_000_000)
        row = Row.tenfold(f"`gate` on a million rows: {kind}", usual, large)
        yield row._replace(target="≤ 10, and < 1 GB", met=row.met and large[1] < 1000)
    yield compare_interval("pass/fail", 50)
    yield compare_interval("continuous", 2)
