"""Moving every alias off a model: a rollout for each, started, shown and rolled back as a group."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from litecanary.errors import InputError, NotFound, StoreError
from litecanary.lifecycle.retirement import RetiringModel
from litecanary.models.access import Permission
from litecanary.models.actor import Actor
from litecanary.models.alias import AliasState
from litecanary.models.command import Action, Reply, check_name
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.reporting.redis_faults import unreadable_state
from litecanary.reporting.stages import rollout_condition
from litecanary.services import rollouts
from litecanary.services.rollouts import StartRequest
from litecanary.services.use_cases import use_case
from litecanary.services.visibility import require_visible
from litecanary.store import Store

UNKNOWN = "unknown"  # what an alias serves, if its state cannot be read
SEPARATE = "moved separately"


class MigrationRequest(Struct, frozen=True):
    old: str  # a model_name, or a provider's name for a model
    new: str  # a model_name
    dry_run: bool = False
    accept_cost: float = 0.0  # the rise that is accepted, where 0.3 is 30%
    accept_latency: float = 0.0
    accept_access: list[str] = []
    expect: list[str] = []
    skip: list[str] = []  # aliases to leave as they are
    reason: str = ""


class MigratingAlias(Struct, kw_only=True):
    alias: str
    serving: str
    retires: str | None = None  # the old model, where the alias or some of its callers are still on it
    rollout: str = ""  # the id of the group's, if that is the alias's latest
    condition: str = "not started"
    detail: str = ""
    excluded_on: list[str] = []  # the versions of the old model that excluded callers stay on
    failed: bool = False  # what was asked could not be done for this alias
    can_start: bool = False
    can_roll_back: bool = False


@use_case(Permission.READ, filters=True)
def migration_status(store: Store, actor: Actor, old: str, new: str) -> list[MigratingAlias]:
    """Every alias that serves a model, or has had a rollout from it to the new one."""
    fleet = store.fleet(last_known=True)
    model = RetiringModel(check_name("the old model", old), fleet)
    unknown = NotFound(f"no alias serves {old!r}: name a model_name, or the `model` in its litellm_params")
    if fleet.any_entry(old):
        try:
            require_visible(store, actor, old)
        except NotFound:
            raise unknown from None
    states, unreadable = store.read_states()
    known = {state.alias: state for state in states}
    names = {name for catalog in fleet.catalogs for name in catalog.models} | known.keys()
    found = []
    for alias in filter(actor.sees, sorted(names - {new} - unreadable.keys())):
        state = known.get(alias) or AliasState.new(alias)
        if row := _row(state, model, new):
            on_old = (
                arm.version.model for arm in (state.serving, *(one.baseline for one in state.exclusions))
            )
            entries = (fleet.any_entry(name) for name in on_old if model.is_behind(name))
            row.retires = min((entry.retires for entry in entries if entry and entry.retires), default=None)
            found.append(row)
    if all(row.condition == SEPARATE for row in found):
        raise unknown
    return found + [
        MigratingAlias(alias=alias, serving=UNKNOWN, detail=unreadable_state(alias, cause), failed=True)
        for alias, cause in unreadable.items()
    ]


@use_case(Permission.RELEASE, filters=True)
def migrate(store: Store, actor: Actor, request: MigrationRequest) -> list[MigratingAlias]:
    """Start a rollout of the new model on every alias that serves the old one."""
    old, new = request.old, check_name("the new model", request.new)
    require_visible(store, actor, new)
    if store.version(new):
        raise InputError(
            f"{new} is a registered version, with a prompt and parameters of its own: name its model"
        )
    fleet = store.fleet()
    fleet.entry(new)
    if RetiringModel(old, fleet).is_behind(new):
        raise InputError(f"{new} serves {old} too, so no alias would leave it")
    if not all(0 <= rise <= 1000 for rise in (request.accept_cost, request.accept_latency)):
        raise InputError("an accepted rise should be from 0% to 100,000%")
    found = migration_status(store, actor, old, new)
    if unknown := set(request.skip) - {row.alias for row in found}:
        raise NotFound(f"cannot skip {min(unknown)!r}: it does not serve {old}. Nothing was started")
    for row in found:
        if row.alias in request.skip:
            row.condition, row.failed = "skipped", False
        elif row.can_start:
            done = "would start" if request.dry_run else "started"
            _attempt(row, done, "cannot start", lambda alias: _start(store, actor, request, alias))
            row.can_start = row.failed or request.dry_run
            row.can_roll_back = not row.can_start
    return found


@use_case(Permission.RELEASE, filters=True)
def migration_rollback(
    store: Store, actor: Actor, old: str, new: str, reason: str = ""
) -> list[MigratingAlias]:
    """Undo each rollout of a migration, live or promoted. One that anyone else started is left alone."""
    found = migration_status(store, actor, old, new)
    if not any(row.rollout for row in found):
        raise NotFound(
            f"no alias's latest rollout is a migration from {old} to {new}, and nothing changed: "
            "see `litecanary status`"
        )
    for row in found:
        row.failed = row.serving == UNKNOWN
        if row.can_roll_back:
            _attempt(
                row,
                "rolled back",
                "cannot roll back",
                lambda alias: rollouts.steer(store, actor, Action.ROLLBACK, alias, reason),
            )
            if not row.failed and (state := store.state(row.alias)):
                row.serving, row.can_roll_back = state.serving.name, False
    return found


def _row(state: AliasState, old: RetiringModel, new: str) -> MigratingAlias | None:
    rollout, model = state.rollout, state.serving.version.model
    row = MigratingAlias(alias=state.alias, serving=state.serving.name)
    is_on_old = old.is_behind(model)
    held = sorted(
        {one.baseline.name for one in state.exclusions if old.is_behind(one.baseline.version.model)}
    )
    if rollout and _is_of_group(rollout, old, new):
        row.rollout, row.condition, row.detail = rollout.id, rollout_condition(rollout), rollout.reason
        row.condition += f" at {rollout.weight * 100:g}%" if rollout.phase.live else ""
        row.can_roll_back = rollout.phase is not Phase.ROLLED_BACK
    elif model == new and not is_on_old:
        row.condition = SEPARATE
        row.detail = f"it serves {new}, and its latest rollout is not one of this group"
    elif not is_on_old:
        if not held:
            return None
        row.condition = "not needed"
    if is_on_old and not row.can_roll_back:
        if obstacle := old.obstacle(model):
            row.condition, row.detail, row.failed = "cannot start", obstacle, True
        row.can_start = not obstacle
    row.excluded_on = held
    return row


def _is_of_group(rollout: Rollout, old: RetiringModel, new: str) -> bool:
    """The old model may go by another of its names today, or have left the config."""
    is_from_old = rollout.migration == old.name or old.is_behind(rollout.baseline.version.model)
    return bool(rollout.migration) and is_from_old and rollout.candidate.version.model == new


def _attempt(row: MigratingAlias, done: str, not_done: str, send: Callable[[str], Reply]) -> None:
    try:
        reply = send(row.alias)
    except (InputError, StoreError) as error:
        row.condition, row.detail, row.failed = not_done, str(error), True
    else:
        row.condition, row.detail, row.rollout = done, reply.message, reply.rollout


def _start(store: Store, actor: Actor, request: MigrationRequest, alias: str) -> Reply:
    start = StartRequest(
        alias,
        request.new,
        _raised_limits(store.alias_settings(alias).policy, request),
        reason=request.reason or f"migrating from {request.old}",
        expect=request.expect,
        accept_access=request.accept_access,
        migration=request.old,
        dry_run=request.dry_run,
    )
    return rollouts.start(store, actor, start)


def _raised_limits(own: dict[str, Any], request: MigrationRequest) -> dict[str, Any]:
    """No limit is lowered, and no check is switched on."""
    from litecanary.config.policy import CostConfig, LatencyConfig, Policy  # a rollback needs no pydantic

    checks = {}
    for name, check in Policy.parse(own).checks:
        if isinstance(check, CostConfig | LatencyConfig):
            rise = request.accept_cost if isinstance(check, CostConfig) else request.accept_latency
            if rise > check.max_increase:
                checks[name] = {"mode": check.mode, "max_increase": rise}
    return {"checks": checks} if checks else {}
