import pytest
from msgspec import convert
from msgspec.structs import replace
from scipy.stats import binomtest

from litecanary.config.policy import judged_share
from litecanary.models.policy import GatewayPolicy
from litecanary.models.route import Route
from litecanary.models.version import Catalog, ResolvedVersion, Version
from litecanary_gateway.protocols.request import Api, Request
from litecanary_gateway.routing.assignment import assign
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.routing.conversations import SINGLE_REQUESTS, Conversations
from litecanary_gateway.routing.heavy_sessions import HeavySessions

MODELS = Models(Catalog(models={}), hashes={"support": "a", "support-v2": "b"})
ARMS = {
    "baseline": ResolvedVersion(Version.plain("support"), "a"),
    "candidate": ResolvedVersion(Version.plain("support-v2"), "b"),
}
QUESTION = {"role": "user", "content": "Hello"}
ANSWER = {"role": "assistant", "content": "Hi"}


def routing(weight, rollout="first", **policy):
    policy = convert(policy, GatewayPolicy)
    return Route(alias="support", revision=1, rollout=rollout, weight=weight, policy=policy, **ARMS)


def assigned(routed, messages=(QUESTION,), *, caller="key", user="", barred=(), worker=None, **data):
    request = Request(Api.CHAT, {"messages": list(messages), **data}, caller, user)
    conversation = (worker or Conversations()).recognize(request)
    return assign(
        request,
        routed,
        MODELS,
        conversation,
        has_heartbeat=True,
        barred=dict(barred),
        sessions=HeavySessions(),
    )


def on_candidate(routed, calls=1):
    arms = {
        session: {assigned(routed, litellm_session_id=session).is_candidate for _ in range(calls)}
        for session in map("session-{}".format, range(1000))
    }
    assert all(len(seen) == 1 for seen in arms.values())
    return {session for session, seen in arms.items() if seen == {True}}


def test_sessions_get_their_share_and_move_only_toward_the_candidate():
    early, late = on_candidate(routing(0.10), calls=50), on_candidate(routing(0.25), calls=50)

    assert early < late
    assert binomtest(len(early), 1000, 0.10).pvalue > 0.01
    assert binomtest(len(late), 1000, 0.25).pvalue > 0.01


def test_each_rollout_draws_other_sessions():
    both = on_candidate(routing(0.25)) & on_candidate(routing(0.25, "second"))

    assert binomtest(len(both), 1000, 0.25**2).pvalue > 0.01


@pytest.mark.parametrize(
    ("policy", "data"),
    [
        ({}, {}),
        ({"sticky": "none"}, {"litellm_session_id": "one"}),
        ({}, {"litellm_session_id": "one", "metadata": {"litellm_session_id_generated": True}}),
    ],
    ids=["no session", "not sticky", "made up by LiteLLM"],
)
def test_other_requests_are_drawn_afresh(policy, data):
    routed, worker = routing(0.25, **policy), Conversations()
    draws = [assigned(routed, worker=worker, **data) for _ in range(SINGLE_REQUESTS + 4000)][SINGLE_REQUESTS:]

    assert {draw.unit for draw in draws} == {0}
    assert binomtest(sum(draw.is_candidate for draw in draws), 4000, 0.25).pvalue > 1e-9


def test_sticky_by_user_spans_sessions():
    routed = routing(0.5, sticky="user")
    units = [
        assigned(routed, user=user, litellm_session_id=session).unit for user, session in ("a1", "a2", "b1")
    ]

    assert units[0] == units[1] != units[2]


def test_a_conversation_is_known_by_its_caller_and_the_text_of_its_opening():
    routed = routing(0.5)
    marked = {"role": "user", "content": [{"type": "text", "text": "Hello", "cache_control": {}}]}
    unit = assigned(routed, [QUESTION, ANSWER, QUESTION]).unit

    assert unit == assigned(routed, [marked, ANSWER, QUESTION, ANSWER, QUESTION]).unit
    assert unit == assigned(routed, tools=[{"type": "function"}]).unit
    assert unit != assigned(routed, [QUESTION, ANSWER, QUESTION], caller="other").unit
    assert unit != assigned(routed, [{"role": "user", "content": "Bye"}, ANSWER, QUESTION]).unit


def test_a_caller_that_is_barred_from_either_arm_is_no_evidence():
    for name in ("support", "support-v2"):
        draw = assigned(routing(1.0), barred={name: "not_allowed"})

        assert (draw.version.name, draw.is_evidence, draw.left_out) == ("support", False, "not_allowed")


def test_a_rollout_that_needs_a_newer_release_gets_only_the_baseline():
    published = replace(routing(1.0), needs=["invented_later"]).published()

    draw = assigned(published.for_worker([]))

    assert (draw.version.name, draw.is_evidence) == ("support", False)
    assert assigned(published.for_worker(["invented_later"])).version.name == "support-v2"


def test_a_baseline_whose_entry_has_gone_leaves_the_alias_to_the_config():
    promoted = Route(alias="support", revision=1, baseline=ResolvedVersion(Version.plain("removed"), "c"))

    assert assigned(promoted).version.name == "support"


@pytest.mark.parametrize(
    (
        "rate",
        "weight",
        "labels",
    ),  # labels for each request to the alias: the candidate's, then the baseline's
    [(0.1, 0.05, (0.05, 0.05)), (0.1, 0.5, (0.05, 0.05)), (0.1, 0.01, (0.01, 0.09)), (1, 0.9, (0.9, 0.1))],
)
def test_the_judge_gives_the_small_arm_as_many_labels_as_it_can(rate, weight, labels):
    shares = [judged_share(rate, traffic) for traffic in (weight, 1 - weight)]

    assert (shares[0] * weight, shares[1] * (1 - weight)) == pytest.approx(labels)
