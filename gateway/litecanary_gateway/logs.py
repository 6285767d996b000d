"""An internal error is logged, and the request goes on."""

import logging
import traceback
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

log = logging.getLogger("litecanary")

P = ParamSpec("P")
R = TypeVar("R")

_logged: set[str] = set()


def log_fault(error: BaseException) -> None:
    """Once for each place, and without the error's message, which could quote a user's text."""
    place = "".join(traceback.format_tb(error.__traceback__))
    if place not in _logged:
        _logged.add(place)
        log.error("litecanary: unexpected %s; the request goes on\n%s", type(error).__name__, place)


def never_raises(function: Callable[P, R]) -> Callable[P, R | None]:
    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            log_fault(error)
            return None

    return guarded
