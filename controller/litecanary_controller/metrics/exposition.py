"""Writes a scrape in Prometheus's text format.

With hundreds of aliases a scrape has 100,000 lines. The client library would keep several objects for each,
and escape its labels again. Here a reading becomes text at once, and readings share their written labels.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from prometheus_client.utils import floatToGoString

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Reading = tuple[str, str, float | None]  # a series' name, its written `labels`, and a value if there is one

_number = lru_cache(maxsize=256)(floatToGoString)  # to a cache -0.0 is 0.0, so it is given only the latter


def labels(**values: str) -> str:
    """Written out. Several of these may be joined with commas."""
    return ",".join(map(_pair, values.items()))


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
            series = f"{name}{{{written}}}" if written else name
            texts[name] += f"litecanary_{series} {_number(value + 0.0)}\n".encode()
    return b"".join(families.values())


def _pair(item: tuple[str, str]) -> str:
    name, value = item[0], item[1].replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
    return f'{name}="{value}"'
