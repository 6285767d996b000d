"""An entry's hash covers all but credentials, and the partial hashes of release 0.1.0 still hold."""

import pytest

from litecanary.models.phase import Phase
from tests.support.controller_harness import FakeWorker
from tests.support.model_lists import as_first_release, configured


def models(stop=7, **more):
    return {
        "support": configured("old", extra_body={"keywords": ["refund"]}),
        "support-v2": configured("new", stop_token_ids=[stop], **more),
    }


def upgrade(worker, to=None):
    worker.models = to or models()
    worker.report()


@pytest.fixture
def first_release(real_harness):
    real_harness.worker.models = {name: as_first_release(entry) for name, entry in models().items()}
    return real_harness


def test_the_partial_hash_is_the_one_that_release_0_1_0_computed():
    schema = {"schema": {"properties": {"author": {"type": "string"}, "title": {"type": "string"}}}}
    entry = configured(
        "a", api_base="https://u:p@host/v1?k=1", stop_token_ids=[7], response_format=schema, rpm=5
    )

    assert entry.hash == "95deae2abbd9890610d8ab72882689bd93227fed18f9ce250f61ba663795756b"
    assert entry.full_hash != entry.hash
    assert configured("a", temperature=0).full_hash == configured("a", temperature=0).hash


def test_editing_stop_token_ids_holds_the_rollout(real_harness):
    upgrade(real_harness.worker)
    real_harness.start()

    upgrade(real_harness.worker, models(stop=8))
    real_harness.step()

    assert real_harness.state().rollout.phase is Phase.HELD


@pytest.mark.parametrize("begun_before", [True, False])
def test_a_rollout_goes_on_while_workers_of_both_releases_run(first_release, begun_before):
    harness = first_release
    if begun_before:
        harness.start()
    upgrade(FakeWorker(harness.url, name="upgraded"))
    if not begun_before:
        harness.start()
    harness.step()
    upgrade(harness.worker)
    harness.step()

    assert harness.events() == ["started"]
    assert harness.command("promote", reason="fine").ok
    assert harness.command("pin", version="support", reason="undo").ok
    assert harness.events()[-1] == "rolled_back"


def test_records_from_before_the_upgrade_still_admit_and_still_block(first_release, team):
    team.publish("PASS")
    old_models = first_release.worker.models
    upgrade(first_release.worker)
    assert team.admission().basis == "passed"
    first_release.command("rollback")

    upgrade(first_release.worker, old_models)
    path = team.folder / "record.json"
    names = "--alias", "support", "--candidate-version", "support-v2"
    team.run("ci", "gate", *team.results("BLOCK"), "--record", path, *names, code=1)
    upgrade(first_release.worker)
    assert "admits nothing" not in team.cli("publish", path)
    assert "BLOCK on overall" in team.refusal()


@pytest.mark.parametrize("before", [{}, {"stop_token_ids": [7]}])
def test_a_new_record_lapses_when_such_a_setting_is_added_or_edited(team, before):
    worker = team.harness.worker
    upgrade(worker, {**models(), "support-v2": configured("new", **before)})
    team.publish("PASS")

    upgrade(worker, models(stop=8))

    assert "no release record" in team.refusal()


def test_a_record_resolves_a_bare_model_name_as_start_does(team):
    team.harness.apply(
        versions={"terse": {"model": "support", "prompt": {"mode": "append", "text": "Short."}}}
    )
    team.harness.command("pin", version="terse", reason="outage")

    team.publish("PASS")

    assert team.admission().basis == "passed"
    assert team.harness.route().candidate.version.prompt.text == "Short."


def test_an_evaluation_owed_from_before_the_upgrade_can_be_published_after_it(first_release, team):
    team.admission(emergency="yes", reason="outage")
    upgrade(first_release.worker)
    assert "support-v2 owes an evaluation" in team.cli("owed")

    team.publish("PASS")

    assert "no evaluation is owed" in team.cli("owed")
