"""Names from users' files, shortened and escaped for a message."""

from collections.abc import Collection
from itertools import islice


def some(names: Collection[str], most: int = 5) -> str:
    """The first few names, for a one-line message."""
    shown = ", ".join(brief(name) for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def brief(text: str, most: int = 70) -> str:
    line = plain(" ".join(text[: 4 * most].split()))
    return line if len(line) <= most else line[: most - 1] + "…"


def plain(text: str) -> str:
    """Names from a file can neither break a line nor drive the terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
