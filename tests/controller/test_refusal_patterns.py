"""Patterns that need backtracking: none gets in, and one that 0.1.0 stored stops nothing."""

import pytest

from litecanary.config.policy import RefusalsConfig
from litecanary.errors import InputError
from litecanary.services.doctor import examine
from litecanary.services.status import overview

CHECKS = {"refusals": {"patterns": ["^(?!gern)leider"]}}


def test_start_and_apply_name_the_pattern(harness):
    reply = harness.command(
        "start", candidate="support-v2", policy='{"checks": {"refusals": {"patterns": ["a(?!b)"]}}}'
    )
    assert not reply.ok
    assert "checks.refusals.patterns: 'a(?!b)' cannot be matched in linear time" in reply.message
    with pytest.raises(InputError, match="linear time: look-around"):
        harness.apply(aliases={"support": {"policy": {"checks": CHECKS}}})


def test_a_rollout_that_has_one_goes_on_and_status_and_doctor_name_it(harness, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(RefusalsConfig, "check_linear", lambda self: None)
        harness.start(checks=CHECKS)
    harness.restart()
    harness.serve(20)

    assert harness.route().weight > 0
    assert any("'^(?!gern)leider'" in found.text for found in examine(harness.store))
    assert any("'^(?!gern)leider'" in note for note in overview(harness.store)[0].notes)
    assert harness.command("rollback").ok
