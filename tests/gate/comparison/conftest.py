import json
import re
from pathlib import Path

import pytest

from litecanary.client import open_client
from litecanary.services import publishing
from tests.support.controller_harness import entry
from tests.support.fake_gateway import add, stand_in

# Margins that 200 pairs can prove. Latency is left out, since the machine may be busy.
WIDE = {name: {"margin": 0.1} for name in ("quality", "errors", "refusals", "malformed")}
POLICY = {"checks": WIDE | {"latency": "off", "cost": {"max_increase": 0.5}}}


def fair_judge(prompt):
    """It knows its sums."""
    if "<first_answer>" not in prompt:
        return "Verdict: PASS"
    question, *answers = (
        re.search(rf"<{tag}>\n(.*)\n</{tag}>", prompt, re.S)[1]
        for tag in ("conversation", "first_answer", "second_answer")
    )
    first, second = (add(question) in re.findall(r"\d+", answer) for answer in answers)
    return f"Verdict: {'TIE' if first == second else 'FIRST' if first else 'SECOND'}"


def write_sums(count, name="requests.jsonl"):
    lines = (
        {"model": "support", "messages": [{"role": "user", "content": f"{n} + 1"}]} for n in range(count)
    )
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))


class Desk:
    """`compare` and its stand-in gateway, with a real Redis."""

    write_sums = staticmethod(write_sums)

    def __init__(self, cli, gateway):
        self.cli, self.gateway = cli, gateway

    def answers(self, share, answer, version="support-v2"):
        """The version gives `answer(right one)` to this share of the questions."""

        def reply(question):
            return answer(add(question)) if int(add(question)) % 100 < 100 * share else add(question)

        self.gateway.answers[version] = reply

    def run(self, *arguments, code=0, policy=POLICY, versions=("support-v2",)):
        given = ("--requests", "requests.jsonl", "--out", "out", "--policy", json.dumps(policy))
        return self.cli("compare", "support", *versions, *given, *arguments, code=code)

    def report(self, *arguments, **options):
        printed = self.run("--json", *arguments, **options)
        return json.JSONDecoder().raw_decode(printed)[0]

    def records(self):
        return [one.record for one in open_client().call(publishing.list_records, "support")]


@pytest.fixture
def desk(cli, worker, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    worker.models["support-v3"] = entry("third")
    worker.report()
    write_sums(1000)
    Path("judge.yaml").write_text("{model: judge, rubric: The sum is right.}")
    with stand_in() as gateway:
        for name in ("support", "support-v2", "support-v3"):
            gateway.hashes[name] = open_client().call(publishing.subject, "support", name).hash
        gateway.answers["judge"] = fair_judge
        gateway.headers["x-litellm-response-cost"] = "0.001"
        monkeypatch.setenv("LITECANARY_GATEWAY_URL", gateway.url)
        monkeypatch.setenv("LITECANARY_ADMIN_KEY", "sk-admin")
        yield Desk(cli, gateway)
