"""What the routes tell each caller, through the life of an alias."""

import json
import random

import pytest

from litecanary.common.serialization import decode, encode
from litecanary.errors import InputError
from litecanary.models.audience import Caller, Callers, exclusion_of
from litecanary.models.capture import Capture
from litecanary.models.route import Route
from litecanary.reporting.diagnostics import of_aliases
from litecanary.services.status import overview
from litecanary.store import capture, keys
from tests.controller.test_lost_data import empty, missed_by_the_replica, recovered_route
from tests.support.controller_harness import entry

ACME = {"exclude": {"teams": ["acme"]}}


@pytest.fixture
def harness(real_harness):
    real_harness.worker.models |= {f"v{number}": entry(f"v{number}") for number in range(40)}
    return real_harness


def apply(harness, audience):
    harness.worker.report()
    changes = harness.apply(aliases={"support": {"policy": {"audience": audience}}})
    harness.step()
    return changes


def promote(harness, candidate, **policy):
    harness.start(candidate, **policy)
    assert harness.command("promote", reason="fine").ok


def version_of(harness, team):
    route = harness.route()
    return (exclusion_of(Caller(Callers(teams=frozenset([team]))), route.exclusions) or route).baseline.name


def notes(harness):
    return "\n".join(overview(harness.store, "support")[0].notes)


def test_an_excluded_caller_stays_through_promotions_pins_and_restarts_until_it_is_lifted(harness):
    apply(harness, ACME)
    for number in range(7):
        promote(harness, f"v{number}")
    assert harness.command("pin", version="v9", reason="urgent").ok
    harness.restart()
    harness.apply(aliases={"support": {"approvers": ["lead"]}})

    assert (version_of(harness, "acme"), version_of(harness, "other")) == ("support", "v9")
    assert "excluded: team acme. They stay on support until the exclusion is lifted" in notes(harness)
    route = harness.route()
    assert set(route.held_on(route.exclusions[0]).withheld) == {"v9", *(f"v{n}" for n in range(7))}
    assert "excluded callers stay on support" in harness.command("release").message
    assert harness.state().ownership == "managed"

    assert "lifted the exclusion of team acme" in apply(harness, None)[-1]
    assert version_of(harness, "acme") == "v9"
    assert harness.command("release").ok


def test_each_caller_keeps_the_version_that_it_had_when_it_was_last_excluded(harness):
    chance, teams = random.Random(0), ["a", "b", "c", "d"]
    expected, excluded = dict.fromkeys(teams, "support"), set()
    apply(harness, None)
    for number in range(40):
        if chance.random() < 0.6:
            only, exclude = (
                chance.sample(teams, chance.randint(2, 4)),
                chance.sample(teams, chance.randint(0, 2)),
            )
            apply(harness, {"only": {"teams": only}, "exclude": {"teams": exclude}})
            excluded = set(teams) - set(only) | set(exclude)
        else:
            assert harness.command("pin", version=f"v{number}", reason="next").ok
        expected |= dict.fromkeys(set(teams) - excluded, harness.state().baseline.name)
        assert {team: version_of(harness, team) for team in teams} == expected


@pytest.mark.parametrize(
    "loosened", [None, {"exclude": None}, {"exclude": {"teams": ["other"]}, "only": None}]
)
def test_no_command_loosens_what_apply_set(harness, loosened):
    apply(harness, ACME | {"only": {"teams": ["acme", "blue"]}})
    promote(harness, "v1", audience=loosened)
    harness.command("include")

    assert [version_of(harness, team) for team in ("acme", "red", "blue")] == ["support", "support", "v1"]


def test_a_commands_exclusion_lasts_until_include_and_its_only_ends_with_a_rollback(harness):
    harness.start("v1", audience=ACME | {"only": {"teams": ["blue"]}})
    assert not harness.command("include").ok
    harness.command("rollback")
    promote(harness, "v2")
    apply(harness, None)
    assert (version_of(harness, "acme"), version_of(harness, "red")) == ("support", "v2")

    assert "lifted the exclusion of team acme" in harness.command("include").message
    assert version_of(harness, "acme") == "v2"


def test_nobody_stays_on_a_promotion_that_is_rolled_back(harness):
    promote(harness, "v1")
    apply(harness, ACME)
    assert version_of(harness, "acme") == "v1"
    harness.command("rollback")

    assert version_of(harness, "acme") == "support"


def test_the_previous_version_neither_rescues_nor_holds_back_an_excluded_caller(harness):
    harness.start("v1")
    harness.serve_until(lambda rollout: rollout.phase == "promoted")
    apply(harness, ACME)
    route = harness.route()
    held = route.held_on(route.exclusions[0])

    assert route.fallback and (held.baseline.name, held.fallback) == ("v1", None)


def test_an_exclusion_outlasts_a_release_that_moves_nobody(harness):
    promote(harness, "v1")
    apply(harness, ACME)
    assert harness.command("release").ok
    harness.worker.models["support"] = harness.worker.models.pop("v1")
    promote(harness, "v2")

    assert version_of(harness, "acme") == "support"
    assert "warning" not in notes(harness)


def test_the_gateways_bring_exclusions_back_to_an_emptied_redis(harness):
    promote(harness, "v1")
    apply(harness, ACME)
    promote(harness, "v2")
    empty(harness)
    recovered_route(harness)
    apply(harness, ACME)

    assert (version_of(harness, "acme"), version_of(harness, "other")) == ("v1", "v2")


def test_an_exclusion_that_the_replica_missed_holds(harness):
    apply(harness, {"exclude": {"teams": ["blue"]}})
    with missed_by_the_replica(harness):
        promote(harness, "v1", audience=ACME)
    recovered_route(harness)

    assert [version_of(harness, team) for team in ("acme", "blue", "red")] == ["support", "support", "v1"]


def test_a_worker_that_cannot_tell_callers_apart_treats_all_as_excluded(harness):
    apply(harness, ACME)
    promote(harness, "v1")
    harness.start("v2", checks={"malformed": "off", "behaviour": "off"})
    harness.worker.report(capabilities=["reading answers"])
    route = decode(encode(harness.store.route("support")), Route).for_worker(["reading answers"])

    assert (route.baseline.name, route.candidate, route.weight, route.reverted) == ("support", None, 0, "v2")
    assert "too old to tell callers apart, so they serve support to everyone" in notes(harness)


def test_status_warns_when_the_entry_of_the_excluded_callers_goes(harness):
    promote(harness, "v1")
    apply(harness, ACME)
    promote(harness, "v2")
    del harness.worker.models["v1"]
    harness.worker.report()

    assert "the LiteLLM config has no v1" in notes(harness)


def test_the_route_opens_to_everyone_after_the_first_stages(harness):
    harness.start(audience={"first": {"teams": ["staff"], "stages": [20, 50]}})
    seen = []
    for stage in (1, None):
        seen.append((harness.route().weight, harness.route().first_audience.is_alone))
        harness.restart()
        harness.serve_until(lambda rollout, stage=stage: rollout.first_stage == stage)

    assert seen == [(0.2, True), (0.5, True)]
    assert (harness.route().weight, harness.route().first_audience.is_alone) == (0.05, False)


@pytest.mark.parametrize(
    ("audience", "cause"),
    [
        ({"only": {"teams": []}}, "names nobody"),
        ({"first": {"stages": [50]}}, "names nobody"),
        ({"first": {"teams": ["staff"], "stages": [100]}}, "less than 100"),
        ({"exclude": {"team": ["acme"]}}, "unknown key"),
        ({"exclude": {"teams": "acme"}}, "list"),
        ({"exclude": {"teams": ["acme "]}}, "no space at either end"),
        ({"exclude": {"keys": ["sk-secret"]}}, "never by the key itself"),
    ],
)
def test_a_mistaken_audience_is_refused(harness, audience, cause):
    reply = harness.command("start", candidate="v1", policy=json.dumps({"audience": audience}))
    with pytest.raises(InputError, match=cause):
        apply(harness, audience)

    assert not reply.ok and cause in reply.message and "sk-secret" not in reply.message


@pytest.mark.parametrize(
    ("audience", "is_erased"),
    [(ACME, False), ({"exclude": {"keys": ["audited"]}}, True), ({"only": {"teams": ["staff"]}}, True)],
)
def test_a_start_that_excludes_more_callers_erases_the_capture(harness, audience, is_erased):
    apply(harness, ACME)
    capture.add_request(harness.store.redis, "support", Capture(), b"{}")
    start = {"candidate": "v1", "policy": json.dumps({"audience": audience})}
    assert harness.command("start", **start, dry_run="yes").ok
    assert harness.store.redis.call("EXISTS", keys.capture("support"))

    assert ("captured requests are erased" in harness.command("start", **start).message) is is_erased
    assert harness.store.redis.call("EXISTS", keys.capture("support")) == (not is_erased)


def test_a_key_that_replaces_its_team_stays_where_the_team_was(harness):
    apply(harness, ACME)
    promote(harness, "v1")
    assert "already excluded" not in notes(harness)
    apply(harness, {"exclude": {"keys": ["acme-prod"]}})

    caller = Caller(Callers(teams=frozenset(["acme"]), keys=frozenset(["acme-prod"])))
    assert exclusion_of(caller, harness.route().exclusions).baseline.name == "support"
    assert version_of(harness, "acme") == "v1"
    assert "already excluded as team acme stay on support instead" in notes(harness)


def test_doctor_advises_release_only_once_no_excluded_caller_stands_in_its_way(harness):
    def advice():
        return " ".join(one.text for one in of_aliases(harness.store.fleet(), [harness.state()]))

    apply(harness, ACME)
    promote(harness, "v1")
    assert "keep its LiteLLM entry" in advice() and "release" not in advice()
    apply(harness, None)
    assert "litecanary release" in advice()
