"""Which version a request gets, and whether it is evidence."""

from dataclasses import dataclass
from hashlib import blake2b
from random import Random

from litecanary.models.version import Version
from litecanary_gateway.protocols.apply_version import fits
from litecanary_gateway.protocols.request import Request
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.routing.route_table import Routing

UNITS = 2**63

chance = Random()  # our own, in case something in the proxy seeds the global one in every worker


@dataclass(slots=True)
class Assignment:
    version: Version
    is_candidate: bool = False
    is_evidence: bool = False
    unit: int = 0
    failover: Version | None = None  # answers if `version` fails before its first content
    shadow: Version | None = None  # may be sent a copy


def assign(
    request: Request, routing: Routing, models: Models, *, has_heartbeat: bool, owner: str = ""
) -> Assignment:
    """`owner` is the model that gave the response which this request follows on from."""
    route = routing.route
    own = Version.plain(route.alias)
    baseline = route.baseline.version if route.baseline.version.model in models.hashes else own
    if not (route.candidate and has_heartbeat and _is_on_trial(request, routing, models)):
        # A stored conversation from before a promotion may be known only to the alias's own entry.
        is_stranded = owner == route.alias and route.alias not in (baseline.model, route.reverted)
        return Assignment(baseline, failover=own if is_stranded and request.is_repeatable else None)

    candidate, follows_on = route.candidate.version, bool(request.data.get("previous_response_id"))
    if route.shadow or not route.weight:
        is_copied = route.shadow and request.is_repeatable and not follows_on
        return Assignment(baseline, shadow=candidate if is_copied else None)

    unit = _unit(request, routing)
    if follows_on and candidate.model != baseline.model:
        is_candidate = owner == candidate.model
    elif unit:
        # A session keeps its place in line, so a higher weight moves sessions only toward the candidate.
        is_candidate = unit < route.weight * UNITS
    else:
        is_candidate = route.weight == 1 if follows_on else chance.random() < route.weight
    if not is_candidate:
        return Assignment(baseline, False, not follows_on, unit)
    return Assignment(candidate, True, not follows_on, unit, baseline if request.is_repeatable else None)


def _is_on_trial(request: Request, routing: Routing, models: Models) -> bool:
    """Asked before the draw, so that both arms leave out the same requests."""
    route = routing.route
    return bool(
        route.candidate
        and models.is_intact(route.baseline)
        and models.is_intact(route.candidate)
        and not request.is_tied
        and fits(request, route.candidate.version)
    )


def _unit(request: Request, routing: Routing) -> int:
    sticky = routing.policy.sticky
    if sticky == "none":
        return 0
    name = f"user {request.user}" if sticky == "user" and request.user else request.session()
    if name is None:
        return 0
    salted = f"{routing.route.rollout}\0{name}".encode(errors="replace")
    return int.from_bytes(blake2b(salted, digest_size=8).digest()) % UNITS or 1
