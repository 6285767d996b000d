"""An alias's present health, from its outcomes to every place that shows it."""

import pytest

from litecanary.grading.completion import Completion
from litecanary.grading.expectations import Expectations
from litecanary.grading.traits import describe
from litecanary.reporting import diagnostics, status
from litecanary.reporting.health import present_health
from tests.support.readings import readings


@pytest.fixture
def pinned(real_harness):
    assert real_harness.command("pin", version="support-v2", reason="a test").ok
    return real_harness


def serve(harness, count, faults=0, model="gpt-2024-08", **fault):
    """The faults are spread evenly."""
    rows = harness.worker.outcomes(count, harness.route(), started=harness.now())
    for index, row in enumerate(rows):
        row.provider_model, row.model_source, row.flags = model, "source", {"malformed": False}
        for name, value in fault.items() if index * faults % count < faults else ():
            setattr(row, name, value)
    harness.worker.emit(outcomes=rows)
    for _ in range(5):
        harness.step()


def gauges(harness, name):
    return {labels.get("check"): value for labels, value in readings(harness.state(), name)}


def findings(harness):
    found = diagnostics.of_aliases(harness.store.fleet(), [harness.state()])
    return [(one.level, one.text) for one in found if one.topic == "health"]


@pytest.mark.parametrize("before", [0, 320], ids=["with no record", "with a record"])
def test_64_failures_in_103_calls_show_everywhere_and_so_does_the_recovery(pinned, before):
    serve(pinned, before)
    serve(pinned, 103, 64, failure="provider_error", status_code=500)
    pinned.restart()

    notice = next(pinned.store.history("support"))
    assert notice.headline() == "support: health changed" and "HTTP 500" in notice.reason
    (errors, *_) = status.summary(pinned.state(), [])["health"]["checks"]
    assert (errors["name"], errors["has_changed"]) == ("errors", True) and 0.45 < errors["share"] < 0.63
    assert "CHANGED" in present_health(pinned.state()).line(pinned.now())
    assert [level for level, _ in findings(pinned)] == ["fault"]
    assert gauges(pinned, "alias_health_changed") == {"errors": True, "malformed": False, "refusals": False}

    serve(pinned, 80)
    ((_, warning),) = findings(pinned)
    assert "calls were within it" in warning and "litecanary pin" not in warning

    serve(pinned, 120)
    assert pinned.events() == ["pinned", "health_changed", "health_restored"]
    assert (findings(pinned), gauges(pinned, "alias_health_share")["errors"]) == ([], 0)


def test_another_model_behind_the_entry_is_told_once_and_shown_for_a_day(pinned):
    serve(pinned, 10)
    serve(pinned, 10, model="gpt-2025-01")
    serve(pinned, 10, model="gpt-2025-01")

    ((level, text),) = findings(pinned)
    assert level == "warning" and "names gpt-2025-01 behind support-v2, where it named gpt-2024-08" in text
    assert gauges(pinned, "alias_model_changed") == {None: True}

    pinned.ahead += 86400
    pinned.step()
    assert (findings(pinned), pinned.events()) == ([], ["pinned", "model_changed"])


def test_another_version_starts_with_a_clean_present_and_its_own_model(pinned):
    serve(pinned, 320)
    serve(pinned, 200, 120, refused=True)
    assert pinned.command("pin", version="support-v3", reason="it refuses").ok
    assert (findings(pinned), present_health(pinned.state()).checks) == ([], [])

    serve(pinned, 200, model="claude")
    assert pinned.events() == ["pinned", "health_changed", "pinned"]


def test_a_candidates_calls_are_not_the_aliass_health_and_its_model_is_kept_with_the_rollout(real_harness):
    real_harness.start(stages=[50, 100], min_stage_time="1h", checks={"errors": "watch"})
    rows = real_harness.worker.outcomes(400, real_harness.route(), errors=0.6)
    for row in rows:
        row.provider_model = "new" if row.candidate else "old"
    real_harness.worker.emit(outcomes=rows)
    real_harness.step()

    assert present_health(real_harness.state()).checks[0].share == 0
    assert real_harness.state().rollout.provider_models == {"baseline": ["old"], "candidate": ["new"]}


def serve_label(harness, route, count, label):
    """A classifier's answers, described as a worker with this route describes them."""
    rows = harness.worker.outcomes(count, route, started=harness.now())
    for row in rows:
        row.traits, row.characters = describe(Expectations(), Completion(label), salt=route.rollout)
    harness.worker.emit(outcomes=rows)
    for _ in range(5):
        harness.step()


def test_answers_from_before_a_rollout_that_arrive_late_are_no_record_for_those_after_it(pinned):
    before = pinned.route()
    pinned.start("support-v3", stages=[1, 100], min_stage_time=3600)
    serve_label(pinned, before, 320, "billing")
    serve_label(pinned, pinned.route(), 320, "billing")
    assert pinned.events() == ["pinned", "started"]

    serve_label(pinned, pinned.route(), 320, "Billing.")
    assert "health_changed" in pinned.events()
