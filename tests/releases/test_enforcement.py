"""Approvals, as a raw XADD meets them."""

import json
import time

import pytest

from litecanary.errors import StoreError
from litecanary.records import Approval, Waiver
from litecanary.store import connect, keys, releases
from tests.rig import entry


def test_a_pass_may_start(office):
    record = office.publish("PASS")
    admission = office.admission()
    assert (admission.basis, admission.record[:12]) == ("passed", record)


def test_no_record_is_refused_only_where_the_gate_is_required(office):
    assert "support requires the gate" in office.refusal()
    office.configure(require_gate=False)
    assert office.admission().basis == "ungated"


def test_a_command_cannot_lift_the_requirement(office):
    assert "require_gate" in office.refusal(policy='{"require_gate": false}')


def test_inconclusive_waits_for_a_second_person(office):
    record = office.publish("INCONCLUSIVE")
    assert f"litecanary approve support {record}" in office.refusal(by="reviewer")
    assert "is the author" in office.approve("author", record, code=2)
    assert "published record" in office.approve("ci", record, code=2)
    office.refusal()
    office.approve("reviewer", record)
    admission = office.admission()
    assert (admission.basis, admission.note) == ("approved", "approved by reviewer: read the losses")


def test_naming_another_author_does_not_let_the_publisher_approve(office):
    names = "--alias", "support", "--candidate-version", "support-v2", "--author", "somebody"
    office.run("reviewer", "gate", *office.results("INCONCLUSIVE"), "--publish", *names, code=3)
    (dossier,) = releases.dossiers(office.rig.store, "support")
    assert "reviewer published" in office.approve("reviewer", dossier.hash, code=2)


@pytest.mark.parametrize("signer", ["author", "Author", "ci"])
def test_an_approval_written_straight_to_redis_is_checked_at_the_start(office, signer):
    dossier = releases.find(office.rig.store, "support", office.publish("INCONCLUSIVE"))
    releases.sign(office.rig.store, "support", Approval(record=dossier.hash, by=signer, reason="ok", at=0))
    assert "INCONCLUSIVE" in office.refusal()


def test_an_approval_holds_for_its_own_record_only(office):
    office.approve("reviewer", office.publish("INCONCLUSIVE"))
    assert office.publish("INCONCLUSIVE") in office.refusal()


def test_more_evidence_settles_an_inconclusive_record(office):
    office.publish("INCONCLUSIVE")
    office.publish("PASS")
    assert office.admission().basis == "passed"


def test_a_block_starts_only_under_a_listed_approvers_waiver(office):
    record = office.publish("BLOCK")
    assert "BLOCK on overall" in office.refusal()
    assert "only `litecanary waive`" in office.approve("lead", record, code=2)
    assert "the approvers are lead, author" in office.waive("reviewer", record, code=2)
    assert "is the author" in office.waive("author", record, code=2)
    assert "not at BLOCK" in office.waive("lead", record, check="cost", code=2)
    office.refusal()
    office.waive("lead", record)
    admission = office.admission()
    assert admission.basis == "waived"
    assert "owner billing team: model retires" in admission.note


def test_every_blocking_check_must_be_waived(office):
    policy = office.folder / "policy.yaml"
    policy.write_text("floor: 0.9")
    record = office.publish("BLOCK", "--policy", policy)
    assert "still blocked by floor" in office.waive("lead", record)
    assert "BLOCK on floor," in office.refusal()
    office.waive("lead", record, check="floor")
    assert office.admission().basis == "waived"


def test_a_waiver_falls_with_its_approver(office):
    office.waive("lead", office.publish("BLOCK"))
    office.configure(approvers=["reviewer"])
    assert "has no waiver" in office.refusal()


def test_an_expired_waiver_admits_nothing(office):
    dossier = releases.find(office.rig.store, "support", office.publish("BLOCK"))
    terms = {"checks": ["overall"], "owner": "billing team", "expires_at": time.time() - 5}
    releases.sign(
        office.rig.store, "support", Waiver(record=dossier.hash, by="lead", reason="ok", at=0, **terms)
    )
    assert "its waiver expired" in office.refusal()


def test_a_block_stands_against_a_later_pass_an_emergency_and_an_optional_gate(office):
    blocked = office.publish("BLOCK")
    office.publish("PASS")
    office.configure(require_gate=False)
    assert blocked in office.refusal()
    assert blocked in office.refusal(emergency="yes", reason="outage")
    assert not office.rig.command("pin", version="support-v2", reason="outage").ok


@pytest.mark.parametrize("edited", ["support", "support-v2"])
def test_a_record_lapses_when_either_versions_content_changes(office, edited):
    office.publish("PASS")
    office.rig.worker.models[edited] = entry("another-model")
    assert "no release record" in office.refusal()


def test_a_record_is_for_one_candidate_and_the_current_baseline(office):
    office.publish("PASS")
    office.refusal("support-v3")
    assert office.rig.command("pin", version="support-v3", reason="outage").ok
    assert "against another baseline" in office.refusal()
    office.publish("PASS")
    assert office.admission().basis == "passed"


def test_a_record_edited_in_redis_is_refused_until_the_original_is_published(office):
    path = office.folder / "record.json"
    office.publish("BLOCK", "--record", path)
    office.configure(require_gate=False)
    redis, key = office.rig.store.redis, keys.records("support")
    ((name, payload),) = redis.hash(key).items()
    redis.call("HSET", key, name, payload.replace(b"BLOCK", b"PASS"))
    assert "has been edited" in office.refusal()
    assert "DAMAGED" in office.cli("records", "support")
    office.cli("publish", path)
    assert "BLOCK on overall" in office.refusal()


def test_the_acl_keeps_publishers_from_approving_and_from_removing_a_record(office):
    office.publish("BLOCK")
    redis, key = connect(office.urls["ci"]).redis, keys.records("support")
    (name,) = redis.hash(key)
    for command in (
        ("HDEL", key, name),
        ("HSET", key, name, "{}"),
        ("HSETNX", keys.approvals("support"), "approval:1", "{}"),
        ("HSETNX", keys.SETTINGS, "support", "{}"),
    ):
        with pytest.raises(StoreError, match="no permissions"):
            redis.call(*command)


def test_an_emergency_skips_the_wait_for_an_approval_and_owes_until_it_comes(office):
    record = office.publish("INCONCLUSIVE")
    admission = office.admission(emergency="yes", reason="outage")
    assert (admission.basis, admission.record[:12]) == ("emergency", record)
    assert "support-v2 owes an evaluation" in office.cli("owed")
    office.approve("reviewer", record)
    assert "no evaluation is owed" in office.cli("owed")


def test_an_old_record_against_another_baseline_does_not_pay_for_an_emergency(office):
    office.publish("BLOCK", "--baseline-version", "support-v3")
    office.admission(emergency="yes", reason="outage")
    assert "support-v2 owes an evaluation" in office.cli("owed")


def test_only_a_listed_approver_may_approve_a_run_that_is_not_whole(office):
    baseline, candidate = office.results("BLOCK")
    candidate.write_text("".join(line for line in candidate.read_text().splitlines(True) if ",0" not in line))
    names = "--alias", "support", "--candidate-version", "support-v2"
    office.run("ci", "gate", baseline, candidate, "--publish", *names, code=3)
    (dossier,) = releases.dossiers(office.rig.store, "support")
    assert "not whole" in office.approve("reviewer", dossier.hash, code=2)
    releases.sign(
        office.rig.store, "support", Approval(record=dossier.hash, by="reviewer", reason="ok", at=0)
    )
    assert "finish the run" in office.refusal()
    assert "the candidate lacks 80 examples" in office.approve("lead", dossier.hash)
    assert office.admission().basis == "approved"


def test_a_record_is_not_published_under_a_mistyped_alias(office):
    names = "--alias", "suport", "--candidate-version", "support-v2", "--baseline-version", "support"
    printed = office.run("ci", "gate", *office.results("BLOCK"), "--publish", *names, code=2)
    assert ("did you mean 'support'" in printed, releases.dossiers(office.rig.store, "suport")) == (True, [])


@pytest.mark.parametrize(("action", "fields"), [("start", {"emergency": "yes"}), ("pin", {})])
def test_an_emergency_owes_an_evaluation_until_one_is_published(office, action, fields):
    assert office.rig.command(action, candidate="support-v2", by="oncall", reason="outage", **fields).ok
    (debt,) = json.loads(office.cli("owed", "--json"))
    assert (debt["kind"], debt["version"], debt["owner"]) == ("owed_evaluation", "support-v2", "oncall")
    office.publish("PASS", "--baseline-version", "support-v2")
    assert "support-v2 owes an evaluation" in office.cli("owed")
    office.publish("PASS", "--baseline-version", "support")
    assert "no evaluation is owed" in office.cli("owed")


def test_a_waivers_expiry_is_reported_and_reverts_nothing(office):
    def kinds(hours_on):
        store = office.rig.store
        return [
            one.kind
            for one in releases.open_obligations(store, store.states(), time.time() + hours_on * 3600)
        ]

    record = office.publish("BLOCK")
    office.waive("lead", record)
    assert "support-v2 has a waiver of overall" in office.cli("owed")
    assert (kinds(0), kinds(2)) == (["waiver"], [])  # one that was never used lapses quietly
    office.admission()
    office.rig.ahead += 7200
    office.rig.step()
    assert office.rig.route().candidate.name == "support-v2"
    assert kinds(2) == ["expired_waiver"]
    office.waive("lead", record, expires="3h")
    assert (kinds(2), kinds(4)) == (["waiver"], ["expired_waiver"])
    office.configure(approvers=[])
    assert kinds(4) == ["expired_waiver"]
    office.rig.ahead -= 7200
    office.rig.restart()
    assert office.rig.command("rollback").ok
    assert kinds(4) == []


@pytest.mark.parametrize("expires", ["soon", "0", "2020-01-01", "400d", "9999-12-31"])
def test_a_waiver_needs_a_real_expiry(office, expires):
    assert "--expires" in office.waive("lead", office.publish("BLOCK"), expires=expires, code=2)


def test_an_approver_can_read_a_record_before_signing(office):
    record = office.publish("INCONCLUSIVE")
    assert "--reason" in office.run("lead", "approve", "support", record, "--reason", " ", code=2)
    assert "not a record" in office.approve("lead", "********", code=2)
    assert "no published record" in office.approve("lead", "0" * 12, code=2)
    office.approve("lead", record)
    assert record in office.run("lead", "records", "support")
    shown = office.run("lead", "records", "support", record)
    assert all(part in shown for part in ("97.0% vs 100.0%", "published by ci", "approved by lead"))
    copy = office.folder / "copy.json"
    copy.write_text(office.cli("records", "support", record, "--json"))
    assert "intact" in office.cli("verify", copy)
