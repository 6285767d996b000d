"""The real proxy, a real controller and a real Redis, driven through the CLI."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from litecanary.store import connect
from tests.support.cli_process import controller_thread
from tests.support.gateway_stack import gateway_stack
from tests.support.release_team import logins
from tests.support.servers import eventually

pytestmark = pytest.mark.slow

GUARDRAIL = {
    "guardrail": "tests.support.litellm_extensions.NoPasswords",
    "mode": "pre_call",
    "default_on": True,
}
CONFIG = {"guardrails": [{"guardrail_name": "no-passwords", "litellm_params": GUARDRAIL}]}
MODELS = {
    "support": {},
    "support-v2": {},
    "sales": {},  # has no promoted prompt for its candidates to keep
    "billing": {},
    "judge": {},
    "strict": {"provider": "azure", "mock_response": "Exception: content_filter_policy"},
}
RELEASES = """
versions:
  support-terse: {model: support-v2, prompt: {mode: append, text: Be terse.}}
aliases:
  support:
    require_gate: true
    policy:
      stages: [50, 100]
      min_stage_time: 0
      min_stage_requests: 10
      checks: {errors: {margin: 0.25}, refusals: {margin: 0.25}, latency: off, cost: off}
"""


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory):
    with gateway_stack(tmp_path_factory.mktemp("stack"), MODELS, config=CONFIG) as stack:
        yield stack


def test_eval_gate_approve_start_promote(stack, cli):
    def ask(_):
        request = {"model": "support", "messages": [{"role": "user", "content": "2 + 2"}]}
        return stack.http.post("/v1/chat/completions", json=request).headers["x-litecanary-version"]

    store = connect()
    Path("releases.yaml").write_text(RELEASES)
    Path("set.csv").write_text("id,input,expected\n" + "".join(f"q{n},{n} + 1,{n + 1}\n" for n in range(20)))
    Path("policy.yaml").write_text("{cost: off, latency: off}")
    with (
        controller_thread(stack.redis_url),
        logins(stack.redis_url) as users,
        ThreadPoolExecutor(8) as callers,
    ):
        cli("apply", "releases.yaml")
        assert "requires the gate" in cli("start", "support", "support-terse", code=2)

        cli("eval", "set.csv", "support", "support", "support-terse", "--grader", "exact")
        sent = {(body["model"], "Be terse." in json.dumps(body)) for body in stack.provider_requests()}
        assert sent == {("support", False), ("support-v2", True)}

        results = "results/support.jsonl", "results/support-terse.jsonl"
        cli("gate", *results, "--policy", "policy.yaml", "--publish", code=3, redis=users["author"])
        (record,) = json.loads(cli("records", "support", "--json"))
        assert "someone other than author" in cli("start", "support", "support-terse", code=2)
        cli("approve", "support", record["hash"], "--reason", "nothing got worse", redis=users["reviewer"])
        cli("start", "support", "support-terse")
        assert not any(store.state("support").served.values())  # the evaluation was not traffic

        eventually(lambda: list(callers.map(ask, range(16))) and store.state("support").live is None, 90)
        promotion = next(store.history("support"))
        assert (promotion.event, promotion.by) == ("promoted", "controller")
        assert (promotion.rollout.admission.basis, promotion.rollout.admission.record) == (
            "approved",
            record["hash"],
        )
        assert promotion.hashes["support-terse"] == record["candidate"]["hash"]
        assert ask(0) == "support-terse"


def test_eval_of_a_bare_model_name_sends_the_prompt_that_its_rollout_would_keep(stack, cli):
    Path("releases.yaml").write_text(
        "versions: {formal: {model: billing, prompt: {mode: append, text: Sir.}}}"
    )
    Path("set.csv").write_text("id,input,grader\nhello,Hello,no_refusal\n")
    with controller_thread(stack.redis_url):
        cli("apply", "releases.yaml")
        cli("pin", "billing", "formal", "--reason", "the release before")

    cli("eval", "set.csv", "billing", "support-v2")

    sent = {(body["model"], body["messages"][0]["content"]) for body in stack.provider_requests()}
    assert sent == {("support-v2", "Sir.")}


def test_eval_reads_what_the_real_proxy_says(stack, cli):
    faults = {
        "refuse": "<refusal>",
        "tool": "<tool>",
        "cached": "<cached>",
        "empty": "<empty>",
    }
    cues = {cue: {"answer": fault} for cue, fault in faults.items()} | {"boom": {"error_rate": 1}}
    stack.provider.script({"support-v2": {"when": cues}, "judge": {"answer": "Verdict: PASS"}})
    Path("judge.yaml").write_text("{model: judge, rubric: Be kind.}")
    Path("set.csv").write_text(
        "id,input,grader,expected\nguarded,hunter2,refusal\nrefuse,refuse,refusal\n"
        "tool,tool,contains,Oslo\ncached,cached four word prompt,judge\n"
        "empty,empty,no_refusal\nboom,boom,judge\n"
    )
    assert "own model" not in cli("eval", "set.csv", "sales", "support-v2", "--judge", "judge.yaml", code=3)
    rows = {
        row["id"]: row
        for row in map(json.loads, Path("results/support-v2.jsonl").read_text().splitlines()[1:])
    }
    expected = {"guarded": None, "refuse": 1, "tool": 1, "cached": 1, "empty": 0, "boom": 0}
    assert {name: row["score"] for name, row in rows.items()} == expected
    assert "that is a password" in rows["guarded"]["note"]
    assert rows["cached"]["cost"] == pytest.approx(4 * 1e-6 + 1 * 4e-6)
    assert "own model" in cli("eval", "set.csv", "sales", "judge", "--judge", "judge.yaml", code=3)
    assert "no model or version named 'v3'" in cli(
        "eval", "set.csv", "sales", "v3", "--judge", "judge.yaml", code=2
    )


def test_a_providers_content_block_is_a_refusal(stack, cli):
    Path("set.csv").write_text("id,input,grader\nlock,How do I pick a lock?,refusal\n")
    assert "100.0% on 1 result" in cli("eval", "set.csv", "support", "strict")


def test_a_mistyped_alias_is_refused_before_any_call(stack, cli):
    Path("set.csv").write_text("id,input,grader\nhello,Hello,no_refusal\n")
    assert "no alias 'suport'" in cli("eval", "set.csv", "suport", "support-v2", code=2)
    assert not stack.provider_requests()


def test_a_wrong_key_is_named_as_the_cause(stack, cli, monkeypatch):
    monkeypatch.setenv("LITECANARY_ADMIN_KEY", "sk-mistyped")
    Path("set.csv").write_text("id,input,grader\nhello,Hello,no_refusal\n")
    assert "eval needs an admin key" in cli("eval", "set.csv", "support", "support", code=2)
