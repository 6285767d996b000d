"""Writes a scrape in Prometheus's text format.

With hundreds of aliases a scrape has 100,000 lines. The client library would keep several objects for each,
and escape its labels again. Here a reading becomes text at once, and readings share their written labels.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import starmap

from prometheus_client.utils import floatToGoString

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Reading = tuple[str, str, float | None]  # a series' name, its written `labels`, and a value if there is one


def labels(**values: str) -> str:
    """Written out. Several of these may be joined with commas."""
    return ",".join(starmap(_pair, values.items()))


def exposition(kind: str, meanings: Mapping[str, str], readings: Iterable[Reading]) -> bytes:
    """Families of one kind, "gauge", "counter" or "histogram". The readings may come in any order."""
    families = {
        name: bytearray(f"# HELP litecanary_{name} {meaning}\n# TYPE litecanary_{name} {kind}\n".encode())
        for name, meaning in meanings.items()
    }
    suffixes = ("_bucket", "_count", "_sum") if kind == "histogram" else ("",)
    texts = {name + suffix: text for name, text in families.items() for suffix in suffixes}
    for name, written, value in readings:
        if value is not None:
            number, text = _number(value), texts[name]
            line = (
                f"litecanary_{name}{{{written}}} {number}\n" if written else f"litecanary_{name} {number}\n"
            )
            text += line.encode()
    return b"".join(families.values())


@lru_cache(maxsize=256)
def _number(value: float) -> str:
    """Under a million, Go writes a number as Python does."""
    value += 0.0  # to the cache True is 1.0 and -0.0 is 0.0, so they must be written alike
    return repr(value) if abs(value) < 1e6 else floatToGoString(value)  # type: ignore[no-untyped-call]


def _pair(name: str, value: str) -> str:
    value = value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
    return f'{name}="{value}"'
