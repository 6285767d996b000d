"""The interval against SciPy's, and the command as files grow: `python -m benchmarks.gate_speed`."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

PAIRS = 20_000
SIZES = (1_000, 100_000, 1_000_000)


def timed(compute: Callable[[], tuple[float, float]]) -> tuple[float, str]:
    start = time.process_time()
    low, high = compute()
    return time.process_time() - start, f"[{low:+.4f}, {high:+.4f}]"


def compare_interval(kind: str) -> None:
    # Imported late: a child process's peak memory starts from its parent's.
    import numpy as np
    from scipy import stats

    from litecanary_gate.intervals import DRAWS, Mean

    scores = np.random.default_rng(0).beta(4, 1, (2, PAIRS))
    baseline, candidate = scores if kind == "continuous" else (scores > 0.65) * 1.0
    differences = candidate - baseline
    # SciPy is given its quickest form: one sample of differences, vectorised, in batches.
    settings: dict[str, Any] = {"n_resamples": DRAWS, "method": "percentile", "batch": 100}
    theirs = timed(lambda: stats.bootstrap((differences,), np.mean, **settings).confidence_interval)
    ours = timed(lambda: Mean.of(differences, (-1, 1)).interval)
    print(
        f"{PAIRS:,} {kind} pairs: {ours[0] * 1000:.1f} ms {ours[1]}, SciPy {theirs[0] * 1000:,.0f} ms "
        f"{theirs[1]}: {theirs[0] / ours[0]:.0f} times faster"
    )


def rows(size: int, seed: int, graded: bool) -> Iterator[dict[str, Any]]:
    from random import Random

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
    for number, row in enumerate(rows(size, seed, graded=kind != "CSV, pass/fail")):
        if kind.startswith("CSV"):
            yield from [",".join(row)] * (number == 0)
            yield ",".join(map(str, row.values()))
        elif kind == "litecanary eval":
            yield json.dumps(
                row | {"repeat": 0, "content": sha256(row["id"].encode()).hexdigest(), "output": "Yes."}
            )
        else:
            yield json.dumps(row)


def time_command(kind: str, size: int) -> None:
    with TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("baseline", "candidate")]
        for seed, path in enumerate(paths):
            with path.open("w") as file:
                file.writelines(f"{line}\n" for line in lines(kind, size, seed))
        command = [Path(sys.executable).with_name("litecanary"), "gate", *paths]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        sys.exit(f"the gate failed on {kind}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(
        f"{kind}, {size:,} rows a file: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {megabytes:.0f} MB",
        flush=True,
    )


def main() -> None:
    for kind in (
        "CSV, pass/fail",
        "CSV, graded with cost and latency",
        "JSON Lines, the same",
        "litecanary eval",
    ):
        for size in SIZES:
            time_command(kind, size)
    for kind in ("pass/fail", "continuous"):
        compare_interval(kind)


if __name__ == "__main__":
    main()
