"""What counts as one session, on a fleet of workers with no proxy."""

from collections import Counter
from itertools import count
from random import Random
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from scipy.stats import binomtest

from litecanary import Canary, Outcomes, Policy
from litecanary.models.route import Route
from litecanary.models.version import Catalog, ResolvedVersion, Version
from litecanary_gateway.protocols.history import without_reasoning
from litecanary_gateway.protocols.request import Api, Request
from litecanary_gateway.routing import assignment
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.routing.continuity import Turn
from litecanary_gateway.routing.conversations import SINGLE_REQUESTS, Conversations
from litecanary_gateway.routing.heavy_sessions import HeavySessions

MODELS = Models(Catalog(models={}), hashes={"support": "a", "support-v2": "b"})
OLD, NEW = ResolvedVersion(Version.plain("support"), "a"), ResolvedVersion(Version.plain("support-v2"), "b")
TOOLS = {"tools": [{"type": "function"}]}
SYSTEM = {"role": "system", "content": "Sort the tickets."}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def tool_use(call_id, result):
    call = {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function"}]}
    return [call, {"role": "tool", "tool_call_id": call_id, "content": result}]


class Fleet:
    """Each request goes to a worker at random."""

    def __init__(self, weight, workers=4, *, shares=True):
        self.route = Route(
            alias="support", revision=1, rollout="one", baseline=OLD, candidate=NEW, weight=weight
        )
        self.shared, self.urgent, self._shares = [], [], shares
        self.workers = [self.new_worker() for _ in range(workers)]
        self._random, self._ids = Random(0), count()

    def new_worker(self):
        conversations = Conversations(self._share)
        conversations.learn(self.shared)
        return conversations, HeavySessions()

    def send(self, messages, *, reasons=False, says="Answer {}", **data):
        """Appends the answer to `messages`: a tool call and its result if there are tools."""
        conversations, sessions = self._random.choice(self.workers)
        request = Request(Api.CHAT, {"messages": list(messages), **data}, "key")
        conversation = conversations.recognize(request)
        drawn = assignment.assign(
            request, self.route, MODELS, conversation, has_heartbeat=True, barred={}, sessions=sessions
        )
        turn = Turn(request, self.route, conversation, drawn, conversations)
        turn.begin()
        number = next(self._ids)
        call_id, text = (f"call_{number:024}", "") if "tools" in data else ("", says.format(number))
        answer = SimpleNamespace(id="", call_id=call_id, text=text)
        turn.end(SimpleNamespace(answer=answer, first_content=0.1, fallback_model="", version=drawn.version))
        added = tool_use(call_id, "ok") if call_id else [assistant(text), user("Go on.")]
        added[0] |= {"reasoning_content": "Hm."} if reasons else {}
        messages += added
        return drawn

    def _share(self, origin, is_urgent):
        self.urgent.append(is_urgent)
        if self._shares:
            self.shared.append(origin)
            for conversations, _ in self.workers:
                conversations.learn([origin])


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setattr(assignment, "chance", Random(1))


def has_share(draws, weight):
    return binomtest(sum(draw.is_candidate for draw in draws), len(draws), weight).pvalue > 1e-3


EXAMPLES = [turn for number in range(3) for turn in (user(f"Example {number}"), assistant("billing"))]
OPENINGS = {
    "few-shot": ([SYSTEM, *EXAMPLES], {}),
    "few-shot with tools": ([SYSTEM, *EXAMPLES], TOOLS),
    "example of a tool call": (
        [SYSTEM, user("Example"), *tool_use("call_1", "ok"), assistant("Done.")],
        TOOLS,
    ),
    "greeting": ([SYSTEM, assistant("How can I help?")], {}),
    "greeting in reply": ([user("Hi"), assistant("How can I help?")], {}),
    "shared document": ([SYSTEM, user("The handbook says...")], TOOLS),
    "examples with reasoning": ([user("Example"), assistant("billing") | {"reasoning_content": "Hm."}], {}),
}


@pytest.mark.parametrize("shares", [True, False], ids=["with Redis", "without"])
@pytest.mark.parametrize("questions", [1000, 3, 1])
@pytest.mark.parametrize(("opening", "data"), OPENINGS.values(), ids=OPENINGS)
def test_an_opening_that_many_requests_share_is_no_session(opening, data, questions, shares):
    fleet = Fleet(0.25, shares=shares)
    draws = [fleet.send([*opening, user(f"Ticket {number % questions}")], **data) for number in range(1000)]

    assert has_share(draws[200:], 0.25)
    assert all(draw.is_evidence for draw in draws[200:])
    largest = max(Counter(draw.unit for draw in draws if draw.unit).values(), default=0)
    assert largest <= 5 * len(fleet.workers) * min(questions, 3)


@pytest.mark.parametrize(("fails", "ending"), [(True, "rolled_back"), (False, "promoted")])
def test_a_rollout_on_a_few_shot_prompt_is_decided_like_any_other(fails, ending):
    canary = Canary(Policy.parse({"min_stage_time": 0}), 0)
    fleet = Fleet(canary.weight)
    for now in range(100):
        draws = [fleet.send([SYSTEM, *EXAMPLES, user(f"Ticket {now}.{number}")]) for number in range(200)]
        candidate, units = [draw.is_candidate for draw in draws], [draw.unit for draw in draws]
        canary.observe(Outcomes([now] * 200, candidate, [fails and one for one in candidate], unit=units))
        canary.decide(now + 1)
        if canary.phase != "running":
            break
        fleet.route = replace(fleet.route, weight=canary.weight)

    assert canary.phase == ending


@pytest.mark.parametrize(("size", "picked"), [(4, 4), (6, 3), (30, 5)])
def test_examples_that_are_picked_from_a_pool_make_no_sessions(size, picked):
    fleet, pick = Fleet(0.25, workers=2), Random(2)
    pool = [[user(f"Example {number}"), assistant(f"label {number}")] for number in range(size)]
    prompts = ([turn for pair in pick.sample(pool, picked) for turn in pair] for _ in range(1000))
    draws = [fleet.send([*prompt, user(f"Ticket {number}")]) for number, prompt in enumerate(prompts)]

    assert has_share(draws[300:], 0.25)
    assert max(Counter(draw.unit for draw in draws if draw.unit).values()) <= 5 * len(fleet.workers)


@pytest.mark.parametrize("reasons", [False, True])
def test_a_chat_whose_system_prompt_changes_with_each_turn_stays_on_its_version(reasons):
    fleet, passages = Fleet(0.5), count()
    for number in range(30):
        history, draws = [SYSTEM, user(f"Question {number}")], []
        for _ in range(5):
            history[0] = {"role": "system", "content": f"Answer from passage {next(passages)}."}
            draws.append(fleet.send(history, reasons=reasons))

        assert len({draw.version.name for draw in draws}) == 1
        assert all(draw.is_evidence for draw in draws)


SENTENCE = "Your order number {} is on its way."


@pytest.mark.parametrize("reasons", [False, True])
@pytest.mark.parametrize("kept", [2, 3, 5])
def test_a_chat_that_sends_only_its_latest_turns_stays_on_its_version(kept, reasons):
    fleet, units = Fleet(0.5), set()
    for number in range(40):
        history, draws = [user(f"Question {number}")], []
        for _ in range(8):
            draws.append(fleet.send(history, reasons=reasons, says=SENTENCE))
            history = history[-kept:]
        units.add(draws[-1].unit)

        assert len({draw.version.name for draw in draws}) == 1
        assert all(draw.is_evidence for draw in draws)
    assert len(units) == 40


def test_an_answer_that_everyone_gets_or_that_becomes_an_example_joins_no_conversations():
    fleet, given = Fleet(0.25), [user("Where is it?")]
    fleet.send(given, says=SENTENCE)
    for example in (given[1], assistant(SENTENCE.format("one"))):
        prompts = ([user(f"Example {number}"), example, user(f"{number}?")] for number in range(500))

        assert has_share([fleet.send(prompt, says=SENTENCE.format("one")) for prompt in prompts], 0.25)


def test_examples_with_reasoning_are_a_template_under_a_changing_system_prompt():
    fleet, (examples, _) = Fleet(0.25), OPENINGS["examples with reasoning"]
    draws = [
        fleet.send([{"role": "system", "content": f"It is second {number}."}, *examples, user(f"{number}?")])
        for number in range(500)
    ]

    assert has_share(draws[100:], 0.25)


@pytest.mark.parametrize("data", [TOOLS, {}], ids=["agent", "chat"])
@pytest.mark.parametrize("opening", [[SYSTEM], [SYSTEM, *EXAMPLES]], ids=["plain", "few-shot"])
@pytest.mark.parametrize("first", ["Begin.", "Task {}"])
def test_each_conversation_stays_on_one_version_through_a_restart_of_every_worker(data, opening, first):
    fleet = Fleet(0.25)
    histories = [[*opening, user(first.format(number))] for number in range(300)]
    turns = [[fleet.send(history, **data) for history in histories] for _ in range(3)]
    fleet.workers = [fleet.new_worker() for _ in fleet.workers]
    turns += [[fleet.send(history, **data) for history in histories] for _ in range(3)]

    assert all(len({draw.is_candidate for draw in draws}) == 1 for draws in zip(*turns, strict=True))
    assert has_share(turns[-1][50:], 0.25)
    assert len({draw.unit for draw in turns[-1]}) > 270


def test_an_agent_stays_on_one_version_when_workers_cannot_tell_each_other():
    fleet = Fleet(0.5, shares=False)
    for number in range(20):
        history = [SYSTEM, user(f"Task {number}")]

        assert len({fleet.send(history, **TOOLS).unit for _ in range(40)}) == 1


@pytest.mark.parametrize(
    "opening", [[SYSTEM], [SYSTEM, assistant("How can I help?")]], ids=["plain", "greeting"]
)
@pytest.mark.parametrize("inputs", [1, 2])
def test_a_keys_first_chats_stay_on_one_version_when_workers_cannot_tell_each_other(opening, inputs):
    fleet = Fleet(0.5, shares=False)
    for number in range(200):
        history = [*opening, *(user(f"Part {part} of question {number}") for part in range(inputs))]

        assert len({fleet.send(history).unit for _ in range(3)}) == 1


def test_the_same_question_on_many_workers_at_once_is_one_observation():
    (unit,) = {Fleet(0.5, workers=1).send([user("Write a slogan.")]).unit for _ in range(8)}

    assert unit


def test_a_key_is_taken_to_send_single_requests_until_it_has_a_follow_up():
    fleet = Fleet(0.5, workers=1)
    for number in range(SINGLE_REQUESTS):
        fleet.send([user(f"Ticket {number}")])
    history = [user("One more")]

    assert (fleet.send(history).unit, fleet.urgent[-1]) == (0, False)
    fleet.send(history)
    assert fleet.send([user("Another")]).unit and fleet.urgent[-1]


def test_a_second_turn_that_outruns_the_news_of_the_first_answer_stays_on_its_version():
    fleet = Fleet(0.5, workers=1)
    for number in range(30):
        history = [user(f"Question {number}")]
        first = fleet.send(history, reasons=True)
        history[1]["content"] = "An answer that no worker has heard of yet."

        assert fleet.send(history, reasons=True).version == first.version


def test_an_agent_whose_system_prompt_tells_the_time_is_one_session():
    fleet, history, units = Fleet(0.5), [SYSTEM, user("Begin.")], set()
    for second in range(20):
        history[0] = {"role": "system", "content": f"It is 12:00:{second}."}
        units.add(fleet.send(history, **TOOLS).unit)

    assert len(units) == 1


def test_a_step_moves_plain_conversations_and_leaves_those_with_reasoning_in_a_fair_sample():
    fleet = Fleet(0.2)
    plain, bound = ([[user(f"{kind} {number}")] for number in range(2000)] for kind in ("Chat", "Task"))
    before = [fleet.send(history, reasons=True, **TOOLS) for history in bound]
    for history in plain:
        fleet.send(history)
    fleet.route = replace(fleet.route, weight=0.5)
    after = [fleet.send(history, reasons=True, **TOOLS) for history in bound]

    assert has_share([fleet.send(history) for history in plain], 0.5)
    assert [draw.version for draw in after] == [draw.version for draw in before]
    assert has_share([draw for draw in after if draw.is_evidence], 0.5)
    assert all(draw.is_evidence for draw in after if draw.is_candidate)
    assert {draw.left_out for draw in after if not draw.is_evidence} == {"open_conversation"}


@pytest.mark.parametrize(("before", "after", "counted"), [(0.5, 0.1, 5 / 9), (1.0, 0.5, 0)])
def test_conversations_with_reasoning_stay_a_fair_sample_when_the_weight_falls(before, after, counted):
    fleet = Fleet(before)
    histories = [[user(f"Task {number}")] for number in range(2000)]
    for history in histories:
        fleet.send(history, reasons=True, **TOOLS)
    fleet.route = replace(fleet.route, weight=after)

    for _ in range(2):
        draws = [fleet.send(history, reasons=True, **TOOLS) for history in histories]
        evidence = [draw for draw in draws if draw.is_evidence]
        assert len(evidence) / len(draws) == pytest.approx(counted, abs=0.04)
        assert not evidence or has_share(evidence, after)


@pytest.mark.parametrize(("pinned", "served"), [(False, "support"), (True, "support-v2")])
def test_a_conversation_with_reasoning_outlasts_a_promotion_but_not_a_pin(pinned, served):
    fleet, history = Fleet(1e-12), [user("Task")]
    fleet.send(history, reasons=True)
    fleet.route = replace(
        fleet.route, baseline=NEW, candidate=None, weight=0.0, previous=[OLD], pinned=pinned
    )

    assert fleet.send(history, reasons=True).version.name == served
    assert fleet.send([user("Another")]).version.name == "support-v2"


def test_one_heavy_session_cannot_keep_the_candidates_share_far_past_its_weight():
    fleet = Fleet(0.05, workers=1)
    names = map("tenant-{}".format, count())
    heavy = next(name for name in names if fleet.send([user("Hi")], litellm_session_id=name).is_candidate)
    draws = [
        fleet.send([user(f"Row {number}")], litellm_session_id=heavy if number % 5 < 3 else next(names))
        for number in range(10_000)
    ]

    assert sum(draw.is_candidate for draw in draws) < 0.05 * len(draws)
    assert Counter(draw.left_out for draw in draws)["heavy_session"] == 6000 - 199
    fleet.route = replace(fleet.route, weight=1.0)
    assert all(fleet.send([user("Row")], litellm_session_id=heavy).is_candidate for _ in range(300))


def test_a_long_conversation_is_never_taken_for_a_heavy_session():
    fleet = Fleet(0.5, workers=1)
    history = [user("Task")]

    assert {fleet.send(history, **TOOLS).left_out for _ in range(220)} == {""}


def test_dropping_reasoning_keeps_tool_calls_matched_and_later_reasoning_whole():
    signed = tool_use("call_1__thought__c2ln", "ok")
    signed[0]["tool_calls"][0]["provider_specific_fields"] = {"thought_signature": "c2ln"}
    later = assistant("Done.") | {"thinking_blocks": [{"signature": "mine"}]}
    data = {"messages": [user("Task"), *signed, later]}

    assert without_reasoning(Api.CHAT, data, 2)["messages"] == [
        user("Task"),
        *tool_use("call_1", "ok"),
        later,
    ]
    assert data["messages"][1]["tool_calls"][0]["id"] == "call_1__thought__c2ln"
