"""Reading and erasing the requests that an alias has captured."""

from litecanary.errors import Forbidden, NotFound
from litecanary.models.access import Permission
from litecanary.models.capture import Capture, CapturedRequest
from litecanary.services.use_cases import use_case
from litecanary.store import capture
from litecanary.store.connection import NotPermitted
from litecanary.store.store import Store

_ROLE = "this Redis user may not {} captured requests: that takes the role `evaluator` or `admin`"


@use_case(Permission.CAPTURE)
def read_capture(store: Store, alias: str) -> list[CapturedRequest]:
    """The requests that an alias has captured, oldest first. NotFound if there are none."""
    settings = store.alias_settings(alias).capture
    try:
        requests = list(capture.newest_requests(store.redis, alias, settings or Capture()))
    except NotPermitted:
        raise Forbidden(_ROLE.format("read")) from None
    if requests:
        return requests[::-1]
    if settings:
        raise NotFound(
            f"{alias} has captured no requests yet. If it has traffic, see that LiteLLM's message logging "
            "is not turned off, and that the gateways' logs show no warning from litecanary"
        )
    raise NotFound(
        f"{alias} captures no requests: set `capture: on` for it in a file, and run `litecanary apply FILE`"
    )


@use_case(Permission.CAPTURE)
def erase_capture(store: Store, alias: str) -> str:
    """Erases the requests that an alias has captured, and says what was done."""
    try:
        done = "its captured requests are erased" if capture.erase(store.redis, alias) else "nothing to erase"
    except NotPermitted:
        raise Forbidden(_ROLE.format("erase")) from None
    is_on = store.alias_settings(alias).capture
    return f"{alias}: {done}" + ("; it captures new ones until you apply `capture: off`" if is_on else "")
