"""`compare` on the real proxy, with a real controller and Redis."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from litecanary.store import connect
from tests.support.cli_process import controller_thread
from tests.support.gateway_stack import gateway_stack
from tests.support.servers import eventually

RELEASES = """
aliases:
  support:
    require_gate: true
    capture: on
    policy:
      stages: [50, 100]
      min_stage_time: 0
      min_stage_requests: 10
      checks:
        {quality: {margin: 0.2}, errors: {margin: 0.2}, refusals: {margin: 0.2}, malformed: {margin: 0.2},
         latency: off, cost: {max_increase: 2}}
"""
MASKING = {"guardrail": "tests.support.litellm_extensions.MaskNames", "mode": "pre_call"}
CONFIG = {"guardrails": [{"guardrail_name": "mask-names", "litellm_params": MASKING}]}
MODELS = {name: {} for name in ("support", "support-v2", "fenced", "judge")}
MODELS["masked"] = {"guardrails": ["mask-names"]}
SCHEMA = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
PARAMETERS = {
    "tools": [{"type": "function", "function": {"name": "add", "parameters": SCHEMA}}],
    "response_format": {"type": "json_schema", "json_schema": {"name": "sum", "schema": SCHEMA}},
    "temperature": 0.3,
    "seed": 7,
}


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory):
    with gateway_stack(tmp_path_factory.mktemp("stack"), MODELS, config=CONFIG) as stack:
        stack.provider.script({"fenced": {"fence_rate": 1}})
        yield stack


def test_every_api_is_replayed_and_read(stack, cli):
    bodies = {
        "/v1/chat/completions": {"messages": [{"role": "user", "content": "1 + 1"}], "stream": True},
        "/v1/messages": {"messages": [{"role": "user", "content": "2 + 1"}], "max_tokens": 50},
        "/v1/responses": {"input": "3 + 1"},
        "/v1/completions": {"prompt": "4 + 1"},
    }
    lines = [{"url": url, "body": body} for url, body in bodies.items()]
    lines.append({"input": "search the web for 5 + 1", "tools": [{"type": "web_search"}]})
    Path("past.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    printed = cli("compare", "support", "support-v2", "--requests", "past.jsonl", "--out", "out", code=3)
    assert "4 pairs, of which 0" in printed and "1 that act at the provider" in printed
    rows = map(json.loads, Path("out/answers.jsonl").read_text().splitlines())
    assert {row["completion"][0] for row in rows if row["type"] == "answer"} == {"2", "3", "4", "5"}
    assert "search the web" not in json.dumps(stack.provider_requests())


@pytest.mark.parametrize("alias, candidate", [("masked", "support-v2"), ("support", "masked")])
def test_the_judge_reads_nothing_that_a_guardrail_of_the_alias_or_a_version_masks(
    stack, cli, alias, candidate
):
    script = {"masked": {"answer": "One answer."}, "judge": {"answer": "Verdict: TIE"}}
    stack.provider.script(script)
    Path("past.jsonl").write_text(json.dumps({"messages": [{"role": "user", "content": "I am Ann."}]}))
    Path("judge.yaml").write_text("{model: judge, rubric: Be kind.}")
    cli("compare", alias, candidate, "--requests", "past.jsonl", "--judge", "judge.yaml", code=3)
    judged = json.dumps([body for body in stack.provider_requests() if body["model"] == "judge"])
    assert "I am [name]." in judged and "Ann" not in judged


@pytest.mark.slow
def test_from_captured_traffic_to_a_promotion(stack, cli):
    def ask(number):
        messages = [{"role": "user", "content": f"In JSON: {number} + 1"}]
        body = {"model": "support", "messages": messages, **PARAMETERS}
        stack.http.post("/v1/chat/completions", json=body).raise_for_status()

    def has_ended():
        list(callers.map(ask, range(8)))
        return connect().state("support").live is None

    Path("releases.yaml").write_text(RELEASES)
    with controller_thread(stack.redis_url), ThreadPoolExecutor(8) as callers:
        cli("apply", "releases.yaml")
        eventually(lambda: all(worker.revisions.get("support") for worker in stack.workers()), 30)
        list(callers.map(ask, range(100)))
        eventually(lambda: cli("capture", "support").count("custom_id") >= 95, 30)
        stack.provider_requests()

        printed = cli("compare", "support", "fenced", "support-v2")
        assert "1. support-v2: PASS" in printed and "2. fenced: BLOCK on malformed" in printed
        assert "100% of the candidate's answers are in a code fence" in printed
        replayed = stack.provider_requests()
        assert replayed and all(body | PARAMETERS == body for body in replayed)

        assert "is BLOCK on malformed" in cli("start", "support", "fenced", code=2)
        command = next(line for line in printed.splitlines() if line.startswith("  litecanary start"))
        assert "passed" in cli(*shlex.split(command)[1:])
        eventually(has_ended, 60)
        assert "promoted support-v2" in cli("history", "support")
