"""Keeps a version's prompt out of the instructions of a stored response that is fetched again."""

from collections.abc import Awaitable, Iterable
from typing import Any

from litecanary.models.route import Route
from litecanary.models.version import Prompt

ROUTE_TYPES = ("aget_responses", "acancel_responses")
_DISTINCT = 30  # characters; a shorter edit could be the application's own words


class PromptFilter:
    def __init__(self) -> None:
        self._prompts: set[Prompt] = set()

    def learn(self, routes: Iterable[Route]) -> None:
        """A prompt is kept after its rollback, since its responses are."""
        for route in routes:
            excluded = (one.baseline for one in route.exclusions)
            arms = filter(None, (route.baseline, route.candidate, *route.previous, *excluded))
            self._prompts.update(filter(None, (arm.version.prompt for arm in arms)), route.past_prompts)

    async def apply(self, call: Awaitable[Any]) -> Any:
        response = await call
        if isinstance(given := getattr(response, "instructions", None), str):
            changed = (own for prompt in self._prompts if (own := _without(given, prompt)) != given)
            response.instructions = min(changed, key=len, default=given) or None
        return response


def _without(instructions: str, prompt: Prompt) -> str:
    if instructions == prompt.text:
        return ""
    if prompt.mode == "edit":
        return (
            instructions.replace(prompt.text, prompt.find) if len(prompt.text) >= _DISTINCT else instructions
        )
    return instructions.removeprefix(f"{prompt.text}\n\n").removesuffix(f"\n\n{prompt.text}")
