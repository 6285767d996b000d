import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from litecanary.lifecycle.release_records import unseal
from litecanary_cli.main import main
from litecanary_gate.output import rendering
from tests.gate.builders import compare, native, paired, run

EXAMPLES = Path(__file__).parents[2] / "config" / "gate"


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["litecanary", "gate", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def files(write):
    def save(*runs):
        tables = [
            "id,score\n" + "".join(f"q{n},{score}\n" for n, score in enumerate(scores)) for scores in runs
        ]
        return write("old.csv", tables[0]), write("new.csv", tables[1])

    return save


@pytest.mark.parametrize(
    ("runs", "verdict", "code", "lenient"),
    [
        (paired(both=200), "PASS", 0, 0),
        (paired(both=20), "INCONCLUSIVE", 3, 0),
        (paired(both=100, lost=100), "BLOCK", 1, 1),
        (([1] * 200, [1] * 150), "INCONCLUSIVE", 3, 3),
    ],
)
def test_the_exit_code_follows_the_verdict(command, files, runs, verdict, code, lenient):
    exit_code, output, _ = command(*files(*runs), "--json")
    assert (exit_code, json.loads(output)["verdict"]) == (code, verdict)
    assert command(*files(*runs), "--fail-on", "block")[0] == lenient


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["missing.csv"], "missing.csv: No such file"),
        ([], "compared with itself"),
        ([EXAMPLES / "candidate.csv", "--scale", "big"], "--scale takes"),
        ([EXAMPLES / "candidate.csv", "--alias", "support"], "--record"),
    ],
)
def test_bad_input_exits_two_with_one_line(command, options, cause):
    code, output, errors = command(EXAMPLES / "baseline.csv", *options)
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors


def test_swapped_files_are_refused(command):
    code, _, errors = command(EXAMPLES / "candidate.csv", EXAMPLES / "baseline.csv")
    assert (code, "the baseline comes first" in errors) == (2, True)


def test_one_file_given_twice_never_goes_green(command):
    code, output, _ = command(EXAMPLES / "baseline.csv", EXAMPLES / "baseline.csv", "--fail-on", "block")
    assert (code, "one file was given for both runs" in output) == (3, True)


@pytest.mark.parametrize(("fault", "code"), [(MemoryError, 2), (BrokenPipeError, 141)])
def test_a_crash_does_not_read_as_block(command, files, monkeypatch, fault, code):
    monkeypatch.setattr(rendering, "terminal", Mock(side_effect=fault))
    assert command(*files([1], [1]))[0] == code


def test_a_refusal_cannot_drive_the_terminal(command, write):
    code, _, errors = command(write("a.csv", "id,score\n\x1b[2J,1\n"), write("b.csv", "id,score\nb,1\n"))
    assert (code, "\x1b" in errors, r"\x1b[2J" in errors) == (2, False, True)


def test_options_are_laid_over_the_policy_file(command, files, write):
    policy = write("policy.yaml", "floor: 0.9\ncost: off\n")
    code, output, _ = command(*files([5] * 200, [4] * 200), "--policy", policy, "--scale", "1-5", "--json")
    report = json.loads(output)
    assert (code, report["checks"][0]["name"], report["checks"][0]["estimate"]) == (1, "floor", 0.75)
    assert (report["policy"]["scale"], report["policy"]["cost"]["mode"]) == ([1, 5], "off")


def test_a_record_is_written_beside_clean_json(command, write, tmp_path):
    runs = (
        write("a.jsonl", native([1] * 200)),
        write("b.jsonl", native([1] * 200, version="v2", version_hash="b" * 64)),
    )
    code, output, errors = command(*runs, "--json", "--record", tmp_path / "record.json", "--author", "ci")
    record = unseal((tmp_path / "record.json").read_bytes())
    assert (code, json.loads(output)["verdict"], record.verdict, record.candidate.name) == (
        0,
        "PASS",
        "PASS",
        "v2",
    )
    assert "record.json" in errors


def test_the_example_passes_in_an_ascii_locale_without_redis_litellm_or_scipy(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    barred = "import sys; sys.modules.update(redis=None, litellm=None, scipy=None)"
    script = f"{barred}; from litecanary_cli.main import main; main()"
    arguments = ["gate", "baseline.csv", "candidate.csv", "--policy", "policy.yaml"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=EXAMPLES, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, done.stdout.splitlines()[-1]) == (0, "", "PASS")
    assert "●" in done.stdout


def test_a_drawn_interval_touches_the_limit_only_if_it_spans_it():
    def bar(**counts):
        return rendering.bars(compare(*map(run, paired(**counts))).checks)[0]

    passing, unsure, blocked = bar(both=125), bar(both=50), bar(both=80, lost=20)
    assert passing.index("│") < passing.index("━")
    assert "━┿" in unsure
    assert blocked.index("●") < blocked.index("│")


def test_a_narrow_terminal_keeps_every_figure():
    report = compare(*map(run, paired(both=80, lost=20)))
    table = rendering.terminal(report, width=80).plain.split("\n\n")[1]
    assert max(map(len, table.splitlines())) <= 80
    assert all(part in table for part in ("100.0%", "80.0%", "-20.0 [", "BLOCK", "●"))


def test_names_from_a_file_stay_text():
    name = "a|b\n<img src=x> [c](http://example.com) @team \x1b[2J"
    report = compare(run([1], [name], slice=[name]), run([0], [name]))
    page = rendering.markdown(report)
    assert "\x1b" not in rendering.terminal(report).plain + page
    assert not any(live in page for live in ("a|b", " <img", "[c](", "@team", "http://"))
