"""From an answer back to its version, and the requests that went badly."""

from msgspec import Struct

from litecanary.common.durations import format_time
from litecanary.models.access import Permission
from litecanary.models.actor import Actor
from litecanary.models.request_id import RequestClaims
from litecanary.models.request_id import read as read_claims
from litecanary.models.version import ResolvedVersion, Version
from litecanary.services.status import known_state
from litecanary.services.use_cases import use_case
from litecanary.store.failed_requests import BadRequest, read_failures
from litecanary.store.gateway import GatewayStore
from litecanary.store.store import Store


class Trace(Struct, frozen=True, kw_only=True):
    alias: str
    time: str
    version: str
    model: str
    version_hash: str | None
    prompt_hash: str | None
    rollout: str | None
    role: str
    weight: float
    slice: str | None


@use_case(Permission.RELEASE, filters=True)
def trace(store: Store, actor: Actor, request_id: str) -> Trace:
    """Which version, prompt and rollout produced an answer."""
    claims = read_claims(request_id.strip(), GatewayStore(store.redis).required_secret())
    actor.require(claims.alias)
    arm = _arm_of(store, claims)
    return Trace(
        alias=claims.alias,
        time=format_time(claims.started),
        version=claims.version,
        model=arm.version.model,
        version_hash=arm.hash if arm.entry else None,
        prompt_hash=arm.prompt_hash,
        rollout=claims.rollout or None,
        role="candidate" if claims.candidate else "baseline",
        weight=claims.weight,
        slice=claims.slice or None,
    )


@use_case(Permission.READ)
def failures(store: Store, alias: str, version: str | None = None) -> list[BadRequest]:
    """The failed, refused, malformed, changed and badly rated requests, newest first."""
    known_state(store, alias)
    return [bad for bad in read_failures(store, alias) if version in (None, bad.version)]


def _arm_of(store: Store, claims: RequestClaims) -> ResolvedVersion:
    """The version as it was when the request came. A registered one never changes, but its entry may."""
    for step in store.history(claims.alias):
        rollout = step.rollout
        if rollout and rollout.id == claims.rollout:
            return rollout.candidate if claims.version == rollout.candidate.name else rollout.baseline
        if not claims.rollout and step.at <= claims.started and step.baseline.name == claims.version:
            return step.baseline
    return ResolvedVersion(store.version(claims.version) or Version.plain(claims.version))
