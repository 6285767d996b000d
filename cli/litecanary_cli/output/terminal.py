"""Printing. What users typed stays text: it is neither markup nor a terminal escape."""

import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def say_json(content: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(content)).decode())


def say_drawn(draw: Callable[[int], "Text"]) -> None:
    """`draw` is given the terminal's width, or a generous one if there is no terminal."""
    screen = console()
    with screen.capture() as drawn:  # on a closed pipe, rich would exit 1
        screen.print(draw(screen.width if screen.is_terminal else 200), soft_wrap=True)
    print(drawn.get(), end="", flush=True)


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, stderr=stderr)
