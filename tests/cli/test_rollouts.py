import csv
import json
import subprocess
import time

import pytest

from litecanary.models import request_id
from litecanary.store import connect, keys
from tests.support.cli_process import LITECANARY, litecanary
from tests.support.servers import eventually


def status():
    return json.loads(litecanary("status", "support", "--json"))


def test_a_rollout_from_start_to_rollback(worker, controller):
    assert "started support-v2 at 5%" in litecanary("start", "support", "support-v2")
    rows = worker.serve(400)
    candidates = sum(row.candidate for row in rows)
    eventually(lambda: status()["checks"][0]["counts"].get("candidate"))

    shown = status()
    assert (shown["phase"], shown["baseline"], shown["candidate"]) == ("running", "support", "support-v2")
    assert (shown["weight"], shown["observed_share"]) == (0.05, candidates / 400)
    assert shown["requests"] == {"baseline": 400 - candidates, "candidate": candidates}
    assert f"at 5% (observed {candidates / 400:.1%})" in litecanary("status")

    assert "every worker has switched" in litecanary("rollback", "support", "--reason", "\x1b[2Jslow [b]")
    assert "\\x1b[2Jslow [b]" in litecanary("history", "support")
    assert [step["event"] for step in json.loads(litecanary("history", "support", "--json"))] == [
        "started",
        "rolled_back",
    ]


def test_a_change_of_the_answers_is_declared_at_the_start(worker, controller):
    start = "start", "support", "support-v2", "--expect"

    assert "'tone' is not a kind of change" in litecanary(*start, "tone", code=2)
    assert "expected to change in: format, length" in litecanary(*start, "length", "--expect", "format")
    assert status()["policy"]["checks"]["behaviour"]["expected"] == ["format", "length"]
    assert "not waiting on any change" in litecanary("accept", "support", code=2)


@pytest.mark.parametrize(
    ("errors", "code", "said"), [(0, 0, "promoted support-v2"), (1, 1, "errors 100.0% vs 0.0%")]
)
def test_wait_exits_with_the_rollouts_result(worker, controller, errors, code, said):
    command = [LITECANARY, "start", "support", "support-v2", "--wait", "--policy", '{"min_stage_time": 0}']
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as waiting:
        eventually(worker.routes)
        eventually(lambda: worker.serve(200, errors=errors) and waiting.poll() is not None, seconds=60)

        assert (waiting.returncode, said in waiting.stdout.read()) == (code, True)


def test_wait_exits_with_3_when_held(worker, controller):
    policy = '{"min_stage_time": 0, "max_duration": 1}'

    assert "held" in litecanary("start", "support", "support-v2", "--wait", "--policy", policy, code=3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["start", "support", "support-v2"], "no controller is running"),
        (["start", "support", "support-v2", "--policy", "missing.yaml"], "missing.yaml: No such file"),
        (["status", "nope"], "does not manage 'nope'"),
        (["pin", "support", "support-v2"], "needs a reason"),
        (["pin", "suport", "support-v2", "--reason", "x"], "did you mean 'support'"),
    ],
)
def test_bad_input_gets_one_line(worker, arguments, cause):
    (line,) = litecanary(*arguments, code=2).splitlines()

    assert cause in line


@pytest.mark.parametrize(
    "url", ["redis://:hunter2@127.0.0.1:1", "http://:hunter2@x", "redis://u:hunter2/x@h:1"]
)
def test_a_bad_redis_url_gets_one_line_without_the_password(monkeypatch, url):
    monkeypatch.setenv("LITECANARY_REDIS_URL", url)

    (line,) = litecanary("status", code=2).splitlines()

    assert "Redis" in line
    assert "hunter2" not in line


def test_pause_rollback_and_pin_need_no_controller_and_no_free_memory(real_harness):
    redis = real_harness.store.redis
    real_harness.start()
    real_harness.worker.report(reported_at=time.time() - 3600)  # a full Redis takes no reports
    redis.call("CONFIG SET", "maxmemory", 1)
    try:
        litecanary("pause", "support")
        redis.call("DEL", keys.LEADER)
        litecanary("rollback", "support")
        litecanary("pin", "support", "support-v3", "--reason", "outage")
    finally:
        redis.call("CONFIG SET", "maxmemory", 0)
    real_harness.step()

    assert real_harness.events() == ["started", "paused", "rolled_back", "pinned"]
    assert real_harness.route().baseline.name == "support-v3"
    status = litecanary("status", "support")
    assert "owes an evaluation" in status
    assert "(the Redis user 'default': outage)" in status


def test_a_controller_honours_a_pause_made_while_it_was_frozen(real_harness):
    real_harness.start()
    litecanary("pause", "support")

    for _ in range(10):
        real_harness.serve(1000)

    assert real_harness.events() == ["started", "paused"]


def test_a_rollback_cancels_a_queued_start_and_leaves_the_release_before_it(real_harness):
    real_harness.start()
    real_harness.command("promote", reason="fine")
    queued = real_harness.queue("start", candidate="support-v3")

    assert "cancelled the queued start" in litecanary("rollback", "support", code=2)
    real_harness.step()

    assert not real_harness.reply(queued).ok
    assert (real_harness.route().baseline.name, real_harness.route().candidate) == ("support-v2", None)


def test_trace_names_the_version_prompt_and_rollout(real_harness):
    real_harness.apply(
        versions={"terse": {"model": "support", "prompt": {"mode": "append", "text": "Be brief."}}}
    )
    real_harness.start("terse")
    route = real_harness.route()
    served = request_id.RequestClaims(
        alias="support", rollout=route.rollout, version="terse", candidate=True, weight=0.05, started=1.8e9
    )
    token = request_id.mint(served, connect().redis.call("GET", keys.SECRET))
    real_harness.command("rollback")

    traced = json.loads(litecanary("trace", token, "--json"))

    assert (traced["version"], traced["rollout"]) == ("terse", route.rollout)
    assert (traced["version_hash"], traced["prompt_hash"]) == (
        route.candidate.hash,
        route.candidate.prompt_hash,
    )
    assert "altered" in litecanary("trace", token[:-2], code=2)


def test_failures_exports_what_failed_or_was_badly_rated(real_harness):
    real_harness.apply(versions={"=1+1": {"model": "support-v2"}})
    real_harness.start("=1+1")
    rows = real_harness.serve(100, errors=1)
    fine = next(row for row in rows if not row.candidate)
    labels = [real_harness.worker.label(fine, 0.2, request_id="bad"), real_harness.worker.label(fine, 0.9)]
    real_harness.worker.emit(feedback=labels)
    real_harness.step()

    exported = [json.loads(line) for line in litecanary("failures", "support").splitlines()]
    table = list(csv.DictReader(litecanary("failures", "support", "--csv").splitlines()))

    assert {row["request_id"] for row in exported} == {"bad", *(r.request_id for r in rows if r.failure)}
    assert (exported[0]["cause"], exported[0]["score"]) == ("quality", 0.2)
    assert {row["version"] for row in table} == {"support", "'=1+1"}
