"""Durations and times as people write and read them."""

import re
import time

from litecanary.errors import InputError

HOUR = 3600.0
DAY = 24 * HOUR
_SECONDS = {"d": DAY, "h": HOUR, "m": 60.0, "s": 1.0, "ms": 0.001}


def parse_duration(text: str) -> float:
    """Seconds, from `90`, `5m`, `24h` or `7d`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)?", text.strip().lower())
    if not match:
        raise InputError(f"{text!r} is not a duration: write seconds, or a number and a unit as in 5m or 24h")
    return float(match[1]) * _SECONDS[match[2] or "s"]


def format_duration(seconds: float) -> str:
    for unit, up_to in (("s", 120), ("m", 120), ("h", 100)):
        if seconds / _SECONDS[unit] < up_to:
            return f"{seconds / _SECONDS[unit]:.0f}{unit}"
    return f"{seconds / _SECONDS['d']:.0f}d"


def format_time(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%SZ", time.gmtime(at))
