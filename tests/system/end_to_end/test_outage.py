"""An outage at the stage at 100%, through the real proxy, controller, Redis, CLI and SDK."""

from contextlib import suppress

import httpx
import openai
import pytest

from litecanary.store import connect
from tests.support.sdk_clients import ask
from tests.support.servers import eventually

ALIAS, CANDIDATE = "interrupted", "interrupted-v2"


@pytest.mark.slow
def test_an_outage_that_breaks_the_streams_of_both_versions_does_not_roll_back(system):
    wide = {"margin": 0.5}
    checks = {"errors": wide, "refusals": wide, "malformed": wide, "behaviour": "off", "latency": "off"}
    policy = {"stages": [40, 100], "min_stage_time": 5, "min_stage_requests": 20, "sticky": "none"}
    system.start(ALIAS, CANDIDATE, {**policy, "checks": {**checks, "cost": "off"}})
    store = connect(system.redis_url)

    def stream_until(condition):
        def stream():
            with suppress(openai.APIError, httpx.HTTPError):
                ask(system, model=ALIAS, stream=True)
            rollout = store.state(ALIAS).rollout
            return condition(rollout) or not rollout.phase.live

        eventually(stream, 90)

    stream_until(lambda rollout: rollout.weight == 1)
    system.provider.script({name: {"answer": "<drops>"} for name in (ALIAS, CANDIDATE)})
    stream_until(lambda rollout: "The baseline has failed too" in rollout.reason)
    assert "Stepped back from 100%" in system.litecanary("status", ALIAS)

    system.provider.script({name: {"answer": f"This is {name}."} for name in (ALIAS, CANDIDATE)})
    stream_until(lambda rollout: rollout.phase == "promoted")

    events = [
        step.event for step in store.history(ALIAS) if not step.event.startswith(("baseline", "health"))
    ]
    assert events[::-1] == ["started", "advanced", "stepped_back", "advanced", "promoted"]
