import json
import random
import shlex
from pathlib import Path

import pytest

from litecanary.client import open_client
from litecanary.services import publishing
from tests.support.cli_process import controller_thread

JUDGED = ("--judge", "judge.yaml")


def wrong(right):
    return str(int(right) + 1)


def in_words(right):
    return f"It is {right}"


def test_a_candidate_that_answers_alike_passes_with_no_judge_and_stops_early(desk):
    desk.answers(0.5, lambda right: f" {right}\n")
    printed = desk.run()
    assert "of which 0 (0%) differ" in printed and "litecanary start support support-v2" in printed
    assert "the baseline differs from itself on 0%" in printed
    assert desk.gateway.calls["support-v2"] < 200
    (record,) = desk.records()
    assert record.verdict == "PASS" and {"quality", "errors", "cost"} <= set(record.settled)
    assert "PASS" in desk.cli("verify", "out/support-v2.record.json")


def test_running_it_again_makes_no_call_and_no_new_record(desk):
    desk.run()
    desk.gateway.calls.clear()
    assert "already published" in desk.run()
    assert not desk.gateway.calls and len(desk.records()) == 1


def test_a_judge_blocks_wrong_answers_and_is_asked_only_about_those_that_differ(desk):
    desk.answers(0.4, wrong)
    (found,) = desk.report(*JUDGED, code=1)["candidates"]
    assert found["worse"] == found["labels"]["judge"] <= found["differing"] < found["pairs"] < 200
    assert desk.records()[0].checks_at("BLOCK") == ["quality"]


def test_a_gateway_that_would_not_run_the_guardrails_for_the_judge_is_sent_no_request(desk):
    desk.gateway.echoed.clear()
    assert "too old to run the alias's guardrails" in desk.run(*JUDGED, code=2)
    assert desk.gateway.calls == {"judge": 1}  # the trial call


def test_a_judge_that_has_earned_it_passes_other_wording(desk):
    desk.answers(0.6, in_words)
    printed = desk.run(*JUDGED)
    assert "open with a word" in printed
    assert "judge trust" in desk.records()[0].checks_at("PASS")


@pytest.mark.parametrize(
    "verdicts", [["TIE"], ["FIRST"], ["FIRST", "SECOND"], ["PASS"]], ids=["tie", "first", "random", "unread"]
)
def test_a_judge_that_cannot_judge_never_passes_a_worse_candidate(desk, verdicts):
    chance = random.Random(0)
    desk.write_sums(300)
    desk.gateway.answers["judge"] = lambda prompt: f"Verdict: {chance.choice(verdicts)}"
    desk.answers(0.3, wrong)
    printed = desk.run(*JUDGED, code=3)
    assert "judge trust: the judge" in printed and "its labels do not count" in printed
    assert desk.gateway.calls["judge"] > 10 and "litecanary review out" in printed
    assert desk.gateway.calls["judge"] < 150 and not desk.records()


def test_without_labels_answers_that_differ_are_not_passed_by_the_ties(desk):
    desk.write_sums(300)
    desk.answers(0.2, wrong)
    (found,) = desk.report(code=3)["candidates"]
    assert (found["waiting"], found["command"]) == (60, "litecanary review out")
    assert Path(found["record"]).exists() and not desk.records()


def test_failing_calls_block_with_no_label(desk):
    desk.answers(0.5, lambda right: 500)
    assert "BLOCK on errors" in desk.run(code=1)


def test_candidates_are_ranked_and_one_that_is_blocked_is_asked_no_more(desk):
    desk.answers(1, lambda right: 500)
    report = desk.report(versions=("support-v2", "support-v3"))
    ranked = [(found["version"]["name"], found["verdict"]) for found in report["candidates"]]
    assert ranked == [("support-v3", "PASS"), ("support-v2", "BLOCK")] and len(desk.records()) == 2
    assert desk.gateway.calls["support-v2"] < desk.gateway.calls["support-v3"] / 2


def test_the_cap_holds_across_runs_and_a_higher_one_resumes(desk):
    for _ in range(2):
        assert "Stopped at the cap of $0.05" in desk.run("--max-spend", 0.05, code=3)
        assert 40 < desk.gateway.calls.total() <= 50
    report = desk.report()
    assert report["calls"] == desk.gateway.calls.total()
    assert report["spent"] == pytest.approx(report["calls"] / 1000)
    assert desk.gateway.calls["support-v2"] == report["candidates"][0]["pairs"]


def test_a_bad_line_gets_its_number_and_loses_no_finished_work(desk):
    desk.run("--max-spend", 0.1, code=3)
    lines, kept = Path("requests.jsonl").read_text().splitlines(True), Path("out/answers.jsonl").read_bytes()
    Path("requests.jsonl").write_text("".join([*lines[:700], '{"messages": [\n', *lines[700:]]))
    assert "requests.jsonl: line 701: not valid JSON" in desk.run(code=2)
    assert Path("out/answers.jsonl").read_bytes() == kept

    desk.write_sums(1500)  # mended, and with more requests
    Path("out/answers.jsonl").write_bytes(kept + b'{"type":"answer","key":"a kill cut th')
    assert desk.report()["candidates"][0]["pairs"] == desk.gateway.calls["support-v2"]


def test_a_version_that_changes_stops_the_run_and_other_versions_need_their_own_folder(desk):
    desk.gateway.hashes["support-v2"] = "edited"
    assert "support-v2 changed during the run" in desk.run(code=2)
    assert "choose another --out" in desk.run(versions=("support-v3",), code=2)
    assert "nothing to compare" in desk.run(versions=("support",), code=2)


@pytest.mark.parametrize(
    ("asked", "own", "code"),
    [
        ({"logprobs": True}, {}, 0),
        ({}, {"params": {"logprobs": True}}, 1),
        ({"stop": "is"}, {}, 1),
        ({"stop": "is"}, {"params": {"stop": None}}, 0),
    ],
)
def test_an_answer_is_held_to_its_own_versions_parameters(desk, asked, own, code):
    lines = [json.loads(line) | asked for line in Path("requests.jsonl").read_text().splitlines()]
    Path("requests.jsonl").write_text("\n".join(map(json.dumps, lines)))
    register(desk, own)
    desk.answers(1, in_words, "own")

    desk.run(*JUDGED, versions=("own",), code=code)


def test_a_marker_that_the_versions_prompt_asks_for_is_no_leak(desk):
    register(desk, {"prompt": {"mode": "append", "text": "Use <thought> tags."}})
    desk.answers(1, lambda right: f"<thought>Hm.</thought> {right}", "own")

    desk.run(*JUDGED, versions=("own",))


def register(desk, settings):
    Path("own.yaml").write_text(json.dumps({"versions": {"own": {"model": "support-v2", **settings}}}))
    desk.cli("apply", "own.yaml")
    desk.gateway.hashes["own"] = open_client().call(publishing.subject, "support", "own").hash


def priced(desk, price):
    def answer(question):
        desk.gateway.headers["x-litellm-response-cost"] = price
        return "Done."

    return answer


def test_the_printed_start_command_accepts_the_measured_cost(desk, redis_url):
    desk.gateway.answers |= {"support": priced(desk, "0.001"), "support-v2": priced(desk, "0.003")}
    (found,) = desk.report("--concurrency", 1, code=1)["candidates"]
    command = shlex.split(found["command"])
    assert json.loads(command[-1])["checks"]["cost"]["max_increase"] == pytest.approx(3.5, abs=0.051)
    with controller_thread(redis_url):
        assert "is BLOCK on cost" in desk.cli("start", "support", "support-v2", code=2)
        Path("guarded.yaml").write_text("aliases: {support: {approvers: [lead]}}")
        desk.cli("apply", "guarded.yaml")
        assert "litecanary waive" in desk.cli(*command[1:], code=2)
        Path("guarded.yaml").write_text("aliases: {support: {require_gate: true, approvers: []}}")
        desk.cli("apply", "guarded.yaml")
        assert "accepts cost at +200%" in desk.cli(*command[1:])


def test_a_higher_cost_is_not_published_until_the_other_checks_are_known(desk, redis_url):
    desk.gateway.answers |= {"support": priced(desk, "0.001"), "support-v2": priced(desk, "0.009")}
    policy = {"checks": {"latency": "off", "errors": {"margin": 0.03}}}
    (early,) = desk.report("--concurrency", 1, "--max-spend", 1.5, policy=policy, code=1)["candidates"]
    assert not (early["trade"] or desk.records())
    (found,) = desk.report("--concurrency", 1, policy=policy, code=1)["candidates"]
    with controller_thread(redis_url):
        assert "settled on pairs" in desk.cli(*shlex.split(found["command"])[1:])


def test_with_no_requests_it_says_how_to_get_some(desk):
    assert "capture: on" in desk.cli("compare", "support", "support-v2", code=2)
