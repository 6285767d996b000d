"""The findings of `litecanary doctor` on Redis, the controller, the workers and their models."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from litecanary.common.wording import listed
from litecanary.errors import InputError
from litecanary.lifecycle import health_review
from litecanary.lifecycle.exclusions import holds_back
from litecanary.lifecycle.health import outage_warning
from litecanary.lifecycle.retirement import retirements
from litecanary.lifecycle.rollback_window import blocked_warning
from litecanary.models.alias import AliasState
from litecanary.models.answers import BEHAVIOUR
from litecanary.models.fleet import Fleet
from litecanary.models.version import TEXT_MODES, ModelEntry, Version
from litecanary.reporting.redis_faults import FULL_SHARE, disk_has_failed, no_leader, used_share

OLDEST_REDIS = (7, 0)
NEWEST_LITELLM = "1.115.1"  # that `make test-litellm` runs on
CLOCK_SECONDS = 2.0
SWITCH_SECONDS = 5.0  # a worker may take this long to report a new route
RETIREMENT_NOTICE = timedelta(days=30)


Level = Literal["ok", "warning", "fault"]

_MOVING = re.compile(r"(?<![a-z])latest(?![a-z])", re.IGNORECASE)


class Diagnostic(Struct, frozen=True):
    level: Level
    topic: str
    text: str


class Server(NamedTuple):
    """What Redis says of itself. None stands for an answer that it refused."""

    info: Mapping[str, Any] | None
    snapshots: str | None  # the `save` setting
    clock_ahead: float | None  # of ours, in seconds
    eviction_risk: str | None


def of_redis(server: Server) -> Iterator[Diagnostic]:
    info = server.info
    if info is None:
        yield Diagnostic("ok", "redis", "answers")
        text = "INFO is refused, so check yourself that data is persisted and maxmemory-policy is noeviction"
        yield Diagnostic("warning", "persistence", text)
    else:
        yield _version(info)
        yield _persistence(info, server.snapshots)
        yield _memory(info, server.eviction_risk)
    if server.clock_ahead is not None and abs(server.clock_ahead) > CLOCK_SECONDS:
        text = f"Redis's clock and this machine's differ by {abs(server.clock_ahead):.0f} s: synchronise them"
        yield Diagnostic("warning", "clock", text)


def of_controller(leader: str | None, caught_up: bool, info: Mapping[str, Any] | None) -> Diagnostic:
    if leader is None:
        return Diagnostic("fault", "controller", no_leader(info))
    if not caught_up:
        return Diagnostic(
            "fault", "controller", f"{leader} leads but is behind, so candidates get no traffic"
        )
    return Diagnostic("ok", "controller", f"{leader} leads")


def of_workers(fleet: Fleet, states: Sequence[AliasState], now: float) -> Iterator[Diagnostic]:
    workers = fleet.workers
    if not workers:
        yield Diagnostic("fault", "workers", "none is reporting: is the plugin attached, with this Redis?")
        return
    yield Diagnostic("ok", "workers", f"{len(workers)} reporting")
    settled = [state for state in states if state.revision / 1000 < now - SWITCH_SECONDS]
    if stale := [state.alias for state in settled if fleet.behind(state.alias, state.revision)]:
        yield Diagnostic("fault", "workers", f"some serve an older route of {listed(stale)}")
    if lost := {route.alias for worker in workers for route in worker.ahead}:
        yield Diagnostic(
            "fault", "workers", f"Redis has lost what {listed(lost)} serves; a controller will restore it"
        )
    if len(fleet.catalogs) > 1:
        yield Diagnostic("warning", "workers", _different_configs(fleet))
    if skewed := [worker.id for worker in workers if abs(worker.clock_offset or 0) > CLOCK_SECONDS]:
        text = f"the clock of {listed(skewed)} differs from Redis's, which slows rollouts: synchronise them"
        yield Diagnostic("warning", "clock", text)
    if untested := {one.litellm for one in workers if _numbers(one.litellm) > _numbers(NEWEST_LITELLM)}:
        text = f"{listed(untested)} is newer than {NEWEST_LITELLM}, the newest that litecanary is tested on"
        yield Diagnostic("warning", "litellm", text)
    if dropped := sum(worker.dropped for worker in workers):
        yield Diagnostic("warning", "workers", f"{dropped:,} outcomes were dropped since they booted")
    if unrouted := sum(worker.unrouted for worker in workers):
        yield Diagnostic("warning", "workers", f"{unrouted:,} requests were served before they had routes")


def of_aliases(fleet: Fleet, states: Sequence[AliasState]) -> Iterator[Diagnostic]:
    for state in states:
        if state.ownership != "released" and None in fleet.entries(model := state.baseline.version.model):
            yield Diagnostic(
                "fault", "aliases", f"{state.alias} serves {model}, which a worker does not have"
            )
        yield from _skipped_patterns(state)
        yield from _of_health(state)
    if held := [state.alias for state in states if holds_back(state)]:
        text = f"excluded callers of {listed(held)} stay on an earlier version: keep its LiteLLM entry"
        yield Diagnostic("ok", "aliases", text)
    if differing := [one.alias for one in states if one.differs_from_config and not holds_back(one)]:
        text = f"Redis and the LiteLLM config disagree on {listed(differing)}: see `litecanary release`"
        yield Diagnostic("warning", "aliases", text)


def skipped_pattern_notes(state: AliasState) -> list[str]:
    """For `status`, which loads the engine only for a pattern with look-around or a backreference."""
    patterns = state.gateway_policy().checks.refusals.patterns
    is_suspect = any(re.search(r"\(\?(<?[=!]|P=)|\\[1-9]", pattern) for pattern in patterns)
    return [found.text for found in _skipped_patterns(state)] if is_suspect else []


def _of_health(state: AliasState) -> Iterator[Diagnostic]:
    """Other answers, or another model, may be harmless. More faults are not."""
    if state.ownership == "released":
        return
    for text in filter(None, (blocked_warning(state), outage_warning(state))):
        yield Diagnostic("fault", "health", f"{state.alias}: {text}")
    for check, text in health_review.warnings(state).items():
        level: Level = "warning" if check in (BEHAVIOUR, health_review.MODEL) else "fault"
        yield Diagnostic(level, "health", f"{state.alias}: {text}")


def _skipped_patterns(state: AliasState) -> Iterator[Diagnostic]:
    """Only a policy that 0.1.0 stored can have one."""
    for pattern in state.gateway_policy().checks.refusals.patterns:
        from litecanary.common.patterns import matcher  # loads pydantic's core, which is slow

        try:
            matcher(pattern, ignore_case=True)
        except InputError as error:
            text = f"{state.alias} skips a refusal pattern: {error}; rewrite it and run `litecanary apply`"
            yield Diagnostic("fault", "aliases", text)


def of_models(fleet: Fleet, states: Sequence[AliasState], now: float) -> list[Diagnostic]:
    entries = [(name, entry) for catalog in fleet.catalogs for name, entry in catalog.models.items()]
    found = list(_retiring(fleet, states, datetime.fromtimestamp(now, UTC)))
    if unpriced := {name for name, entry in entries if _lacks_price(entry)}:
        text = f"none for {listed(unpriced)}: set input_cost_per_token and output_cost_per_token"
        found.append(Diagnostic("warning", "prices", text))
    behind = [(name, str(one.get("model", ""))) for name, entry in entries for one in entry.deployments]
    if moving := {f"{name} ({model})" for name, model in behind if _MOVING.search(model)}:
        text = f"{listed(moving)} can change with no rollout: name a dated snapshot"
        found.append(Diagnostic("warning", "models", text))
    if entries and not found:
        return [Diagnostic("ok", "models", "all are priced, none is a -latest name, and none retires soon")]
    return found


def _different_configs(fleet: Fleet) -> str:
    models = {name for catalog in fleet.catalogs for name in catalog.models}
    differing = [name for name in models if _is_disputed(fleet, name)]
    subject = listed(differing) or "only limits, prices or the release of litecanary"
    groups = " against ".join(f"[{listed(one.id for one in group.workers)}]" for group in fleet.by_config())
    return f"their configs differ on {subject}: {groups}"


def _is_disputed(fleet: Fleet, model: str) -> bool:
    entry = fleet.any_entry(model)
    return entry is not None and fleet.has_changed(entry.resolve(Version.plain(model)))


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def _version(info: Mapping[str, Any]) -> Diagnostic:
    version = str(info.get("redis_version", ""))
    numbers = _numbers(version)
    if numbers and numbers < OLDEST_REDIS:
        return Diagnostic("fault", "redis", f"version {version} is too old: litecanary needs 7.0 or later")
    if info.get("role") == "slave":
        return Diagnostic("fault", "redis", "this server is a replica: name its primary")
    return Diagnostic("ok", "redis", f"version {info.get('valkey_version') or version or 'unknown'}")


def _persistence(info: Mapping[str, Any], snapshots: str | None) -> Diagnostic:
    if disk_has_failed(info):
        return Diagnostic(
            "fault", "persistence", "Redis's last write to disk failed: free or repair the disk"
        )
    if info.get("aof_enabled"):
        return Diagnostic("ok", "persistence", "the append-only file is on")
    if snapshots == "" and not info.get("connected_slaves"):
        return Diagnostic("fault", "persistence", "none, so a restart loses everything: set `appendonly yes`")
    return Diagnostic("warning", "persistence", "no append-only file, so a restart may lose the latest steps")


def _memory(info: Mapping[str, Any], eviction_risk: str | None) -> Diagnostic:
    if eviction_risk:
        return Diagnostic("fault", "memory", eviction_risk)
    share = used_share(info)
    if share >= FULL_SHARE:
        text = f"{share:.0%} of maxmemory is used, and a full Redis takes no outcomes: raise it"
        return Diagnostic("fault" if share >= 1 else "warning", "memory", text)
    return Diagnostic("ok", "memory", "no state can be evicted")


def _retiring(fleet: Fleet, states: Sequence[AliasState], today: datetime) -> Iterator[Diagnostic]:
    in_use = {state.baseline.version.model for state in states}
    in_use |= {state.live.candidate.version.model for state in states if state.live}
    for name, day in sorted(retirements(fleet).items()):
        if day <= today:
            yield Diagnostic(
                "fault" if name in in_use else "warning", "models", f"{name} retired on {day:%F}"
            )
        elif day - today < RETIREMENT_NOTICE:
            yield Diagnostic("warning", "models", f"{name} retires on {day:%F}: roll out its successor")


def _lacks_price(entry: ModelEntry) -> bool:
    return entry.mode in TEXT_MODES and None in (entry.input_price, entry.output_price)
