"""What the page and `status` say just after a start, a promotion or its rollback."""

import pytest

from litecanary.services.status import overview
from litecanary.store import keys
from litecanary_cli.output.status import status_text
from tests.support import rollout_states as states
from tests.support.page import page_of


@pytest.fixture
def harness(real_harness):
    return real_harness


def shown(harness):
    return page_of(harness, alias="support").texts("main")[0], status_text(overview(harness.store, "support"))


def promote_and_label_badly(harness):
    states.start(harness, stages=[50, 100], min_stage_time="1h")
    rows = harness.serve(600)
    assert harness.command("promote", reason="urgent").ok
    harness.worker.emit(feedback=[harness.worker.label(row, float(not row.candidate)) for row in rows])
    harness.step()


def test_before_the_first_request_no_required_check_is_called_optional(harness):
    states.start(harness)

    assert "not waited for" not in page_of(harness, alias="support").texts("*[@data-check='refusals']")[0]
    (row,) = (line for line in shown(harness)[1].splitlines() if line.strip().startswith("refusals"))
    assert row.endswith("(not reported)")


def test_a_rollback_that_is_about_to_happen_says_why_and_advises_no_release(harness):
    promote_and_label_badly(harness)

    for text in shown(harness):
        assert "support-v2 will be rolled back as soon as support has answered" in text
        assert "after its promotion: quality" in text
        assert "no calls yet" not in text and "litecanary release" not in text
    assert "will be rolled back" in page_of(harness, alias="support").texts("p[@class='alarm typed']")[0]


def test_an_undone_promotion_begins_with_the_rollback(harness):
    promote_and_label_badly(harness)
    harness.ahead += 6
    harness.step()

    assert page_of(harness, alias="support").texts("div[@class='reason']")[0].startswith("Rolled back")


def test_a_pin_that_is_still_served_has_not_ended(harness):
    assert harness.command("pin", version="support-v2", reason="tested").ok

    assert page_of(harness, alias="support").texts("dt")[-1] == "Pinned"


def test_a_warning_advises_no_rollback_to_a_version_that_is_failing(harness):
    states.start(harness, min_stage_time="1h")
    assert harness.command("promote", reason="urgent").ok
    for _ in range(6):
        rows = harness.worker.outcomes(64, harness.route(), started=harness.now())
        for row in rows[::2]:
            row.failure, row.flags = "provider_error", {"shared_failure": True}
        harness.worker.emit(outcomes=rows)
        harness.step()

    for text in shown(harness):
        assert "support-v2 is outside its usual range of errors" in text
        assert "litecanary rollback" not in text


def test_with_no_controller_the_list_does_not_say_that_nobody_is_needed(harness):
    states.start(harness)
    assert page_of(harness).texts("p[@id='count']") == ["No alias needs a person."]

    harness.store.redis.call("DEL", keys.LEADER)
    assert page_of(harness).texts("p[@id='count']") == []


def test_an_option_in_a_command_is_kept_on_one_line(harness):
    states.capped(harness)

    assert page_of(harness, alias="support").texts("code/span[@class='option']") == ["--policy", "--reason"]
