"""What the checks `malformed` and `behaviour` read from one whole answer."""

from functools import lru_cache

import msgspec
from msgspec.structs import replace

from litecanary.grading.completion import Completion
from litecanary.grading.expectations import OPTIONS, SCHEMAS, Expectations, asked_of
from litecanary.grading.malformed import find_defect
from litecanary.grading.traits import Description, describe
from litecanary.models.answers import BEHAVIOUR, MALFORMED
from litecanary.models.route import Route
from litecanary_gateway.logs import never_raises
from litecanary_gateway.protocols.request import Request
from litecanary_gateway.serving.attempt import Attempt

_ASKING = SCHEMAS | OPTIONS
_NOTHING = b"{}"
_MAX_CACHED = 500_000  # bytes of one request's schemas


class Inspection:
    """Each finding is None if its check is off, if there is no whole answer, or after an internal error."""

    _read: tuple[Expectations, Completion] | None = None
    _defect: str | None = None

    def __init__(self, attempt: Attempt, route: Route, schemas: bytes | None) -> None:
        self._attempt, self._route, self._schemas = attempt, route, schemas

    @property
    def defect(self) -> str | None:
        """Empty for a well-formed answer. One from the cache was counted when it was new."""
        return None if self._attempt.is_cached else self.defect_even_if_cached

    @property
    @never_raises
    def defect_even_if_cached(self) -> str | None:
        if not (read := self._read_for(MALFORMED)):
            return None
        if self._defect is None:
            self._defect = find_defect(*read) or ""
        return self._defect

    @never_raises
    def description(self) -> Description | None:
        attempt = self._attempt
        if attempt.is_cached or attempt.answer.is_refused or not (read := self._read_for(BEHAVIOUR)):
            return None
        return describe(*read, salt=self._route.rollout)

    def _read_for(self, check: str) -> tuple[Expectations, Completion] | None:
        attempt = self._attempt
        if not self._schemas or check not in self._route.answer_checks or attempt.duration is None:
            return None
        if attempt.failure or attempt.is_blocked or attempt.is_unreadable or attempt.fallback_model:
            return None
        if not self._read:
            self._read = _expected_of(attempt, self._route, self._schemas), attempt.answer.completion()
        return self._read


@never_raises
def copy_schemas(request: Request) -> bytes:
    """Call it before any attempt: LiteLLM edits schemas in place, to suit a provider."""
    if _ASKING.isdisjoint(request.data):
        return _NOTHING
    return msgspec.json.encode({name: value for name, value in request.data.items() if name in _ASKING})


def _expected_of(attempt: Attempt, route: Route, asked: bytes) -> Expectations:
    version = attempt.version
    candidate = route.candidate.version if route.candidate else version
    if not all(map(_ASKING.isdisjoint, (version.params, version.defaults, candidate.defaults))):
        asked = msgspec.json.encode(asked_of(version, msgspec.json.decode(asked), candidate))
    read = _expectations if len(asked) <= _MAX_CACHED else _expectations.__wrapped__
    return replace(read(asked), body=attempt.data)


@lru_cache(maxsize=32)  # an application sends the same tools again and again
def _expectations(asked: bytes) -> Expectations:
    return Expectations.of(msgspec.json.decode(asked))
