"""`litecanary report`, and `history` across aliases."""

import json

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from litecanary.store import keys
from tests.support import rollout_states
from tests.support.api import serving_api, use_token
from tests.support.controller_harness import entry
from tests.support.page import MARKUP, Page
from tests.support.release_team import ReleaseTeam, logins

TYPED = f"{MARKUP} | *a* _b_ `c` [d](e) &amp;\n# f"


@pytest.fixture
def run(real_harness, cli):
    return lambda *arguments, code=0: cli(*arguments, code=code, redis=real_harness.url)


def as_seen(printed, kind):
    if kind == "markdown":
        printed = (
            f"<main>{MarkdownIt('commonmark', {'xhtmlOut': False}).enable('table').render(printed)}</main>"
        )
    return Page(printed.replace("<br>", " "))


@pytest.mark.parametrize("kind", ["markdown", "html"])
def test_a_report_holds_the_whole_rollout(real_harness, cli, run, tmp_path, kind):
    rollout_states.start_in_the_past(real_harness)
    with logins(real_harness.url) as urls:
        team = ReleaseTeam(real_harness, cli, tmp_path, urls)
        record = team.publish("INCONCLUSIVE")
        team.approve("reviewer", record)
    policy = json.dumps({"min_stage_time": 0, "checks": {"cost": "off"}})
    assert team.start(by="release-team", policy=policy, reason=TYPED).ok
    rows = [row for _ in range(3) for row in real_harness.serve(300)]
    assert real_harness.command("rollback", by="oncall", reason="slow").ok
    page = as_seen(run("report", "support", "--format", kind), kind)
    text = " ".join("".join(page.root.itertext()).split())

    exposed = sum(row.candidate for row in rows)
    for expected in (
        "Rolled back by oncall: slow",
        f"{exposed}, of which {exposed} are evidence",
        f"{900 - exposed}, of which",
        '"openai/support" -> "openai/support-v2"',
        "by release-team (unverified):",
        "checks.cost.mode: enforce to off",
        "checks.errors.ceiling",
        f"record {record}: INCONCLUSIVE",
        "read the losses",
        "latency p95",
        " ".join(TYPED.split()),
    ):
        assert expected in text
    assert not any(page.texts(tag) for tag in ("script", "img", "link", "a", "em"))
    measured = [check for check in real_harness.state().rollout.checks if check.estimate is not None]
    assert len(page.texts("svg" if kind == "html" else "pre")) == len(measured) > 3


def test_an_earlier_rollout_keeps_what_it_served_after_its_promotion(real_harness, run):
    real_harness.start()
    first = real_harness.state().rollout.id
    assert real_harness.command("promote", reason="tested").ok
    real_harness.serve(48)
    real_harness.start("support-v3")
    real_harness.serve(100)

    assert f"rollout {first};" in run("history", "support")
    report = json.loads(run("report", "support", first, "--format", "json"))
    assert report["served"] == {"baseline": 0, "candidate": 48}
    assert report["rollout"]["entry_models"]["candidate"] == ["openai/support-v2"]
    assert [step["event"] for step in report["steps"]][:2] == ["started", "promoted"]
    assert run("report", "support").startswith("# support: support-v3 against support-v2")
    assert "no rollout with the id 'nope': `litecanary history support`" in run(
        "report", "support", "nope", code=2
    )


@pytest.mark.parametrize("action", ["start", "pin"])
def test_a_report_names_the_model_that_answered(real_harness, run, action):
    assert real_harness.command(
        action, **{"version" if action == "pin" else "candidate": "support-v2"}, reason="new"
    ).ok
    rows = real_harness.worker.outcomes(200, real_harness.route())
    real_harness.worker.emit(outcomes=[replace(row, provider_model=f"{row.version}-0929") for row in rows])
    real_harness.step()

    assert "**Model that answered:** support-v2-0929" in run("report", "support")


def test_a_record_that_is_gone_is_named_and_the_rest_is_reported(real_harness, cli, run, tmp_path):
    with logins(real_harness.url) as urls:
        team = ReleaseTeam(real_harness, cli, tmp_path, urls)
        record = team.publish("PASS")
    assert team.start().ok
    real_harness.store.redis.call("DEL", keys.records("support"))

    assert f"it cannot be shown: support has no published record with the hash {record}" in run(
        "report", "support"
    )


def test_history_merges_the_aliases_that_the_caller_may_see(real_harness, cli, run, monkeypatch):
    real_harness.worker.models["billing"] = entry("billing")
    for alias in ("support", "billing"):
        assert real_harness.command("pin", alias=alias, version="support-v2", reason="tested").ok
    assert real_harness.command("rollback").ok

    def steps(printed):
        return [(step["alias"], step["event"]) for step in json.loads(printed)]

    every = [("support", "pinned"), ("billing", "pinned"), ("support", "rolled_back")]
    assert steps(run("history", "--json")) == every
    assert steps(run("history", "--json", "--last", 2)) == every[1:]
    with serving_api(real_harness.url) as api:
        use_token(monkeypatch, api.url, api.token("billing-team", "viewer", "billing"))
        assert steps(cli("history", "--json")) == [every[1]]
        assert cli("report", "billing").startswith("# billing: support-v2 against billing")
        assert "limited to billing" in cli("report", "support", code=2)
