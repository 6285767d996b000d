"""How `eval` grows with its set, against a stand-in gateway that answers at once."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.rows import Row
from benchmarks.usage import usage
from benchmarks.workload import LITECANARY
from tests.support.fake_gateway import stand_in


def evaluate(folder, url, size):
    examples = (f"q{n},What is {n} + 1?,{n + 1},contains\n" for n in range(size))
    (folder / "set.csv").write_text("id,input,expected,grader\n" + "".join(examples))
    command = (LITECANARY, "eval", folder / "set.csv", "support", "v", "--url", url)
    return usage(*command, "--out", folder / str(size), env={"LITECANARY_ADMIN_KEY": "unused"})


def rows():
    with TemporaryDirectory() as folder, stand_in() as gateway:
        usual, large = (evaluate(Path(folder), gateway.url, size) for size in (1_000, 10_000))
    yield Row.tenfold("`eval` of 10,000 examples", usual, large)
