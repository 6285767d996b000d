"""A rollout that its bill holds, from the rows to what people are told."""

from msgspec.structs import replace

from litecanary.reporting.next_steps import next_steps
from tests.controller.test_answers import metrics
from tests.support.controller_harness import ControllerHarness

CACHED, UNCACHED = {"billed_cost": 0.0002, "cached_tokens": 95}, {"billed_cost": 0.001}


def serve(harness):
    for _ in range(200):
        rows = harness.worker.outcomes(200, harness.route(), started=harness.now())
        harness.worker.emit(outcomes=[replace(row, **UNCACHED if row.candidate else CACHED) for row in rows])
        harness.step()
        if (rollout := harness.state().rollout).phase != "running":
            break
    return rollout


def test_a_lost_cache_holds_the_rollout_until_a_person_accepts_the_bill(redis_url):
    harness = ControllerHarness(redis_url)
    harness.start()

    rollout = serve(harness)

    assert (rollout.phase, harness.route().weight) == ("held", 0.05)
    assert "the bill is higher: billed_cost $0.001 vs $0.0002, +400%" in rollout.reason
    assert next_steps("support", rollout)[0].command == "litecanary accept support"
    samples = dict(line.rsplit(" ", 1) for line in metrics(harness).splitlines() if line[0] != "#")
    baseline, requests = '{alias="support",version="support"}', rollout.requests["baseline"]
    assert float(samples[f"litecanary_cached_tokens_total{baseline}"]) == 95 * requests
    assert round(float(samples[f"litecanary_billed_dollars_total{baseline}"]) / 0.0002) == requests
    assert samples['litecanary_check_verdict{alias="support",check="billed_cost"}'] == "-1.0"

    harness.restart()
    assert "billed_cost may be over its limit" in harness.command("accept").message
    assert serve(harness).phase == "promoted"
