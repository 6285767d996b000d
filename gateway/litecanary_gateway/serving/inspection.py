"""What the checks `malformed` and `behaviour` read from one whole answer."""

from functools import cached_property

import msgspec

from litecanary.grading.expectations import Expectations
from litecanary.grading.malformed import find_defect
from litecanary.grading.traits import Description, describe
from litecanary.models.answers import BEHAVIOUR, MALFORMED
from litecanary.models.route import Route
from litecanary_gateway.logs import never_raises
from litecanary_gateway.protocols.request import Data, Request
from litecanary_gateway.serving.attempt import Attempt

_WITH_SCHEMAS = ("tools", "functions", "response_format", "text", "output_config", "output_format")


class Inspection:
    """Each finding is None if its check is off, if there is no whole answer, or after a fault of ours."""

    def __init__(self, attempt: Attempt, route: Route, schemas: bytes | None) -> None:
        self._attempt, self._route, self._schemas = attempt, route, schemas

    @property
    def defect(self) -> str | None:
        """Empty for a well-formed answer."""
        return self._defect if self._can_read(MALFORMED) else None

    @never_raises
    def description(self) -> Description | None:
        if not self._can_read(BEHAVIOUR) or self._attempt.answer.is_refused:
            return None
        return describe(self._expected, self._attempt.answer.completion(), salt=self._route.rollout)

    def _can_read(self, check: str) -> bool:
        attempt = self._attempt
        if (
            not self._schemas
            or check not in self._route.answer_checks
            or attempt.duration is None
            or attempt.failure
        ):
            return False
        return not (
            attempt.is_blocked or attempt.is_unreadable or attempt.is_cached or attempt.fallback_model
        )

    @cached_property
    @never_raises
    def _defect(self) -> str:
        return find_defect(self._expected, self._attempt.answer.completion()) or ""

    @cached_property
    def _expected(self) -> Expectations:
        assert self._schemas
        version = self._attempt.version
        # A version may change what is asked. What it only takes out, the caller still expects.
        asked = (
            _schemas_in(version.defaults) | msgspec.json.decode(self._schemas) | _schemas_in(version.params)
        )
        return Expectations.of(self._attempt.data | asked)


@never_raises
def copy_schemas(request: Request) -> bytes:
    """Call it before any attempt: LiteLLM edits schemas in place, to suit a provider."""
    return msgspec.json.encode(_schemas_in(request.data))


def _schemas_in(data: Data) -> Data:
    return {name: value for name in _WITH_SCHEMAS if (value := data.get(name))}
