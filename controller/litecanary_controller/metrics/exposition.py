"""Writes a scrape in Prometheus's text format.

The client library's writer escapes every name and label again for each line, which takes most of a scrape's
time. Here a set of labels is written once, however many series share it.
"""

from collections.abc import Iterable
from functools import cache

from prometheus_client.core import Metric
from prometheus_client.utils import floatToGoString

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def exposition(families: Iterable[Metric]) -> bytes:
    """For counters, gauges and histograms whose names need no escaping."""
    pair, number = cache(_pair), cache(floatToGoString)

    @cache
    def labels(*items: tuple[str, str]) -> str:
        return "{" + ",".join(map(pair, sorted(items))) + "}" if items else ""

    parts = []
    for family in families:
        name = f"{family.name}_total" if family.type == "counter" else family.name
        lines = [f"# HELP {name} {_escaped(family.documentation)}\n# TYPE {name} {family.type}\n"]
        lines += [f"{one.name}{labels(*one.labels.items())} {number(one.value)}\n" for one in family.samples]
        parts.append("".join(lines).encode())
    return b"".join(parts)


def _pair(item: tuple[str, str]) -> str:
    name, value = item[0], _escaped(item[1]).replace('"', r"\"")
    return f'{name}="{value}"'


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n")
