import json
import re
import threading
import time
from pathlib import Path
from random import Random

import pytest

from litecanary_cli.local.processes import free_port
from litecanary_gate import GatePolicy, gate
from litecanary_gate.evaluation import client
from tests.support.fake_gateway import add, stand_in

OLD, NEW = Path("results/old.jsonl"), Path("results/new.jsonl")
JUDGED = "--judge", "judge.yaml"


@pytest.fixture
def gateway(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(client, "RATE_LIMIT_WAITS", (0.001,) * 2)
    monkeypatch.setattr(client, "RECONNECT_WAITS", (0.001,))
    Path("set.csv").write_text("id,input,expected\n" + "".join(f"q{n},{n} + 1,{n + 1}\n" for n in range(20)))
    Path("judge.yaml").write_text("model: judge\nrubric: The sum is right.")
    with stand_in() as server:
        monkeypatch.setenv("LITECANARY_GATEWAY_URL", server.url)
        monkeypatch.setenv("LITECANARY_ADMIN_KEY", "sk-admin")
        yield server


@pytest.fixture
def evaluate(cli, gateway):
    def run(*arguments, code=0):
        grader = () if "--judge" in arguments else ("--grader", "exact")
        return cli("eval", "set.csv", "support", *grader, *arguments, code=code)

    return run


def rows(path):
    return {(row["id"], row["repeat"]): row for row in map(json.loads, path.read_text().splitlines()[1:])}


def scores(path):
    return [row["score"] for _, row in sorted(rows(path).items(), key=lambda item: int(item[0][0][1:]))]


def known_bad_answers():
    return sum(row["caught"] + row["missed"] for path in (OLD, NEW) for row in rows(path).values())


def on(question, answer):
    return lambda asked: answer if asked == question else add(asked)


def between(tag, prompt):
    return "".join(re.findall(rf"<{tag}>\n(.*?)\n</{tag}>", prompt, re.S))


def fair_judge(prompt):
    right = between("reference", prompt)
    if "<answer>" in prompt:
        return "Verdict: PASS" if between("answer", prompt) == right else "Verdict: FAIL"
    return "Verdict: FIRST" if between("first_answer", prompt) == right else "Verdict: SECOND"


def test_results_reach_a_record_with_no_redis(gateway, evaluate, cli, monkeypatch):
    monkeypatch.setenv("LITECANARY_REDIS_URL", "not a URL")
    gateway.answers["new"] = on("3 + 1", "5")
    assert "new (new): 95.0% on 60 results" in evaluate("old", "new", "--repeats", 3)
    assert [regression.id for regression in gate(OLD, NEW).regressions] == ["q3"]
    cli("gate", OLD, NEW, "--record", "record.json", "--author", "author", code=3)
    assert "INCONCLUSIVE for new against old on support, by author" in cli("verify", "record.json")
    assert "not of old" in cli("gate", OLD, NEW, "--record", "r.json", "--candidate-version", "old", code=2)


def test_calls_in_flight_reach_the_bound_and_stay_within_it(gateway, evaluate):
    together = threading.Barrier(4, timeout=20)

    def wait_for_three_more(question):
        if gateway.calls["new"] > 1:
            together.wait()
        return add(question)

    gateway.answers["new"] = wait_for_three_more
    evaluate("new", "--concurrency", 4)
    assert gateway.peak == 4


@pytest.mark.parametrize(("lines", "cut", "lost"), [(0, 0, 0), (0, 1, 0), (0, 30, 1), (1, 30, 2)])
def test_a_run_that_was_killed_resumes(gateway, evaluate, lines, cut, lost):
    gateway.answers["new"] = lambda question: "é" * 20
    evaluate("new")
    whole = b"".join(NEW.read_bytes().splitlines(keepends=True)[: -lines or None])
    NEW.write_bytes(whole[: -cut or None])
    gateway.calls.clear()
    evaluate("new")
    assert gateway.calls["new"] == 1 + lost  # the trial call, and what was lost
    assert len(NEW.read_text().splitlines()) == 21
    assert len(rows(NEW)) == 20


def test_another_runs_file_is_neither_resumed_nor_overwritten(gateway, evaluate):
    evaluate("new")
    before = NEW.read_text()
    assert "differs in repeats" in evaluate("new", "--repeats", 2, code=2)
    assert "differs in dataset" in evaluate("new", "--grader", "contains", code=2)
    gateway.hashes["new"] = "edited"
    assert "differs in version_hash" in evaluate("new", code=2)
    assert NEW.read_text() == before
    OLD.write_text('{"id": 1}\n')
    assert "is not as `litecanary eval` writes it" in evaluate("old", code=2)
    NEW.write_text(f"[{','.join(before.splitlines())}]")
    assert "is not as `litecanary eval` writes it" in evaluate("new", code=2)


def test_a_version_that_changes_in_mid_run_stops_it(gateway, evaluate):
    def edit_on_the_sixth(question):
        gateway.hashes["new"] = "new" if gateway.calls["new"] <= 6 else "edited"
        return add(question)

    gateway.answers["new"] = edit_on_the_sixth
    assert "changed during the run" in evaluate("new", "--concurrency", 1, code=2)
    assert len(rows(NEW)) == 5


@pytest.mark.parametrize(("answer", "error"), [(500, "HTTP 500: on cue"), (" ", "the answer is empty")])
def test_a_failed_call_scores_nothing_and_is_repeated_only_on_request(gateway, evaluate, answer, error):
    gateway.answers["new"] = on("0 + 1", answer)
    assert f"On q0: {error}" in evaluate("new")
    gateway.answers.clear()
    evaluate("new")
    assert scores(NEW) == [0] + [1] * 19
    evaluate("new", "--retry-failed")
    assert scores(NEW) == [1] * 20


def test_a_call_that_hangs_is_a_failure(gateway, evaluate):
    gateway.answers["new"] = lambda question: time.sleep(3 * (question == "3 + 1")) or add(question)
    assert "On q3: no answer in 1 s" in evaluate("new", "--timeout", 1)


def test_a_rate_limit_is_waited_out_and_never_scored(gateway, evaluate):
    gateway.answers["new"] = on("5 + 1", 429)
    assert "stays rate limited" in evaluate("new", "--concurrency", 1, code=2)
    assert scores(NEW) == [1] * 5
    gateway.answers["new"] = lambda question: 429 if gateway.calls["new"] % 2 else add(question)
    evaluate("new", "--concurrency", 1)
    assert scores(NEW) == [1] * 20


def test_a_wrong_setup_is_named_and_writes_nothing(gateway, evaluate, monkeypatch):
    unreachable = evaluate("new", "--url", f"http://127.0.0.1:{free_port()}", code=2)
    assert "cannot reach the gateway" in unreachable and "--url" in unreachable
    assert "URL should look like" in evaluate("new", "--url", "127.0.0.1", code=2)
    assert "named twice" in evaluate("new", "new", code=2)
    assert "pass --judge" in evaluate("new", "--grader", "judge", code=2)
    assert "compares two versions" in evaluate("new", *JUDGED, "--pairwise", code=2)
    gateway.answers = {"new": lambda _: 401, "judge": lambda _: 400}
    assert "did not serve new (HTTP 401" in evaluate("new", code=2)
    assert "failed a trial call" in evaluate("old", *JUDGED, code=2)
    gateway.headers["x-litecanary-version-hash"] = ""
    assert "is the litecanary plugin attached?" in evaluate("old", code=2)
    assert "needs an admin key" in evaluate("new", code=2)
    monkeypatch.setenv("LITECANARY_ADMIN_KEY", "sk-two\nlines")
    assert "sk-two" not in evaluate("old", code=2)
    assert not list(Path("results").iterdir())


def test_cost_is_taken_before_the_cache_discount(gateway, evaluate):
    # 1,000 tokens in at $0.001, of which 900 were read from the cache at a tenth of that, and $0.5 out.
    gateway.usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}}
    parts = {"": 0.69, "-input": 0.1, "-cache-read": 0.09, "-output": 0.5}
    gateway.headers = {f"x-litellm-response-cost{part}": dollars for part, dollars in parts.items()}
    evaluate("new")
    assert rows(NEW)["q0", 0]["cost"] == pytest.approx(1.5)


def test_an_unreadable_judge_is_no_score_and_only_the_judge_is_asked_again(gateway, evaluate):
    gateway.answers["judge"] = lambda prompt: "Hmm" if "user: 0 + 1" in prompt else fair_judge(prompt)
    gateway.answers["new"] = on("1 + 1", "3")
    assert "On q0, the judge said: Hmm" in evaluate("old", "new", *JUDGED, code=3)
    assert scores(NEW)[:3] == [None, 0, 1]
    assert not gate(OLD, NEW).complete
    gateway.answers["judge"] = fair_judge
    gateway.calls.clear()
    evaluate("old", "new", *JUDGED)
    assert gateway.calls == {"old": 1, "new": 1, "judge": 3}  # a trial call each
    assert gate(OLD, NEW).complete


def test_runs_under_different_judges_are_not_compared(gateway, evaluate, cli):
    gateway.answers["judge"] = fair_judge
    evaluate("old", *JUDGED)
    gateway.hashes["judge"] = "another model behind the same name"
    evaluate("new", *JUDGED)
    assert "the judge differs" in cli("gate", OLD, NEW, code=2)


def test_a_judge_that_is_the_versions_own_model_gets_a_warning(gateway, evaluate):
    gateway.answers["judge"] = fair_judge
    assert "own model" not in evaluate("new", *JUDGED)
    gateway.headers["x-litellm-model-name"] = "openai/same"
    assert "the judge is new's own model" in evaluate("new", *JUDGED)


def test_pairwise_judging_splits_each_win(gateway, evaluate):
    gateway.answers = {"judge": fair_judge, "old": on("0 + 1", "9"), "new": on("1 + 1", "9")}
    evaluate("old", "new", *JUDGED, "--pairwise")
    assert (scores(OLD)[:3], scores(NEW)[:3]) == ([0, 1, 0.5], [1, 0, 0.5])
    assert gateway.calls["judge"] == 1 + 2 * 2 + known_bad_answers() * 2  # equal answers need no judge


def test_a_judge_that_always_picks_the_first_answer_favours_nobody(gateway, evaluate):
    gateway.answers = {"judge": lambda _: "Verdict: FIRST", "new": lambda _: "Bananas."}
    evaluate("old", "new", *JUDGED, "--pairwise")
    assert scores(OLD) == scores(NEW) == [0.5] * 20


@pytest.mark.parametrize("mode", [(), ("--pairwise",)])
@pytest.mark.parametrize("habit", ["fair", "passes", "fails", "random"])
def test_only_a_judge_that_rejects_known_bad_answers_supports_a_pass(gateway, evaluate, habit, mode):
    verdicts, chance = ("FIRST", "SECOND") if mode else ("PASS", "FAIL"), Random(0)
    habits = {"passes": verdicts[:1], "fails": verdicts[1:], "random": verdicts}
    gateway.answers["judge"] = (
        fair_judge if habit == "fair" else lambda _: f"Verdict: {chance.choice(habits[habit])}"
    )
    evaluate("old", "new", *JUDGED, *mode)

    report = gate(OLD, NEW, GatePolicy.parse({"margin": 0.9, "cost": "off", "latency": "off"}))
    assert report.verdict == ("PASS" if habit == "fair" else "INCONCLUSIVE")
    assert ("judge trust" in [check.name for check in report.checks]) == (habit != "fair")
    assert len(rows(NEW)) == 20


def test_a_judge_that_disagrees_with_the_audit_supports_no_pass(gateway, evaluate):
    gateway.answers["judge"] = fair_judge
    evaluate("old", "new", *JUDGED)
    for path in (OLD, NEW):
        path.write_text(path.read_text().replace('"audit": null', '"audit": 0'))
    assert "disagrees with 20 of people's 20" in gate(OLD, NEW).checks[0].detail


def test_pairwise_judges_alone_a_must_pass_case_and_an_answer_with_no_rival(gateway, evaluate):
    Path("set.csv").write_text("id,input,expected,must_pass\nq0,0 + 1,1,yes\nq1,1 + 1,2,no\n")
    gateway.answers = {"judge": fair_judge, "new": on("1 + 1", 500)}
    evaluate("old", "new", *JUDGED, "--pairwise")
    assert (scores(OLD), scores(NEW)) == ([1, 1], [1, 0])
