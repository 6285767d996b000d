"""Rollback, pause and pin. The controller runs these, and so does a client when no controller answers."""

from litecanary.lifecycle import actions
from litecanary.lifecycle.actions import Effect
from litecanary.models.alias import AliasState
from litecanary.models.command import Action, Command
from litecanary.models.fleet import Fleet
from litecanary.models.version import ResolvedVersion
from litecanary.services.candidates import admission_of, resolve
from litecanary.store.store import Store


def override(store: Store, state: AliasState, command: Command) -> Effect:
    """Changes `state` in place. The caller saves it."""
    if command.action is Action.PAUSE:
        return actions.pause(state, command)
    if command.action is Action.PIN:
        return _pin(store, state, command)
    # Stopping a live canary waits for no further read.
    return actions.rollback(state, command, Fleet() if state.live else store.fleet(last_known=True))


def _pin(store: Store, state: AliasState, command: Command) -> Effect:
    fleet = store.fleet(last_known=True)
    if not state.revision:
        fleet.entry(state.alias)  # refuses a mistyped alias
    arm = resolve(store, state, command.version, fleet)
    # The baseline's entry may be what broke, so its absence must not stop a pin.
    entry = next(filter(None, fleet.entries(state.baseline.version.model)), None)
    baseline = ResolvedVersion(state.baseline.version, entry.hash if entry else state.baseline.entry)
    return actions.pin(state, command, baseline, arm, admission_of(store, command, baseline, arm))
