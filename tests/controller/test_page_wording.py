"""The status page, `status` and the notices say the same true things."""

import re
import shlex
import subprocess

import pytest

from litecanary.reporting.forecast import forecast
from litecanary.reporting.next_steps import command
from litecanary.services.status import overview
from litecanary.store import keys
from litecanary_cli.output.status import status_text
from litecanary_controller.webhooks import payloads
from tests.support import rollout_states as states
from tests.support.controller_harness import entry
from tests.support.page import page_of

ODD = "it's $HOME; a?"


@pytest.fixture
def harness(real_harness):
    return real_harness


def shown(harness, alias="support"):
    """The page's text and the terminal's."""
    return page_of(harness, alias=alias).texts("main")[0], status_text(overview(harness.store, alias))


def notice(harness, alias="support"):
    return payloads.slack(next(harness.store.history(alias)))["text"]


@pytest.mark.parametrize(
    ("reach", "verbs"),
    [
        (states.held, ["resume", "rollback"]),
        (states.paused, ["resume", "rollback"]),
        (states.capped, ["rollback", "start", "promote"]),
        (states.awaiting_approval, ["advance", "rollback"]),
    ],
)
def test_a_stop_says_what_is_served_and_the_command_quoted_for_the_shell(harness, reach, verbs):
    harness.worker.models[ODD] = entry("odd")
    reach(harness, ODD)
    typed = page_of(harness, alias=ODD).texts("dl[@class='commands']//code")
    advice = "\n".join(payloads.plain("1", next(harness.store.history(ODD)))["advice"])

    for text in (*shown(harness, ODD), advice):
        assert f"support-v2 serves 5% of traffic, and {ODD} the rest." in text
        assert all(line in text for line in typed)
    script = "\n".join(['litecanary() { echo "$1 $2"; }', *typed])
    received = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    assert received.splitlines() == [f"{verb} {ODD}" for verb in verbs]
    assert f"`litecanary {verbs[0]} " in notice(harness, ODD)


def test_a_name_that_looks_like_an_option_is_set_apart():
    assert command("promote", "-x", reason="why") == "litecanary promote --reason why -- -x"


def test_after_the_deadline_the_commands_shown_give_the_approval(harness):
    states.held_without_approval(harness)
    for text in (*shown(harness), notice(harness)):
        assert "nobody approved the step to 25%" in text
    assert "waiting for a person" not in page_of(harness, alias="support").texts("section[@id='now']")[0]
    refused = harness.command("advance")
    assert not refused.ok and "`litecanary resume support && litecanary advance support`" in refused.message

    assert harness.command("resume").ok and harness.command("advance").ok
    assert harness.serve_until(lambda rollout: rollout.stage > 0)


def test_the_command_for_a_higher_cap_starts_the_same_rollout(harness):
    states.capped(harness)
    first = harness.state().rollout.policy_json
    again = shlex.split(page_of(harness, alias="support").texts("dl[@class='commands']//code")[1])
    assert harness.command("rollback").ok
    assert harness.command("start", candidate=again[3], policy=again[5]).ok

    caps = first["background"] | {"max_spend": 2.0, "max_calls": 200_000}
    assert harness.state().rollout.policy_json == first | {"background": caps}


def test_a_held_rollouts_reason_is_dated_and_its_counts_go_on(harness):
    states.held(harness)
    before = harness.state().rollout.exposure["candidate"]
    more = sum(row.candidate for row in harness.serve(2000))
    page, terminal = shown(harness)

    assert f"At that moment: this stage needs 50 candidate requests, and has had {before}" in page
    assert f"served {before + more} requests" in page and f"candidate {before + more}," in terminal


def test_a_pin_counts_every_request_that_it_served(harness):
    assert harness.command("pin", version="support-v2", reason="outage").ok
    harness.serve(48)
    assert "rolled back support-v2 after it served 48 requests" in harness.command("rollback").message
    harness.serve(10)

    page, terminal = shown(harness)
    assert "served 48 requests" in page and "candidate 48, baseline 0" in terminal
    assert "after it served 48 requests" in notice(harness)


def test_the_headline_counts_only_the_candidates_requests(harness):
    harness.start(min_stage_time=600)
    exposed = sum(row.candidate for row in harness.serve(800))
    assert f"after it served {exposed} requests" in harness.command("rollback").message and 0 < exposed < 100


def test_the_time_left_is_withdrawn_when_traffic_stops(harness):
    states.start_in_the_past(harness, 60)
    harness.start(min_stage_time=100)
    harness.serve(2000)
    harness.serve(2000)
    rollout = harness.state().rollout
    assert re.fullmatch(r"about \d+[sm] left", forecast(rollout, harness.now()).words)

    for text in shown(harness):
        assert re.search(r"o estimate: no request for \d+s; deadline in 72h, at 20", text)
    assert overview(harness.store)[0].state.rollout.time_left is None


@pytest.mark.parametrize(("later", "words"), [(300, "left"), (1, "fallen to under a quarter of its average")])
def test_the_time_left_is_withdrawn_when_traffic_falls_to_a_trickle(harness, later, words):
    harness.start(min_stage_time=600)
    for requests in [300] * 6 + [later] * 20:
        harness.ahead += 9
        harness.serve(requests)
    assert forecast(harness.state().rollout, harness.now()).words.endswith(words)


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        (
            {"max_duration": 60, "min_stage_time": 15},
            "more, so it will be held at the deadline first; deadline in",
        ),
        ({"approval_before": [100], "min_stage_time": 15}, "more, and a person's approval before 100%"),
    ],
)
def test_the_time_left_allows_for_the_deadline_and_for_approvals(harness, policy, words):
    harness.start(**policy)
    for _ in range(5):
        harness.serve(50)
    for text in shown(harness):
        assert words in text and " left" not in text


def test_all_that_need_a_person_come_first_with_a_count(harness):
    aliases = [f"alias-{number:02}" for number in range(20)]
    harness.worker.models |= {alias: entry(alias) for alias in aliases}
    for alias in aliases[:18]:
        states.start(harness, alias)
    states.capped(harness, aliases[18])
    states.over_the_ceiling(harness, aliases[19])
    page, terminal = page_of(harness), status_text(overview(harness.store))

    assert page.texts("h2")[:3] == ["alias-19", "alias-18", "alias-00"]
    assert page.texts("span[@class='badge']")[:3] == ["failing", "capped", "running"]
    assert page.texts("p[@id='count']") == ["2 of 20 aliases need a person."]
    assert terminal.startswith(
        "2 of 20 aliases need a person: alias-19 (failing), alias-18 (capped)\n\nalias-19"
    )


def test_both_limits_are_shown_with_the_reason_and_the_quantile(harness):
    harness.start(min_stage_time=600, checks={"errors": {"margin": 0.05}, "latency": {"quantile": 0.9}})
    harness.serve(400)
    for text in shown(harness):
        assert "margin 20.0 now, 5.0 final" in text and "An early stage exposes only a share" in text
        assert "latency p90" in text and "limit +60% now, +15% final" in text

    assert "margin 5.0;" in harness.serve_until(lambda rollout: not rollout.phase.live, errors=0.9).reason


def test_a_promotion_by_hand_passes_no_stage(harness):
    harness.start()
    assert harness.command("promote", reason="a hurry").ok

    stages = page_of(harness, alias="support").texts("ol[@class='stages']/li")
    assert stages == ["5% cut short", "25% skipped", "50% skipped", "100% skipped"]
    for text in shown(harness):
        assert "Promoted by hand, not on evidence; not passed: errors" in text and "5% cut short" in text


def test_watched_quality_is_not_called_unmeasured(harness):
    states.quality_watched(harness)
    for text in shown(harness):
        assert "quality is at BLOCK, but the policy only watches it" in text
    assert harness.command("rollback").ok

    assert "not measured" not in harness.state().rollout.reason + status_text(overview(harness.store))


def test_lost_data_is_not_called_no_rollout(harness):
    harness.start()
    held_by_workers = harness.route()
    harness.store.redis.call("FLUSHALL")
    assert "lost its data" in page_of(harness).texts("main")[0]
    harness.restart()
    harness.worker.report(ahead=[held_by_workers])
    harness.step()

    for text in shown(harness):
        assert "Redis lost its record of rollouts at" in text and "o rollout on record" not in text


def test_each_rollout_has_its_own_page_and_an_actor_that_reads_as_one(harness):
    harness.apply(aliases={"support": {"policy": {"stages": [10, 100]}}})
    harness.start()
    first = harness.state().rollout.id
    assert harness.command("rollback", by="default").ok
    assert "the Redis user 'default'" in notice(harness)
    harness.start("support-v3")
    page, earlier = page_of(harness, alias="support"), page_of(harness, alias="support", rollout=first)

    groups = page.texts("section[@class='card episode']/h3")
    assert groups == ["support-v3 against support running", "support-v2 against support rolled back"]
    assert "policy.stages: 10, 100" in page.texts("main")[0] and '{"' not in page.texts("main")[0]
    assert earlier.texts("ol[@class='steps']/li//b") == [
        "started support-v2 at 10%",
        "rolled back support-v2",
    ]
    assert "Rolled back by the Redis user 'default'" in earlier.texts("main")[0]


def test_a_change_of_health_needs_a_person(harness):
    states.failing_after_a_good_record(harness)

    assert page_of(harness).texts("p[@id='count']") == ["1 of 1 alias needs a person."]
    assert (
        page_of(harness, alias="support").texts("li[@class='changed']")[0].startswith("errors 50.0% (usually")
    )
    assert "health of support-v2, in its last" in shown(harness)[1]
    assert all("`litecanary failures support`" in text for text in (shown(harness)[1], notice(harness)))
    assert "litecanary failures support" in page_of(harness).texts("p[@class='alarm typed']")[0]


def test_after_a_promotion_the_holdback_and_the_window_are_shown(harness):
    harness.start(holdback=10)
    harness.serve_until(lambda rollout: rollout.phase == "promoted")

    serving = page_of(harness, alias="support").texts("p[@class='serving']")
    assert serving == ["support-v2 serves 90% of traffic, and support the holdback."]
    for text in shown(harness):
        assert "can be rolled back automatically for 24h more" in text


def test_an_unreadable_state_is_not_called_lost(harness):
    harness.start()
    harness.store.redis.call("HSET", keys.STATES, "support", "{")

    assert page_of(harness).texts("span[@class='badge']") == ["unreadable"]
    assert "cannot be read" in page_of(harness, alias="support").texts("div[@id='banner']")[0]


def test_a_busy_sessions_failures_are_shown_beside_their_limit(harness):
    harness.start(min_stage_time="1h", max_duration="1d")
    route = harness.worker.routes()["support"]
    rows = harness.worker.outcomes(2000, route, started=harness.now())
    for row in rows[::20]:
        row.unit, row.candidate, row.version = 1, True, route.candidate.name
        row.failure, row.flags = "timeout", {"shared_failure": False}
    harness.worker.emit(outcomes=rows)
    harness.step()

    for text in shown(harness):
        assert re.search(r"5\.0%\s+limit 1\.0%", text)
        assert "which is 5.0% of the alias's recent requests, over the limit of 1%" in text
