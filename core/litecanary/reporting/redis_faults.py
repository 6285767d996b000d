"""What is wrong with Redis or with what it holds, in the words that every command uses."""

from collections.abc import Mapping
from shlex import quote
from typing import Any

FULL_SHARE = 0.9  # of maxmemory
DISK_FAULT = (
    "it cannot write to its disk, and refuses every write until it can. Gateways keep their routes, and a "
    "candidate loses its traffic after 30 s. Free or repair the disk; where only snapshots fail, "
    "`CONFIG SET stop-writes-on-bgsave-error no` lets writes through meanwhile"
)


def lease_problem(info: Mapping[str, Any] | None) -> str | None:
    """Why a controller that runs could not lead, if Redis gives a cause."""
    if info and disk_has_failed(info):
        return f"no controller can lead. Redis: {DISK_FAULT}"
    policy = info.get("maxmemory_policy", "") if info else ""
    if info and policy.startswith("volatile") and info.get("evicted_keys") and used_share(info) >= FULL_SHARE:
        return (
            f"no controller can lead: Redis is full, and under {policy} it evicts the lease. "
            "The baselines take all traffic. Raise maxmemory or delete others' keys, "
            "and set `maxmemory-policy noeviction`"
        )
    return None


def no_leader(info: Mapping[str, Any] | None) -> str:
    return (
        lease_problem(info)
        or "no controller is running: start one with `litecanary controller` or `litecanary up`"
    )


def unreadable_state(alias: str, cause: str) -> str:
    return (
        f"the state of {alias} cannot be read ({cause}), so its baseline takes all traffic. "
        "If a later release wrote it, upgrade; "
        f"otherwise `litecanary rollback {quote(alias)}` has a controller replace it"
    )


def disk_has_failed(info: Mapping[str, Any]) -> bool:
    return "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status"))


def used_share(info: Mapping[str, Any]) -> float:
    return float(info.get("used_memory", 0) / info["maxmemory"]) if info.get("maxmemory") else 0.0
