"""A version's prompt stays hidden when a stored response is fetched again."""

import asyncio
from base64 import b64encode

import pytest

from litecanary.models.version import Prompt, Version
from litecanary_gateway.litellm_adapter import stored_responses
from tests.support.sdk_clients import ask

OWN = "Be brief."
PROMPTS = {
    "prepend": Prompt("prepend", "Secret orders."),
    "append": Prompt("append", "Secret orders."),
    "replace": Prompt("replace", "Secret orders."),
    "edit": Prompt("edit", "Secret", find="brief"),
}


def start(control, mode):
    control.start(Version(name="v2", model="support-v2", prompt=PROMPTS[mode]))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", PROMPTS)
def test_it_has_the_applications_own_instructions_each_time(stack, control, mode, stream):
    start(control, mode)
    body = ask(stack, "responses", system=OWN, stream=stream).body
    control.outcome()

    for opened in (body[0].response, body[-1].response) if stream else (body,):
        fetched = stack.openai.responses.retrieve(opened.id)
        again = stack.openai.responses.retrieve(fetched.id)
        assert fetched.instructions == again.instructions == (None if mode == "replace" else OWN)


@pytest.mark.parametrize("mode", ["append", "edit"])
def test_its_input_items_are_the_applications_own(stack, control, mode):
    start(control, mode)
    asked = [{"role": "developer", "content": OWN}, {"role": "user", "content": "Is it a Secret?"}]
    opened = stack.openai.responses.create(model="support", input=asked).id
    control.outcome()

    listed = stack.openai.responses.input_items.list(opened).data

    assert [part.text for item in listed for part in item.content] == [OWN, "Is it a Secret?"]


def test_it_has_them_as_a_stream_too(stack, control):
    start(control, "append")
    opened = ask(stack, "responses", system=OWN).body.id
    control.outcome()

    fetched = stack.http.get(f"/v1/responses/{opened}", params={"stream": "true"})

    assert (OWN in fetched.text, "Secret" in fetched.text) == (True, False)


@pytest.mark.parametrize("prompt", [None, Prompt("prepend", "Older orders.")])
def test_a_later_turn_on_the_baseline_does_not_list_the_prompt_of_an_earlier_one(stack, control, prompt):
    baseline = Version(name="v1", model="support", prompt=prompt)
    control.start(Version(name="v2", model="support", prompt=PROMPTS["append"]), baseline=baseline)
    opened = ask(stack, "responses").body.id
    control.change(weight=0.0)
    # The scripted provider lists only the latest input, so this turn repeats what the first one stored.
    stored = [{"role": "developer", "content": f"{OWN}\n\nSecret orders."}]
    later = stack.openai.responses.create(model="support", input=stored, previous_response_id=opened).id
    control.take(2)

    assert stack.openai.responses.input_items.list(later).data[0].content[0].text == OWN


@pytest.mark.parametrize("model", ["support", "support-v2"], ids=["the alias", "its entry"])
def test_instructions_that_only_look_edited_are_left_alone(stack, control, model):
    start(control, "edit")
    control.promote()
    opened = ask(stack, "responses", model=model, system="Keep the Secret.").body.id

    assert stack.openai.responses.retrieve(opened).instructions == "Keep the Secret."


def test_a_prompt_that_no_route_names_is_withheld_with_the_rest(stack, control):
    start(control, "prepend")
    opened = ask(stack, "responses", system=OWN).body.id
    control.outcome()
    control.start()

    assert stack.openai.responses.retrieve(opened).instructions is None


def test_the_provider_gets_its_own_id_back(stack, control):
    start(control, "prepend")
    ask(stack, "responses", previous_response_id=ask(stack, "responses").body.id)
    control.take(2)

    assert int(stack.provider_requests()[-1]["previous_response_id"].removeprefix("resp_"), 16)


def test_the_route_names_the_prompts_that_were_rolled_back(real_harness):
    prompts = {
        name: {"mode": "prepend", "text": f"Orders of the {name} try."} for name in ("first", "second")
    }
    real_harness.apply(versions={name: {"model": "support", "prompt": own} for name, own in prompts.items()})
    for name in (*prompts, "support-v2"):
        real_harness.start(name)
        real_harness.command("rollback")

    async def fetch(prompt):
        async def stored():
            return {"id": opened["id"], "instructions": f"{prompt.text}\n\n{OWN}"}

        opened = {"id": "resp_" + b64encode(b"litellm:a;b;c").decode()}
        stored_responses.hide_prompt(opened, prompt, {})
        data, routes = {"response_id": opened["id"]}, [real_harness.route()]
        return await stored_responses.without_prompt(stored(), data, "aget_responses", routes)

    assert [asyncio.run(fetch(Prompt(**own)))["instructions"] for own in prompts.values()] == [OWN, OWN]
