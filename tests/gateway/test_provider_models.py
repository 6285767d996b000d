"""Each outcome carries the name that the provider gave its model, which LiteLLM hides from the caller."""

import pytest

from tests.support.sdk_clients import APIS, ask


@pytest.mark.parametrize("model", ["support-v2", "claude", "chat-only"])
def test_an_outcome_names_the_providers_model_in_every_api(stack, control, model):
    control.start(model)
    names, sources = {}, set()
    stack.provider.script({model: {"answer": "<renamed>"}})
    for api in APIS:
        for stream in (False, True):
            ask(stack, api, stream=stream, model="support")
            row = control.outcome()
            names[api, stream] = row.provider_model.rpartition("/")[2]
            sources.add(row.model_source)

    if model == "support-v2":  # LiteLLM drops the name when it turns a stream of Responses into Messages
        assert names.pop(("messages", True)) == ""
    assert names == dict.fromkeys(names, f"{model}-snapshot-2")
    assert len(sources) == 2 * len(APIS)
