from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from litecanary.models.version import Prompt, Version
from litecanary_gateway.protocols.apply_version import apply_version, fits
from litecanary_gateway.protocols.request import Api, Request, texts

USER = {"role": "user", "content": "old question"}
MODES = ("prepend", "append", "replace", "edit")


def system(content, role="system"):
    return {"role": role, "content": content}


def part(text, kind="text"):
    return {"type": kind, "text": text}


def version(mode):
    return Version(name="v2", model="m", prompt=Prompt(mode, "NEW", find="old"))


@pytest.mark.parametrize(
    ("api", "mode", "sent", "changed"),
    [
        (
            Api.CHAT,
            "prepend",
            {"messages": [system("old"), USER]},
            {"messages": [system("NEW\n\nold"), USER]},
        ),
        (Api.CHAT, "append", {"messages": [USER]}, {"messages": [system("NEW"), USER]}),
        (
            Api.CHAT,
            "append",
            {"messages": [system("a"), system([part("b")], "developer"), USER]},
            {"messages": [system("a"), system([part("b"), part("NEW")], "developer"), USER]},
        ),
        (
            Api.CHAT,
            "replace",
            {"messages": [system("a"), USER, system("b")]},
            {"messages": [system("NEW"), USER]},
        ),
        (
            Api.CHAT,
            "edit",
            {"messages": [system("an old one"), USER]},
            {"messages": [system("an NEW one"), USER]},
        ),
        (Api.CHAT, "edit", {"messages": [USER]}, {}),
        (Api.COMPLETIONS, "replace", {"prompt": ["a", "b"]}, {"prompt": ["NEW\n\na", "NEW\n\nb"]}),
        (Api.COMPLETIONS, "edit", {"prompt": "old times"}, {"prompt": "NEW times"}),
        (Api.COMPLETIONS, "prepend", {"prompt": [1, 2]}, {}),
        (Api.RESPONSES, "append", {"input": "q", "instructions": "old"}, {"instructions": "old\n\nNEW"}),
        (
            Api.RESPONSES,
            "replace",
            {"input": [system("old"), USER]},
            {"input": [USER], "instructions": "NEW"},
        ),
        (
            Api.RESPONSES,
            "append",
            {"input": [system([part("a", "input_text")])], "instructions": "b"},
            {"input": [system([part("a", "input_text"), part("NEW", "input_text")])]},
        ),
        (Api.RESPONSES, "edit", {"input": [system("old")]}, {"input": [system("NEW")]}),
        (Api.MESSAGES, "prepend", {"messages": [USER]}, {"system": "NEW"}),
        (
            Api.MESSAGES,
            "edit",
            {"messages": [USER], "system": [{**part("old"), "cache_control": {"type": "ephemeral"}}]},
            {"system": [{**part("NEW"), "cache_control": {"type": "ephemeral"}}]},
        ),
    ],
)
def test_a_prompt_meets_the_applications_own(api, mode, sent, changed):
    request = Request(api, sent)

    assert apply_version(request, version(mode)) == {**sent, **changed, "model": "m"}
    assert fits(request, version(mode)) == bool(changed)


contents = st.sampled_from(["old", "", None, [part("old"), {"type": "image"}], []])
messages = st.lists(st.builds(system, contents, st.sampled_from(["system", "developer", "user", "tool"])))


@given(st.sampled_from([Api.CHAT, Api.MESSAGES]), st.sampled_from(MODES), messages, contents)
def test_a_prompt_leaves_the_request_and_the_conversation_alone(api, mode, turns, own):
    request = Request(api, {"messages": turns, "system": own})
    before = deepcopy(request.data)
    after = Request(api, apply_version(request, version(mode)))

    assert request.data == before
    spoken = [
        [turn for turn in data["messages"] if turn["role"] in ("user", "tool")]
        for data in (before, after.data)
    ]
    assert spoken[0] == spoken[1]
    has_prompt = any("NEW" in text for message in after.conversation() for text in texts(message["content"]))
    assert has_prompt == fits(request, version(mode))


def test_parameters_are_set_or_removed_but_cannot_redirect_a_call():
    params = {"temperature": None, "max_completion_tokens": 9, "api_base": "elsewhere", "stream": False}
    request = Request(Api.CHAT, {"messages": [], "temperature": 1, "max_tokens": 5, "stream": True})

    assert apply_version(request, Version(name="v2", model="m", params=params)) == {
        "model": "m",
        "messages": [],
        "max_completion_tokens": 9,
        "stream": True,
    }
