"""Approvals, as a raw XADD meets them."""

import json
import time

import pytest

from litecanary.errors import StoreError
from litecanary.lifecycle.release_records import Approval, Waiver
from litecanary.store import connect, keys, release_records
from tests.support.controller_harness import entry


def test_a_pass_may_start(team):
    record = team.publish("PASS")
    admission = team.admission()
    assert (admission.basis, admission.record[:12]) == ("passed", record)


def test_no_record_is_refused_only_where_the_gate_is_required(team):
    assert "support requires the gate" in team.refusal()
    team.configure(require_gate=False)
    assert team.admission().basis == "ungated"


def test_a_command_cannot_lift_the_requirement(team):
    assert "require_gate" in team.refusal(policy='{"require_gate": false}')


def test_inconclusive_waits_for_a_second_person(team):
    record = team.publish("INCONCLUSIVE")
    assert f"litecanary approve support {record}" in team.refusal(by="reviewer")
    assert "is the author" in team.approve("author", record, code=2)
    assert "published record" in team.approve("ci", record, code=2)
    team.refusal()
    team.approve("reviewer", record)
    admission = team.admission()
    assert (admission.basis, admission.note) == ("approved", "approved by reviewer: read the losses")


def test_naming_another_author_does_not_let_the_publisher_approve(team):
    names = "--alias", "support", "--candidate-version", "support-v2", "--author", "somebody"
    team.run("reviewer", "gate", *team.results("INCONCLUSIVE"), "--publish", *names, code=3)
    (published,) = release_records.published_records(team.harness.store, "support")
    assert "reviewer published" in team.approve("reviewer", published.hash, code=2)


@pytest.mark.parametrize("signer", ["author", "Author", "ci"])
def test_an_approval_written_straight_to_redis_is_checked_at_the_start(team, signer):
    published = release_records.find(team.harness.store, "support", team.publish("INCONCLUSIVE"))
    release_records.sign(
        team.harness.store, "support", Approval(record=published.hash, by=signer, reason="ok", at=0)
    )
    assert "INCONCLUSIVE" in team.refusal()


def test_an_approval_holds_for_its_own_record_only(team):
    team.approve("reviewer", team.publish("INCONCLUSIVE"))
    assert team.publish("INCONCLUSIVE") in team.refusal()


def test_more_evidence_settles_an_inconclusive_record(team):
    team.publish("INCONCLUSIVE")
    team.publish("PASS")
    assert team.admission().basis == "passed"


def test_a_block_starts_only_under_a_listed_approvers_waiver(team):
    record = team.publish("BLOCK")
    assert "BLOCK on overall" in team.refusal()
    assert "only `litecanary waive`" in team.approve("lead", record, code=2)
    assert "the approvers are lead, author" in team.waive("reviewer", record, code=2)
    assert "is the author" in team.waive("author", record, code=2)
    assert "not at BLOCK" in team.waive("lead", record, check="cost", code=2)
    team.refusal()
    team.waive("lead", record)
    admission = team.admission()
    assert admission.basis == "waived"
    assert "owner billing team: model retires" in admission.note


def test_every_blocking_check_must_be_waived(team):
    policy = team.folder / "policy.yaml"
    policy.write_text("floor: 0.9")
    record = team.publish("BLOCK", "--policy", policy)
    assert "still blocked by floor" in team.waive("lead", record)
    assert "BLOCK on floor," in team.refusal()
    team.waive("lead", record, check="floor")
    assert team.admission().basis == "waived"


def test_a_waiver_falls_with_its_approver(team):
    team.waive("lead", team.publish("BLOCK"))
    team.configure(approvers=["reviewer"])
    assert "has no waiver" in team.refusal()


def test_an_expired_waiver_admits_nothing(team):
    published = release_records.find(team.harness.store, "support", team.publish("BLOCK"))
    terms = {"checks": ["overall"], "owner": "billing team", "expires_at": time.time() - 5}
    release_records.sign(
        team.harness.store, "support", Waiver(record=published.hash, by="lead", reason="ok", at=0, **terms)
    )
    assert "its waiver expired" in team.refusal()


def test_a_block_stands_against_a_later_pass_an_emergency_and_an_optional_gate(team):
    blocked = team.publish("BLOCK")
    team.publish("PASS")
    team.configure(require_gate=False)
    assert blocked in team.refusal()
    assert blocked in team.refusal(emergency="yes", reason="outage")
    assert not team.harness.command("pin", version="support-v2", reason="outage").ok


@pytest.mark.parametrize("edited", ["support", "support-v2"])
def test_a_record_lapses_when_either_versions_content_changes(team, edited):
    team.publish("PASS")
    team.harness.worker.models[edited] = entry("another-model")
    assert "no release record" in team.refusal()


def test_a_record_is_for_one_candidate_and_the_current_baseline(team):
    team.publish("PASS")
    team.refusal("support-v3")
    assert team.harness.command("pin", version="support-v3", reason="outage").ok
    assert "against another baseline" in team.refusal()
    team.publish("PASS")
    assert team.admission().basis == "passed"


def test_a_record_edited_in_redis_is_refused_until_the_original_is_published(team):
    path = team.folder / "record.json"
    team.publish("BLOCK", "--record", path)
    team.configure(require_gate=False)
    redis, key = team.harness.store.redis, keys.records("support")
    ((name, payload),) = redis.hash(key).items()
    redis.call("HSET", key, name, payload.replace(b"BLOCK", b"PASS"))
    assert "has been edited" in team.refusal()
    assert "DAMAGED" in team.cli("records", "support")
    team.cli("publish", path)
    assert "BLOCK on overall" in team.refusal()


def test_the_acl_keeps_publishers_from_approving_and_from_removing_a_record(team):
    team.publish("BLOCK")
    redis, key = connect(team.urls["ci"]).redis, keys.records("support")
    (name,) = redis.hash(key)
    for command in (
        ("HDEL", key, name),
        ("HSET", key, name, "{}"),
        ("HSETNX", keys.approvals("support"), "approval:1", "{}"),
        ("HSETNX", keys.SETTINGS, "support", "{}"),
    ):
        with pytest.raises(StoreError, match="no permissions"):
            redis.call(*command)


def test_an_emergency_skips_the_wait_for_an_approval_and_owes_until_it_comes(team):
    record = team.publish("INCONCLUSIVE")
    admission = team.admission(emergency="yes", reason="outage")
    assert (admission.basis, admission.record[:12]) == ("emergency", record)
    assert "support-v2 owes an evaluation" in team.cli("owed")
    team.approve("reviewer", record)
    assert "no evaluation is owed" in team.cli("owed")


def test_an_old_record_against_another_baseline_does_not_pay_for_an_emergency(team):
    team.publish("BLOCK", "--baseline-version", "support-v3")
    team.admission(emergency="yes", reason="outage")
    assert "support-v2 owes an evaluation" in team.cli("owed")


def test_only_a_listed_approver_may_approve_an_incomplete_run(team):
    baseline, candidate = team.results("BLOCK")
    candidate.write_text("".join(line for line in candidate.read_text().splitlines(True) if ",0" not in line))
    names = "--alias", "support", "--candidate-version", "support-v2"
    team.run("ci", "gate", baseline, candidate, "--publish", *names, code=3)
    (published,) = release_records.published_records(team.harness.store, "support")
    assert "an incomplete run" in team.approve("reviewer", published.hash, code=2)
    release_records.sign(
        team.harness.store, "support", Approval(record=published.hash, by="reviewer", reason="ok", at=0)
    )
    assert "finish the run" in team.refusal()
    assert "the candidate lacks 80 examples" in team.approve("lead", published.hash)
    assert team.admission().basis == "approved"


def test_a_record_is_not_published_under_a_mistyped_alias(team):
    names = "--alias", "suport", "--candidate-version", "support-v2", "--baseline-version", "support"
    printed = team.run("ci", "gate", *team.results("BLOCK"), "--publish", *names, code=2)
    assert (
        "did you mean 'support'" in printed,
        release_records.published_records(team.harness.store, "suport"),
    ) == (True, [])


@pytest.mark.parametrize(("action", "fields"), [("start", {"emergency": "yes"}), ("pin", {})])
def test_an_emergency_owes_an_evaluation_until_one_is_published(team, action, fields):
    assert team.harness.command(action, candidate="support-v2", by="oncall", reason="outage", **fields).ok
    (pending,) = json.loads(team.cli("owed", "--json"))
    assert (pending["kind"], pending["version"], pending["owner"]) == (
        "owed_evaluation",
        "support-v2",
        "oncall",
    )
    team.publish("PASS", "--baseline-version", "support-v2")
    assert "support-v2 owes an evaluation" in team.cli("owed")
    team.publish("PASS", "--baseline-version", "support")
    assert "no evaluation is owed" in team.cli("owed")


def test_a_waivers_expiry_is_reported_and_reverts_nothing(team):
    def kinds(hours_on):
        store = team.harness.store
        return [
            one.kind
            for one in release_records.read_open_exceptions(
                store, store.states(), time.time() + hours_on * 3600
            )
        ]

    record = team.publish("BLOCK")
    team.waive("lead", record)
    assert "support-v2 has a waiver of overall" in team.cli("owed")
    assert (kinds(0), kinds(2)) == (["waiver"], [])  # one that was never used lapses quietly
    team.admission()
    team.harness.ahead += 7200
    team.harness.step()
    assert team.harness.route().candidate.name == "support-v2"
    assert kinds(2) == ["expired_waiver"]
    team.waive("lead", record, expires="3h")
    assert (kinds(2), kinds(4)) == (["waiver"], ["expired_waiver"])
    team.configure(approvers=[])
    assert kinds(4) == ["expired_waiver"]
    team.harness.ahead -= 7200
    team.harness.restart()
    assert team.harness.command("rollback").ok
    assert kinds(4) == []


@pytest.mark.parametrize("expires", ["soon", "0", "2020-01-01", "400d", "9999-12-31"])
def test_a_waiver_needs_a_real_expiry(team, expires):
    assert "--expires" in team.waive("lead", team.publish("BLOCK"), expires=expires, code=2)


def test_an_approver_can_read_a_record_before_signing(team):
    record = team.publish("INCONCLUSIVE")
    assert "--reason" in team.run("lead", "approve", "support", record, "--reason", " ", code=2)
    assert "not a record" in team.approve("lead", "********", code=2)
    assert "no published record" in team.approve("lead", "0" * 12, code=2)
    team.approve("lead", record)
    assert record in team.run("lead", "records", "support")
    shown = team.run("lead", "records", "support", record)
    assert all(part in shown for part in ("97.0% vs 100.0%", "published by ci", "approved by lead"))
    copy = team.folder / "copy.json"
    copy.write_text(team.cli("records", "support", record, "--json"))
    assert "intact" in team.cli("verify", copy)
