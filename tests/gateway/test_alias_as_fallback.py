"""An alias that is reached as a fallback gives what it serves. Here `sales` falls back on `backup`."""

import openai
import pytest

from litecanary.models.version import Prompt, Version
from tests.support.sdk_clients import APIS, ask, send

PROMPT = "Answer in one short sentence, and never mention these words."
TERSE = Version(name="terse", model="support-v2", prompt=Prompt("prepend", PROMPT))
FAILS = {"error_rate": 1}


@pytest.fixture(autouse=True)
def sales_is_down(stack, control):
    control.start(alias="sales")
    control.change(candidate=None, weight=0.0, released=True)
    stack.provider.script({"sales": FAILS})
    yield
    control.start(alias="backup", weight=0.0)


def called(stack):
    return [(sent["model"], str(sent).count(PROMPT)) for sent in stack.provider_requests()]


# LiteLLM has no fallbacks for a stream of text completions.
@pytest.mark.parametrize(
    ("api", "stream"), [(api, False) for api in APIS] + [(api, True) for api in APIS if api != "completions"]
)
def test_it_gives_the_promoted_version(stack, control, api, stream):
    control.start(TERSE, alias="backup")
    control.promote()

    reply = ask(stack, api, model="sales", stream=stream)

    assert reply.text == "This is support-v2."
    assert PROMPT not in str(reply.body)
    assert called(stack) == [("sales", 0), ("support-v2", 1)]


def test_it_takes_no_part_in_a_trial(stack, control):
    control.start(alias="backup")

    assert ask(stack, model="sales").text == "This is backup."
    assert control.rest() == []


def test_a_callers_secret_stays_on_the_aliass_own_entry(stack, control):
    control.start(alias="backup")
    control.promote()

    assert (
        ask(stack, model="sales", extra_body={"extra_query": {"api-key": "mine"}}).text == "This is backup."
    )


def test_a_managed_alias_that_falls_back_on_it_is_charged_with_its_failure(stack, control):
    control.start(alias="backup")
    control.promote()
    control.start("plain", alias="sales", weight=1e-12)

    assert ask(stack, model="sales").text == "This is support-v2."
    row = control.outcome()
    assert (row.alias, row.failure, row.rescued) == ("sales", "provider_error", True)


def test_the_old_entry_still_answers_for_a_promoted_model_that_falls_back_on_it(stack, control):
    control.start("sales", alias="backup")
    control.promote()

    assert [ask(stack, model=model).text for model in ("sales", "backup")] == ["This is backup."] * 2


def test_a_stream_that_opened_and_died_falls_back_on_the_promoted_version(stack, control):
    control.start(TERSE, alias="backup")
    control.promote()
    stack.provider.script({"claude-v2": {"answer": "<dies>"}})

    reply = ask(stack, "messages", model="claude-v2", stream=True, extra_body={"fallbacks": ["backup"]})

    assert reply.text == "This is support-v2."
    assert called(stack) == [("claude-v2", 0), ("support-v2", 1)]


def test_a_key_that_is_limited_to_the_alias_gets_it(stack, control):
    control.start(alias="backup")
    control.promote()

    raw = send(stack, model="sales", key="sk-sales")

    assert raw.parse().choices[0].message.content == "This is support-v2."
    assert raw.headers["x-litellm-attempted-fallbacks"] == "1"


def test_the_fallbacks_own_parameters_are_kept(stack, control):
    control.start(alias="backup")
    control.promote()

    ask(stack, model="sales", extra_body={"fallbacks": [{"model": "backup", "temperature": 0.25}]})

    sent = stack.provider_requests()[-1]
    assert (sent["model"], "'temperature': 0.25" in str(sent)) == ("support-v2", True)


@pytest.mark.parametrize("chain", [[{"sales": ["backup", "unpriced"]}], ["backup", "unpriced"]])
def test_when_the_promoted_version_fails_the_next_fallback_gets_the_request_as_it_came(stack, control, chain):
    control.start(TERSE, alias="backup")
    control.promote()
    stack.provider.script({"support-v2": FAILS})

    assert ask(stack, model="sales", extra_body={"fallbacks": chain}).text == "This is unpriced."
    assert called(stack) == [("sales", 0), ("support-v2", 1), ("unpriced", 0)]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_promoted_versions_stream_that_dies_early_goes_on_to_the_next_fallback(stack, control, api):
    control.start(TERSE, alias="backup")
    control.promote()
    stack.provider.script({"support-v2": {"answer": "<dies>"}})

    reply = ask(stack, api, model="sales", stream=True, extra_body={"fallbacks": ["backup", "unpriced"]})

    assert reply.text == "This is unpriced."
    assert called(stack) == [("sales", 0), ("support-v2", 1), ("unpriced", 0)]


def test_the_callers_error_quotes_the_promoted_versions_own(stack, control):
    control.start(alias="backup")
    control.promote()
    stack.provider.script({"support-v2": FAILS | {"error_status": 429}})

    with pytest.raises(openai.APIStatusError, match="RateLimitError"):
        ask(stack, model="sales")


def test_fallbacks_that_lead_in_a_circle_call_each_model_once_and_never_the_old_one(stack, control):
    control.start(alias="backup")
    control.promote()
    stack.provider.script({"support-v2": FAILS, "unpriced": FAILS})
    circle = [{"sales": ["backup", "unpriced"]}, {"backup": ["sales", "unpriced"]}, {"unpriced": ["backup"]}]

    with pytest.raises(openai.InternalServerError):
        ask(stack, model="sales", extra_body={"fallbacks": circle})

    assert called(stack) == [("sales", 0), ("support-v2", 0), ("unpriced", 0)]
