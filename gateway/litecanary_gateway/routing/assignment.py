"""Which version a request gets, and whether it is evidence."""

from collections.abc import Mapping
from random import Random

from msgspec import Struct

from litecanary.models.conversation import Origin
from litecanary.models.left_out import LeftOut
from litecanary.models.route import Route
from litecanary.models.version import Version
from litecanary_gateway.protocols.apply_version import fits
from litecanary_gateway.protocols.history import refers_to_stored_turns
from litecanary_gateway.protocols.request import Request
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.routing.conversations import UNITS, Conversation, hash_of
from litecanary_gateway.routing.heavy_sessions import HeavySessions

chance = Random()  # our own, in case something in the proxy seeds the global one in every worker


class Assignment(Struct):
    version: Version
    is_candidate: bool = False
    is_evidence: bool = False
    unit: int = 0  # the session, as outcomes report it
    failover: Version | None = None  # answers if `version` fails before its first content
    shadow: Version | None = None  # may be sent a copy
    left_out: str = ""
    place: int = 0  # in the draw, which the conversation's next turn keeps
    weight: float = 0.0  # at which it was drawn


def versions(route: Route, models: Models) -> list[Version]:
    """All that may serve the alias on this worker: the candidate, then the baselines from new to old."""
    return ([route.candidate.version] if route.candidate else []) + _baselines(route, models)


def _baselines(route: Route, models: Models) -> list[Version]:
    own = Version.plain(route.alias)
    if route.baseline.version.model not in models.hashes:
        return [own]
    if route.baseline.version == own and not route.previous:
        return [route.baseline.version]
    found = [route.baseline.version, *(arm.version for arm in route.previous if models.is_intact(arm))]
    return found if own in found else [*found, own]


def assign(
    request: Request,
    route: Route,
    models: Models,
    conversation: Conversation,
    *,
    has_heartbeat: bool,
    barred: Mapping[str, LeftOut],
    sessions: HeavySessions,
) -> Assignment:
    """`barred` names the versions that this caller may not have, with the reason.

    A caller that is barred from either arm is left out of the trial. One that is barred from the baseline
    stays on the newest earlier version that it may have.
    """
    candidate = route.candidate.version if route.candidate else None
    baselines = _baselines(route, models)
    allowed = [version for version in baselines if version.name not in barred] if barred else baselines
    allowed = allowed or [Version.plain(route.alias)]
    reason = barred.get(baselines[0].name, "")
    if candidate:
        reason = reason or barred.get(candidate.name) or _obstacle(request, route, models, has_heartbeat)

    origin = conversation.origin
    is_tied = conversation.is_bound or bool(origin and (origin.must_stay or not request.is_repeatable))
    on_trial = candidate if route.weight and not (route.shadow or reason) else None
    # What was rolled back, or pinned over, keeps no conversation.
    older = allowed[1:] and [version for version in allowed[1:] if version.model != route.reverted]
    home = _home(origin, [allowed[0], on_trial, *older]) if origin else None

    if is_tied and home and home in older and home is not on_trial and not route.pinned:
        assignment = Assignment(home, failover=allowed[0], left_out=reason or LeftOut.OPEN_CONVERSATION)
    elif candidate and origin and not on_trial and _must_stay(request, route, models, origin, barred):
        assignment = Assignment(
            candidate, True, failover=allowed[0], left_out=reason, place=origin.unit, weight=origin.weight
        )
    elif on_trial:
        assignment = _draw(request, route, conversation, sessions, is_tied, home is on_trial)
    else:
        assignment = Assignment(allowed[0], left_out=reason)
        if candidate and route.shadow and not reason:
            if is_tied:
                assignment.left_out = LeftOut.OPEN_CONVERSATION
            elif request.is_repeatable:
                assignment.shadow = candidate
        elif not candidate and older and (is_tied or (home and not route.pinned)):
            # The new baseline may reject a history from before its promotion.
            earlier = home if origin else older[0]
            assignment.failover = earlier if earlier != allowed[0] else None
    return assignment


def _must_stay(
    request: Request, route: Route, models: Models, origin: Origin, barred: Mapping[str, LeftOut]
) -> bool:
    """Whether its turns are stored with the candidate's model, so that the baseline could only refuse it."""
    assert route.candidate
    is_there = origin.model == route.candidate.version.model != route.baseline.version.model
    is_open = route.weight and route.candidate.name not in barred and models.is_intact(route.candidate)
    return bool(is_there and is_open and refers_to_stored_turns(request.data))


def _home(origin: Origin, serving: list[Version | None]) -> Version | None:
    """The version that gave a conversation's last answer, or else one with the same model."""
    versions = [version for version in serving if version]
    same = (version for version in versions if version.name == origin.version)
    return next(same, None) or next((version for version in versions if version.model == origin.model), None)


def _obstacle(request: Request, route: Route, models: Models, has_heartbeat: bool) -> str:
    """Asked before the draw, so that both arms leave out the same requests."""
    assert route.candidate
    if not has_heartbeat:
        return LeftOut.NO_CONTROLLER
    if not (models.is_intact(route.baseline) and models.is_intact(route.candidate)):
        return LeftOut.ENTRY_CHANGED
    if request.data.get("background") or request.data.get("mock_response"):
        return LeftOut.PROVIDER_STATE
    return "" if fits(request, route.candidate.version) else LeftOut.NO_MATCH


def _draw(
    request: Request,
    route: Route,
    conversation: Conversation,
    sessions: HeavySessions,
    is_tied: bool,
    began_on_candidate: bool,
) -> Assignment:
    assert route.candidate
    origin = (
        conversation.origin if conversation.origin and conversation.origin.rollout == route.rollout else None
    )
    unit = _named_unit(request, route)
    is_sticky = route.policy.sticky != "none" or is_tied
    if is_sticky and not unit:
        # By its name, the next turn finds the same place on a worker that has not yet heard of this one.
        name = conversation.name or (conversation.may_go_on and conversation.opening)
        unit = (origin and origin.unit) or (name and hash_of(route.rollout, name))
    place = unit or chance.getrandbits(UNITS.bit_length() - 1) or 1
    unit = place if unit or (is_sticky and conversation.may_go_on) else 0

    # A conversation waits for each answer, so its length is no reason to move it.
    is_heavy = sessions.is_heavy(route, 0 if conversation.origin else unit)
    left_out, weight = "", route.weight
    if is_tied:
        is_candidate, weight = began_on_candidate, origin.weight if origin else 0.0
        if not _is_fair_sample(is_candidate, place / UNITS, weight, route.weight):
            left_out = LeftOut.OPEN_CONVERSATION
    elif is_heavy:
        is_candidate, left_out, weight = False, LeftOut.HEAVY_SESSION, 0.0
    else:
        # A session keeps its place in line, so a higher weight moves sessions only toward the candidate.
        is_candidate = place < weight * UNITS
    baseline = route.baseline.version
    version, failover = (route.candidate.version, baseline) if is_candidate else (baseline, None)
    return Assignment(version, is_candidate, not left_out, unit, failover, None, left_out, place, weight)


def _named_unit(request: Request, route: Route) -> int:
    """For a session that its caller names."""
    sticky = route.policy.sticky
    if sticky == "user" and request.user:
        return hash_of(route.rollout, f"user {request.user}")
    if sticky != "none" and request.session_id:
        return hash_of(route.rollout, f"session {request.session_id}")
    return 0


def _is_fair_sample(is_candidate: bool, place: float, drawn_at: float, weight: float) -> bool:
    """Whether a conversation that cannot move is evidence.

    Of those drawn at another weight, one arm has too many. It counts just enough of them that the
    candidate's share is today's weight, so that both arms have the same mix of early and late turns.
    """
    counted = drawn_at / weight if drawn_at <= weight else (1 - drawn_at) / (1 - weight)
    return place < counted * weight if is_candidate else place >= 1 - counted * (1 - weight)
