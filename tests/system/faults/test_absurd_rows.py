"""Rows that are well formed and make no sense. One that crashed a controller would crash its standby too."""

import random

import pytest

from litecanary.common.serialization import encode
from litecanary.models.events import Batch, CallRow, FeedbackRow, OutcomeRow, PairRow

AMOUNTS = (0.0, 5e-324, 1e-9, 1.0, 1e12)
SHARES = (0.0, 5e-324, 0.05, 0.5, 1 - 1e-16, 1.0)
NAMES = ("", "support", "support-v2", "quality", "judge", '\0"\n{é}', "x" * 5000)
POLICIES = {
    "default": {},
    "shadow": {"shadow": {}, "judge": {"model": "support-v3", "rubric": "Is it right?"}},
}


def absurd_batch(luck, route, now):
    pick, flip = luck.choice, lambda: luck.random() < 0.5

    def head():
        return {"alias": "support", "rollout": route.rollout, "started": pick((*AMOUNTS, now, now, now))}

    def arm():
        return {"version": pick(NAMES), "weight": pick((*SHARES, route.weight)), "candidate": flip()}

    def tail():
        return {"unit": pick((0, 1, 2**63 - 1)), "slice": pick(NAMES), "request_id": str(luck.random())}

    def two(values):
        return pick(values), pick(values)

    outcome = OutcomeRow(
        **head() | arm() | tail(),
        revision=pick((-1, route.revision, 2**63 - 1, 2**70)),
        failure=pick(("", "", "timeout")),
        latency=pick(AMOUNTS),
        first_content=pick((None, *AMOUNTS)),
        output_tokens=pick((0, 10**12)),
        cost=pick((None, *AMOUNTS)),
        refused=flip(),
    )
    pair = PairRow(
        **head(),
        failed=(flip(), flip()),
        refused=(flip(), flip()),
        score=two((None, *SHARES)),
        latency=two(AMOUNTS),
        cost=two((None, *AMOUNTS)),
    )
    return Batch(
        worker=str(luck.random()),
        number=pick((-1, 1, 1, 1, 2, 2**63 - 1, 2**70)),
        sent_at=pick((*AMOUNTS, now)),
        outcomes=[outcome] * pick((1, 50)),
        feedback=[FeedbackRow(**head() | arm() | tail(), name=pick(NAMES), score=pick(SHARES))],
        pairs=[pair],
        calls=[CallRow("support", route.rollout, "judge", "done", pick(AMOUNTS))],
    )


@pytest.mark.parametrize("policy", POLICIES)
def test_absurd_rows_never_stop_the_controller_or_spoil_its_checkpoint(real_harness, policy):
    luck = random.Random(1)
    for turn in range(60):
        if not (real_harness.state() and real_harness.state().live):
            real_harness.start(**POLICIES[policy])
        real_harness.worker.store.append(encode(absurd_batch(luck, real_harness.route(), real_harness.now())))
        real_harness.serve(20)
        if turn % 5 == 0:
            real_harness.restart()

    assert real_harness.command("rollback").ok
    real_harness.start(stages=[50, 100])
    assert real_harness.serve_until(lambda rollout: not rollout.phase.live).phase == "promoted"
