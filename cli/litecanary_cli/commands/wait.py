"""Following a rollout to its end, for pipelines."""

import time

from litecanary.client import BaseClient
from litecanary.errors import StoreError
from litecanary.models.phase import Phase
from litecanary.reporting.history import transition_lines
from litecanary.reporting.next_steps import advice
from litecanary.services import rollouts
from litecanary_cli.output.terminal import say, warn

POLL_SECONDS = 0.5
OUTAGE_SECONDS = 300


def follow_to_end(client: BaseClient, alias: str, rollout_id: str) -> Phase:
    """Prints each step, until the rollout is promoted, rolled back or held."""
    shown, reached_at = 0, time.monotonic()
    while True:
        try:
            steps, reached_at = client.call(rollouts.steps, alias, rollout_id), time.monotonic()
        except StoreError as error:
            if time.monotonic() - reached_at > OUTAGE_SECONDS:
                raise
            warn(f"{error}; still waiting")
            time.sleep(5)
            continue
        for step in steps[shown:]:
            say("\n".join([*transition_lines(step), *advice(step)]))
            if step.rollout and step.rollout.phase not in (Phase.RUNNING, Phase.PAUSED):
                return step.rollout.phase
        shown = len(steps)
        time.sleep(POLL_SECONDS)
