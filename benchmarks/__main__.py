"""Every speed figure, as one Markdown table: `python -m benchmarks [PART...]`."""

import sys
from importlib import import_module
from multiprocessing import get_context

PARTS = (
    "plugin",
    "reaction",
    "controller",
    "commands",
    "gate_speed",
    "evaluation",
    "compare_rate",
    "comparison",
    "growth",
    "pages",
)


def show(part):
    for row in import_module(f"benchmarks.{part}").rows():
        print(row, flush=True)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"no part {min(unknown)}: choose among {', '.join(PARTS)}")
    print("| What | Measured | Compared with | Target | |\n|---|---|---|---|---|", flush=True)
    for part in sys.argv[1:] or PARTS:
        # In a process of its own, so that one part's memory is not counted in the next.
        process = get_context("fork").Process(target=show, args=[part])
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"{part} failed")
