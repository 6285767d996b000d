"""What a person is told about failing calls: the candidate's, and the baseline's."""

import pytest
from msgspec.structs import replace

from litecanary.models.events import PairRow
from litecanary.reporting.forecast import forecast
from litecanary.reporting.status import explanation
from litecanary.services.status import overview
from litecanary_controller.webhooks import payloads
from tests.support.readings import readings

RETIRED = {"failure": "rejected", "status_code": 404}
BAD_REQUEST = {"failure": "rejected", "status_code": 400}


def serve(harness, n, baseline=None, candidate=None, ticks=5):
    rows = harness.worker.outcomes(n, harness.route(), started=harness.now())
    harness.worker.emit(
        outcomes=[replace(row, **(candidate if row.candidate else baseline) or {}) for row in rows]
    )
    for _ in range(ticks):
        harness.step()


def notes(harness):
    return "\n".join(overview(harness.store, "support")[0].notes)


def test_a_rollback_for_errors_names_their_class_and_status(real_harness):
    real_harness.start(min_stage_time="1h")

    serve(real_harness, 2000, candidate={"failure": "rate_limit", "status_code": 429})

    step = next(real_harness.store.history("support"))
    assert step.event == "rolled_back"
    assert step.reason.endswith("Its latest failures: rate_limit, HTTP 429.")
    assert real_harness.state().rollout.reason == step.reason


def test_so_does_a_failing_candidate_before_there_is_proof(real_harness):
    real_harness.start(min_stage_time="1h")
    rows = real_harness.worker.outcomes(400, real_harness.route(), started=real_harness.now())
    failed = [replace(row, **RETIRED) for row in rows if row.candidate][:2]

    real_harness.worker.emit(outcomes=[row for row in rows if not row.candidate][:40] + failed)
    for _ in range(5):
        real_harness.step()

    rollout = real_harness.state().rollout
    assert rollout.phase == "running"
    assert explanation(rollout).endswith("Its latest failures: rejected, HTTP 404.")


def test_so_does_a_rollback_in_shadow(real_harness):
    real_harness.start(shadow={})
    both = (False, True), (False, False), (None, None), (1.0, 0.1), (None, None)
    pair = PairRow("support", real_harness.route().rollout, real_harness.now(), *both, **RETIRED)

    real_harness.worker.emit(pairs=[pair] * 200)
    real_harness.step()

    assert real_harness.state().rollout.reason.endswith("Its latest failures: rejected, HTTP 404.")


def test_a_rollback_by_hand_blames_no_failures(real_harness):
    real_harness.start(min_stage_time="1h")
    serve(real_harness, 40, candidate=RETIRED, ticks=1)

    real_harness.command("rollback")

    assert "latest failures" not in real_harness.state().rollout.reason


def test_a_new_rollout_is_not_said_to_be_heading_for_failure(real_harness):
    real_harness.start(min_stage_time="1h")
    rows = real_harness.worker.outcomes(20, real_harness.route(), started=real_harness.now())

    real_harness.worker.emit(outcomes=[row for row in rows if not row.candidate])
    for _ in range(5):
        real_harness.step()

    words = forecast(real_harness.state().rollout, real_harness.now()).words
    assert words == "no estimate: the candidate has had too few requests so far"


def test_a_last_stage_that_waits_is_not_said_to_be_heading_for_failure(real_harness):
    real_harness.start()
    requests = {"baseline": 900, "candidate": 100}
    waiting = replace(real_harness.state().rollout, weight=1.0, requests=requests, time_left=None)

    assert forecast(waiting, real_harness.now()).words == "no estimate: it waits for more requests at 100%"


def test_a_check_that_is_heading_for_a_block_is_named_and_no_promotion_is_forecast(real_harness):
    real_harness.start(stages=[50, 100], min_stage_time="1h")
    rows = real_harness.worker.outcomes(140, real_harness.route(), started=real_harness.now())
    refused = {id(row) for row in [row for row in rows if row.candidate][::12]}

    real_harness.worker.emit(outcomes=[replace(row, refused=id(row) in refused) for row in rows])
    for _ in range(5):
        real_harness.step()

    rollout = real_harness.state().rollout
    assert rollout.reason.startswith("Waiting for evidence to go to 100%: refusals")
    assert forecast(rollout, rollout.last_request_at).words.endswith(
        "the check on refusals is beyond its limit so far"
    )


@pytest.mark.parametrize("failure", [RETIRED, BAD_REQUEST, {"failure": "timeout"}])
def test_a_dead_baseline_is_reported_with_the_command_that_moves_traffic(real_harness, failure):
    real_harness.start(min_stage_time="1h")

    serve(real_harness, 200, baseline=failure)

    step = next(real_harness.store.history("support"))
    assert step.headline() == "support: baseline down"
    assert readings(real_harness.state(), "alias_baseline_down") == [({"alias": "support"}, 1)]
    for text in (notes(real_harness), payloads.slack(step)["text"], real_harness.command("pause").message):
        assert "the baseline support is down: 20 of its last 20 calls failed" in text
        assert failure["failure"] in text
        assert "to support-v2: `litecanary promote support --reason 'the baseline is down'`" in text
    assert real_harness.events().count("baseline_down") == 1

    assert "is down" not in real_harness.command("promote", reason="outage").message
    assert "is down" not in notes(real_harness)


def test_with_no_rollout_the_advice_is_to_pin_and_the_recovery_is_announced(real_harness):
    real_harness.apply(aliases={"support": {}})
    real_harness.step()

    serve(real_harness, 30, baseline=RETIRED)
    assert "(rejected, HTTP 404). To move all traffic to another version: `litecanary pin" in notes(
        real_harness
    )

    serve(real_harness, 30)
    assert "is down" not in notes(real_harness)
    assert real_harness.events() == ["configured", "baseline_down", "baseline_recovered"]


def test_a_candidate_that_fails_too_is_not_recommended(real_harness):
    real_harness.start(min_stage_time="1h")
    outage = {"failure": "provider_error", "status_code": 503}

    serve(real_harness, 400, baseline=outage, candidate=outage)

    assert "support-v2 is failing too" in notes(real_harness) and "promote" not in notes(real_harness)


def test_bad_requests_and_a_short_outage_are_not_announced(real_harness):
    real_harness.start(min_stage_time="1h")

    serve(real_harness, 200, baseline=BAD_REQUEST, candidate=BAD_REQUEST)
    assert "is down" not in notes(real_harness)
    serve(real_harness, 100, baseline=RETIRED, ticks=1)
    serve(real_harness, 100)

    assert real_harness.events() == ["started"]
