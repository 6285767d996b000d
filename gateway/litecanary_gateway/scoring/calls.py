"""A call that we make ourselves, on behalf of a request that is over."""

import asyncio
from contextlib import suppress
from typing import Any, Literal

from litecanary.grading.trust import JudgeTrust
from litecanary.models.events import CallRow
from litecanary.models.version import Version
from litecanary_gateway.litellm_adapter import internals, router
from litecanary_gateway.litellm_adapter.call_options import isolate
from litecanary_gateway.litellm_adapter.stream_proxy import StreamProxy
from litecanary_gateway.protocols.request import Data, Request
from litecanary_gateway.serving.attempt import Attempt
from litecanary_gateway.serving.handler import RequestHandler

Purpose = Literal["judge", "shadow"]

LONGEST_STREAM_SECONDS = 600.0


async def call(handler: RequestHandler, request: Request, version: Version, deadline: float) -> Attempt:
    """With no key, so nobody is charged, and kept from the cache, the fallbacks and the logging callbacks.

    It holds the caller's text, so it goes only where the caller's own request could.
    """
    attempt, entry_call = Attempt(request, version), handler.context.entry_call
    constraints = entry_call.limits.as_arguments(request.metadata_key)
    attempt.data = internals.with_logging(
        request.api, isolate({**attempt.data, **constraints, "no-log": True})
    )

    async def dispatch(data: Data) -> Any:
        return getattr(router.current(), request.api)(
            **entry_call.limits.with_team(data, request.metadata_key)
        )

    response = None
    with suppress(Exception):  # the attempt has noted it
        async with asyncio.timeout(deadline) as limit:
            response = await attempt.call(entry_call.wrap(dispatch, request))
            if type(response) is StreamProxy:
                await response.hold_until_content()
                limit.reschedule(asyncio.get_running_loop().time() + LONGEST_STREAM_SECONDS)
                async for _ in response:
                    pass
    attempt.end("timeout")
    if type(response) is StreamProxy:
        await response.discard()
    return attempt


def record_cost(
    purpose: Purpose,
    handler: RequestHandler,
    attempt: Attempt | None,
    *,
    is_done: bool,
    test: JudgeTrust | None = None,
) -> None:
    route = handler.context.route
    # An answer that we could not use has still been paid for.
    cost = attempt.charge(handler.context.models).cost if attempt and attempt.last_chunk_at else None
    row = CallRow(route.alias, route.rollout, purpose, "done" if is_done else "failed", cost or 0.0)
    if test:
        row.caught, row.missed = bool(test.caught), bool(test.missed)
    handler.context.sync.outbox.put(row)
