"""What a name means for an alias, and what a new version keeps of the one before."""

import pytest

from tests.support.model_lists import configured, entries, printed_model_list

TERSE = {"model": "support", "prompt": {"mode": "append", "text": "Be brief."}, "params": {"top_p": 0.5}}
SCHEMA = {
    "type": "json_schema",
    "json_schema": {
        "name": "book",
        "schema": {
            "type": "object",
            "properties": {name: {"type": "string"} for name in ("title", "author", "keywords", "api_key")},
        },
    },
}


def promote(harness, name):
    harness.start(name)
    assert harness.command("promote", reason="fine").ok


@pytest.fixture
def terse(harness):
    harness.apply(versions={"terse": TERSE})
    promote(harness, "terse")
    return harness.route().baseline.version


def test_a_bare_model_name_keeps_the_prompt_and_parameters(harness, terse):
    reply = harness.start("support-v2")

    candidate = harness.route().candidate.version
    assert (candidate.model, candidate.prompt, candidate.params) == ("support-v2", terse.prompt, terse.params)
    assert 'changes from terse:\n  model: "openai/support" -> "openai/support-v2"\nkept' in reply.message
    assert "kept from terse: the system prompt, top_p 0.5" in reply.message


def test_so_does_a_pin_and_every_model_after_it(harness, terse):
    assert "kept from terse" in harness.command("pin", version="support-v2", reason="outage").message
    promote(harness, "support-v3")

    assert harness.route().baseline.version.prompt == terse.prompt
    assert "the same as the baseline" in harness.command("start", candidate="support-v3").message


def test_the_aliases_own_name_is_its_entry_with_nothing_added(harness, terse):
    promote(harness, "support-v2")

    reply = harness.command("pin", version="support", reason="back to the start")

    assert not harness.state().differs_from_config
    assert 'system prompt: append "Be brief." -> not set' in reply.message


def test_a_registered_version_is_whole_and_the_reply_lists_what_it_drops(harness, terse):
    harness.worker.models["support-v2"] = configured("v2", extra_body={"top_a": 1})
    harness.apply(versions={"bare": {"model": "support-v2"}})

    lines = harness.start("bare").message.splitlines()

    assert harness.route().candidate.version.prompt is None
    assert lines[1:6] == [
        "changes from terse:",
        '  model: "openai/support" -> "openai/v2"',
        '  extra_body: not set -> {"top_a":1}',
        '  system prompt: append "Be brief." -> not set',
        "  top_p: 0.5 (overrides the request) -> not set",
    ]


def test_two_long_prompts_that_start_alike_are_shown_to_differ(harness):
    prompts = {name: {"mode": "replace", "text": "Be kind. " * 99 + name} for name in "ab"}
    harness.apply(versions={name: {"model": "support", "prompt": one} for name, one in prompts.items()})
    promote(harness, "a")

    assert "  system prompt: replace" in harness.start("b").message


@pytest.mark.parametrize(
    ("own", "params", "kept"),
    [
        ({}, {}, {"temperature": 0, "max_tokens": 300}),
        ({"temperature": 1}, {}, {"max_tokens": 300}),
        ({"max_completion_tokens": 900}, {}, {"temperature": 0}),
        ({}, {"temperature": None}, {"max_tokens": 300}),
        ({}, {"max_output_tokens": None}, {"temperature": 0}),
        ({"temperature": 1}, {"temperature": None}, {"max_tokens": 300, "temperature": None}),
    ],
)
def test_generation_parameters_that_the_candidate_does_not_set_are_kept(harness, own, params, kept):
    harness.worker.models |= {
        "support": configured("old", temperature=0, max_tokens=300, stop_token_ids=[7], rpm=5),
        "support-v2": configured("new", **own),
    }
    harness.apply(versions={"next": {"model": "support-v2", "params": params}})

    reply = harness.start("next")

    assert harness.route().candidate.version.defaults == kept
    assert "stop_token_ids: [7] -> not set" in reply.message  # token ids are one model's own


def test_kept_parameters_last_through_later_releases_and_a_dropped_one_stays_dropped(harness):
    harness.worker.models["support"] = configured("old", temperature=0, seed=1)
    harness.apply(versions={"unseeded": {"model": "support-v2", "params": {"seed": None}}})
    harness.apply(versions={"third": {"model": "support-v3"}})
    promote(harness, "unseeded")

    harness.start("third")

    assert harness.route().candidate.version.defaults == {"temperature": 0}


def test_a_worker_that_cannot_keep_parameters_takes_no_part(harness):
    harness.worker.models["support"] = configured("old", temperature=0)

    harness.start()

    assert harness.state().route().published().for_worker([]).weight == 0
    assert harness.route().weight == 0.05


def test_release_prints_entries_that_lose_nothing_and_then_lets_go(harness):
    old = {"temperature": 0, "max_tokens": 300, "rpm": 600, "guardrails": ["pii"], "weight": 2}
    new = {
        "response_format": SCHEMA,
        "timeout": 30,
        "input_cost_per_token": 1e-7,
        "api_base": "https://new/v1",
    }
    harness.worker.models |= {
        "support": configured("old", {"access_groups": ["help"]}, **old),
        "support-v2": configured("new", {"access_groups": ["lab"], "base_model": "gpt"}, **new),
    }
    harness.worker.report()
    assert harness.command("start", candidate="support-v2", accept_access="access_groups").ok
    assert harness.command("promote", reason="fine").ok

    reply = harness.command("release")

    del old["weight"]
    (printed,) = printed_model_list(reply)
    assert printed["litellm_params"] == {"model": "openai/new", **old, **new}
    assert printed["model_info"] == {"access_groups": ["help"], "base_model": "gpt"}
    assert "Only the old entries have: weight." in reply.message
    assert "# api_key: copy it from support-v2" in reply.message
    assert "hunter2" not in reply.message
    assert not harness.route().released
    harness.worker.models |= entries([printed])
    harness.worker.report()
    harness.step()
    assert harness.route().released
