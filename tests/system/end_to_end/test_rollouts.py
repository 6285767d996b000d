"""Rollouts through the real proxy, controller, Redis, CLI and SDKs."""

import json
from collections import Counter
from itertools import cycle, islice

from tests.support.installation import PATIENT, QUICK, blocking, check
from tests.support.sdk_clients import APIS, ask
from tests.support.servers import eventually


def from_version(system, alias, version, **options):
    return eventually(lambda: (reply := ask(system, model=alias, **options)).version == version and reply)


def test_one_redis_command_starts_a_canary_that_an_unchanged_client_never_notices(system):
    assert ask(system, model="support").text == "This is support."

    fields = "action", "start", "alias", "support", "candidate", "support-v2"
    command = system.redis_cli("XADD", "{litecanary}:commands", "*", *fields)
    reply = eventually(lambda: system.redis_cli("XRANGE", "{litecanary}:replies", command, command))
    assert "ok\nyes" in reply
    assert system.status("support")["weight"] == 0.05

    served = Counter()
    for api, stream in islice(cycle([(api, stream) for api in APIS for stream in (False, True)]), 800):
        answer = ask(system, api, stream=stream, model="support")
        assert answer.text == f"This is {answer.version}."
        assert stream or answer.body.model == "support"
        served[answer.version] += 1
        if served["support-v2"] >= 2 and served.total() >= 16:
            break

    assert served.keys() == {"support", "support-v2"}
    counted = {"baseline": served["support"], "candidate": served["support-v2"]}
    assert system.status_once("support", lambda status: status["requests"] == counted)["phase"] == "running"
    assert 'version="support-v2"' in system.metrics()


def test_a_failing_candidate_is_rolled_back_and_no_client_sees_an_error(system):
    system.provider.script({"failing-v2": {"error_rate": 1}})
    system.start("failing", "failing-v2", PATIENT)
    application = system.application("failing", feedback=False)
    with application.busy(users=4):
        status = system.ending("failing")

    assert (status["phase"], blocking(status)) == ("rolled_back", ["errors"])
    assert (application.errors, application.answers.keys(), application.wrong.total()) == (0, {"failing"}, 0)
    calls = system.provider.calls()["failing-v2"]
    assert {ask(system, model="failing").version for _ in range(12)} == {"failing"}
    assert system.provider.calls()["failing-v2"] == calls > 0


def test_a_better_candidate_is_promoted_stage_by_stage(system):
    before, after = {"wrong_rate": 0.3, "delay": 0.15, "output_tokens": 50}, {"output_tokens": 5}
    system.provider.script({"better": before, "better-v2": after})
    wide = {"margin": 0.2}
    checks = {"quality": {**wide, "required": True}, "errors": wide, "refusals": wide}
    checks["latency"] = {"quantile": 0.5, "max_increase": 1}
    system.start("better", "better-v2", {**QUICK, "stages": [30, 60, 100], "checks": checks})
    application = system.application("better")
    with application.busy(users=6):
        status = system.ending("better")

    assert (status["phase"], status["serving"], application.errors) == ("promoted", "better-v2", 0)
    names = "errors", "refusals", "quality", "latency", "cost"
    assert {check(status, name)["verdict"] for name in names} == {"PASS"}
    steps = [(step["event"], step["rollout"]["weight"]) for step in system.history("better")]
    assert steps == [("started", 0.3), ("advanced", 0.6), ("advanced", 1), ("promoted", 1)]
    assert {ask(system, model="better").text for _ in range(8)} == {"Happy to help."}


def test_feedback_counts_once_whether_it_comes_early_twice_or_after_a_stage_change(system):
    checks = {"errors": {"margin": 0.5, "ceiling": 1}, "refusals": "off", "latency": "off", "cost": "off"}
    checks |= {"quality": {"margin": 0.9}, "malformed": "off", "behaviour": "off"}
    stages = {"stages": [50, 75, 100], "approval_before": [100]}
    system.start("labelled", "labelled-v2", {**QUICK, **stages, "checks": checks})
    kept = [from_version(system, "labelled", version) for version in ("labelled", "labelled-v2")]
    with system.application("labelled", feedback=False).busy(users=4):
        system.status_once("labelled", lambda status: status["weight"] == 0.75)

    for reply in kept * 2:
        assert system.feedback(reply.request_id, True).status_code == 200
    invented = system.feedback(kept[0].request_id[::-1], False)
    assert (invented.status_code, "request" in invented.json()["error"]["message"]) == (400, True)

    # A stream that is still open has no outcome yet.
    system.provider.script({name: {"answer": "<stalls>"} for name in ("labelled", "labelled-v2")})
    question = {"model": "labelled", "messages": [{"role": "user", "content": "Go on."}], "stream": True}
    with system.openai.chat.completions.with_streaming_response.create(**question) as stream:
        assert system.feedback(stream.headers["x-litecanary-request-id"], 1).status_code == 200
        role = "candidate" if stream.headers["x-litecanary-version"] == "labelled-v2" else "baseline"
        expected = {"baseline": 1, "candidate": 1, role: 2}
        status = system.status_once("labelled", lambda status: check(status, "quality")["counts"] == expected)

    assert (check(status, "quality")["baseline"], check(status, "quality")["candidate"]) == (1, 1)
    assert json.loads(system.litecanary("trace", kept[1].request_id, "--json"))["weight"] == 0.5


def test_a_rollback_typed_after_an_automatic_one_keeps_the_release_before_it(system):
    cue = "Answer in riddles."
    riddles = {"model": "repeated-v2", "prompt": {"mode": "append", "text": cue}}
    system.apply({"versions": {"riddles": riddles}})
    system.provider.script({"repeated-v2": {"when": {cue: {"error_rate": 1}}}})
    system.litecanary("pin", "repeated", "repeated-v2", "--reason", "the release before")
    system.start("repeated", "riddles", PATIENT)
    with system.application("repeated", feedback=False).busy(users=4):
        assert system.ending("repeated")["phase"] == "rolled_back"
    history = system.history("repeated")

    assert "already" in system.litecanary("rollback", "repeated")
    assert system.history("repeated") == history
    assert {ask(system, model="repeated").version for _ in range(8)} == {"repeated-v2"}


def test_status_says_how_many_requests_were_left_out_of_the_trial_and_why(system):
    warm = {"model": "reworded-v2", "prompt": {"mode": "edit", "find": "curt", "text": "warm"}}
    system.apply({"versions": {"warm": warm}})
    system.start("reworded", "warm", PATIENT)
    for _ in range(5):
        ask(system, model="reworded", system="Be brief.")
    for _ in range(2):
        ask(system, model="reworded", system="Be curt.", extra_body={"api_key": "mine"})
    ask(system, model="reworded", system="Be curt.")
    system.status_once("reworded", lambda status: sum(status["served"].values()) == 8)

    shown = system.litecanary("status", "reworded")
    assert "5 requests left out of the trial: they lack the text that the candidate's prompt edits" in shown
    assert "2 requests left out of the trial: they bring their own credentials" in shown
    assert sum(system.status("reworded")["requests"].values()) == 1


def test_trace_and_failures_name_the_requests_that_clients_saw(system):
    terse = {"model": "traced", "prompt": {"mode": "append", "text": "Be terse."}}
    system.apply({"versions": {"terse": terse}})
    system.start("traced", "terse", PATIENT)
    liked, disliked = from_version(system, "traced", "traced"), from_version(system, "traced", "terse")
    system.feedback(liked.request_id, 0.9)
    system.feedback(disliked.request_id, 0.2)
    system.provider.script({"traced": {"refusal_rate": 1}})
    refused = ask(system, model="traced")

    status = system.status("traced")
    old, new = (json.loads(system.litecanary("trace", r.request_id, "--json")) for r in (liked, disliked))
    assert (old["version"], old["role"], old["prompt_hash"]) == ("traced", "baseline", None)
    assert (new["version"], new["role"], new["rollout"]) == ("terse", "candidate", status["id"])
    assert new["version_hash"] == status["hashes"]["candidate"]
    assert new["prompt_hash"]

    lines = eventually(
        lambda: len(lines := system.litecanary("failures", "traced").splitlines()) > 1 and lines
    )
    assert {(row["request_id"], row["cause"], row["score"]) for row in map(json.loads, lines)} == {
        (disliked.request_id, "quality", 0.2),
        (refused.request_id, "refusal", None),
    }


def test_a_candidate_that_fails_one_slice_is_rolled_back_for_it(system):
    system.provider.script({"sliced-v2": {"when": {"Wo ist": {"refusal_rate": 1}}}})
    checks = {"refusals": {"margin": 0.9}, "behaviour": "watch", "slices": {"names": ["german", "english"]}}
    system.start("sliced", "sliced-v2", {**PATIENT, "checks": checks})
    for _ in range(30):  # or the candidate's first few may all be German, and block it overall
        ask(system, model="sliced", extra_headers={"x-litecanary-slice": "english"})

    def after_more_traffic():
        for language, question in [("german", "Wo ist mein Paket?"), ("english", "Where is it?")] * 15:
            ask(system, model="sliced", question=question, extra_headers={"x-litecanary-slice": language})
        return (status := system.status("sliced"))["phase"] != "running" and status

    status = eventually(after_more_traffic, 90)
    assert (status["phase"], blocking(status)) == ("rolled_back", ["slice german"])
