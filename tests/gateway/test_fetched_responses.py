import asyncio
from types import SimpleNamespace

from litecanary_gateway.routing.fetched_responses import PromptFilter


def fetched(prompt_filter, instructions):
    async def stored():
        return SimpleNamespace(instructions=instructions)

    return asyncio.run(prompt_filter.apply(stored())).instructions


def test_a_new_worker_hides_the_prompts_that_were_rolled_back_before_it_started(real_harness):
    orders = {name: f"Secret orders of the {name} try." for name in ("first", "second")}
    prompts = {name: {"mode": "prepend", "text": text} for name, text in orders.items()}
    real_harness.apply(versions={name: {"model": "support", "prompt": own} for name, own in prompts.items()})
    for name in (*orders, "support-v2"):
        real_harness.start(name)
        real_harness.command("rollback")

    prompt_filter = PromptFilter()
    prompt_filter.learn([real_harness.route()])

    assert [fetched(prompt_filter, f"{text}\n\nBe brief.") for text in orders.values()] == ["Be brief."] * 2
