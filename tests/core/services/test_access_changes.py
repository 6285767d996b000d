"""A version that others may use, or that runs elsewhere, takes traffic only when a person says so."""

import pytest

from tests.support.model_lists import as_first_release, configured, entries

EU, US = {"access_groups": ["eu-only"]}, {"access_groups": ["us-only"]}
COMMANDS = {"start": {"candidate": "support-v2"}, "pin": {"version": "support-v2", "reason": "outage"}}


@pytest.fixture
def apart(harness):
    harness.worker.models |= {
        "support": configured("old", EU, region_name="eu"),
        "support-v2": configured("new", US, region_name="us"),
        "support-v3": configured("third", US, region_name="asia"),
    }
    harness.worker.report()
    return harness


@pytest.mark.parametrize("action", COMMANDS)
@pytest.mark.parametrize(
    ("kind", "info", "params", "shown"),
    [
        ("access_groups", US, {}, '"us-only"'),
        ("region", {}, {"region_name": "us"}, '"us"'),
        ("region", {}, {"aws_region_name": "us-east-1"}, '"us-east-1"'),
        ("region", {}, {"vertex_location": "us-east5"}, '"us-east5"'),
        ("tags", {}, {"tags": ["paid", "beta"]}, '"beta", "paid"'),
        ("team", {"team_id": "red"}, {}, '"red"'),
    ],
)
def test_a_difference_is_named_and_must_be_accepted(harness, action, kind, info, params, shown):
    harness.worker.models |= {"support": configured("old"), "support-v2": configured("new", info, **params)}
    harness.worker.report()
    difference = f"{kind}: not set -> {shown}"

    refused = harness.command(action, **COMMANDS[action])
    accepted = harness.command(action, **COMMANDS[action], accept_access=kind)

    assert not refused.ok
    assert difference in refused.message
    assert f"--accept-access {kind}" in refused.message
    assert accepted.ok
    assert difference in accepted.message
    assert difference in next(iter(harness.store.history("support"))).reason


def test_accepting_one_difference_accepts_no_other_and_an_emergency_start_accepts_none(apart):
    for fields in ({"accept_access": "region"}, {"emergency": "yes", "reason": "now"}):
        reply = apart.command("start", candidate="support-v2", **fields)
        assert not reply.ok
        assert "--accept-access access_groups,region" in reply.message
    assert (
        "it takes access_groups, region" in apart.command("start", candidate="x", accept_access="yes").message
    )


def test_a_refused_pin_leaves_the_live_rollout_alone(apart):
    assert apart.command("start", candidate="support-v2", accept_access="access_groups, region").ok

    assert not apart.command("pin", version="support-v3", reason="try").ok
    assert apart.route().weight == 0.05


def test_the_way_back_needs_no_acceptance(apart):
    for version in ("support-v2", "support-v3"):
        assert apart.command("pin", version=version, reason="on", accept_access="access_groups,region").ok

    back = apart.command("pin", version="support-v2", reason="v3 is bad")

    assert back.ok
    assert 'region: "asia" -> "us"' in back.message
    assert apart.command("pin", version="support", reason="so is v2").ok


def test_when_the_baselines_entry_is_gone_a_pin_is_compared_with_the_aliases_own(apart):
    assert apart.command("pin", version="support-v2", reason="on", accept_access="access_groups,region").ok
    del apart.worker.models["support-v2"]
    apart.worker.report()

    assert 'region: "eu" -> "asia"' in apart.command("pin", version="support-v3", reason="gone").message
    assert apart.state().baseline.name == "support-v2"


def test_order_and_the_number_of_deployments_are_no_difference_but_one_deployment_elsewhere_is(harness):
    def item(name, **params):
        return {"model_name": name, "litellm_params": {"model": f"openai/{name}", **params}}

    here = {"region_name": "eu", "tags": ["a", "b"]}
    harness.worker.models |= entries(
        [
            item("support", region_name="eu", tags=["b", "a"]),
            *(item(name, **here) for name in ("support-v2", "support-v2", "support-v3")),
            item("support-v3", tags=["a", "b"]),
        ]
    )
    harness.worker.report()

    assert 'region: "eu" -> "eu", not set' in harness.command("start", candidate="support-v3").message
    assert harness.command("start", candidate="support-v2").ok


def test_a_worker_too_old_to_report_access_shows_no_false_difference(apart):
    apart.worker.models = {name: as_first_release(entry) for name, entry in apart.worker.models.items()}
    apart.worker.report()

    assert apart.command("start", candidate="support-v2").ok
