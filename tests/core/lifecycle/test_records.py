import json
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from litecanary.errors import InputError
from litecanary.lifecycle.release_records import Record, Subject, seal, unseal
from litecanary.models.check_result import CheckResult, Verdict
from litecanary.store import connect, release_records


def record(**changes):
    fields = {
        "alias": "support",
        "baseline": Subject("support", "b" * 64),
        "candidate": Subject("support-v2", "c" * 64),
        "dataset": "d" * 64,
        "judge": None,
        "policy": {"margin": 0.03, "must_pass_score": 1.0},
        "author": "auteur-é",
        "created_at": 1_800_000_000.5,
        "checks": [CheckResult(name="overall", verdict=Verdict.BLOCK, estimate=-0.2, interval=(-0.3, -0.1))],
        "verdict": Verdict.BLOCK,
    }
    return Record(**fields | changes)


def as_javascript_reads(sealed):
    return json.loads(
        sealed, parse_float=lambda text: int(float(text)) if text.endswith(".0") else float(text)
    )


def test_the_hash_is_the_sha256_of_the_sorted_json():
    content = as_javascript_reads(seal(record()))
    canonical = json.dumps(content | {"hash": ""}, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert content["hash"] == sha256(canonical.encode()).hexdigest()


@given(st.data())
def test_any_edit_is_detected(data):
    content = parent = json.loads(seal(record()))
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (isinstance(parent[key], dict | list) and parent[key]):
            break
        parent = parent[key]
    values = st.sampled_from(["PASS", "x", 0, 0.5, False, None])
    parent[key] = data.draw(values.filter(lambda value: value != parent[key]))
    with pytest.raises(InputError):
        unseal(json.dumps(content).encode())


def test_an_added_key_is_an_edit():
    with pytest.raises(InputError, match="edited"):
        unseal(json.dumps(json.loads(seal(record())) | {"approved": True}).encode())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"verdict": Verdict.PASS}, "its checks give BLOCK"),
        ({"verdict": Verdict.PASS, "checks": []}, "no checks"),
        ({"author": " "}, "author"),
        ({"format": 2}, "format 2"),
    ],
)
def test_a_right_hash_does_not_excuse_a_wrong_record(changes, cause):
    with pytest.raises(InputError, match=cause):
        unseal(seal(record(**changes)))


def test_reformatting_is_not_an_edit(cli, tmp_path):
    path = tmp_path / "record.json"
    text = json.dumps(as_javascript_reads(seal(record())), indent=8, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert "intact" in cli("verify", path)
    path.write_text(text.replace("BLOCK", "PASS"))
    assert f"{path}: the record has been edited" in cli("verify", path, code=2)


def test_publishing_is_idempotent_and_fetching_is_by_candidate(store_url):
    store = connect()
    sealed = [seal(record(candidate=Subject("v", f"{n:064x}"))) for n in range(3)]
    assert [release_records.publish(store, one, "ci", 0) for one in [*sealed, sealed[0]]] == [
        True,
        True,
        True,
        False,
    ]
    assert len(release_records.published_records(store, "support")) == 3
    assert [one.record for one in release_records.published_records(store, "support", f"{1:064x}")] == [
        unseal(sealed[1])
    ]
    assert release_records.published_records(store, "another") == []


def test_results_from_another_tool_must_be_named(team):
    arguments = "gate", *team.results("PASS"), "--publish"
    assert "pass --alias and --candidate-version" in team.cli(*arguments, code=2)
    names = "--alias", "support", "--candidate-version", "suport-v2"
    assert "did you mean 'support-v2'" in team.cli(*arguments, *names, code=2)


def test_a_record_against_another_baseline_says_that_it_admits_nothing(team):
    path = team.folder / "record.json"
    team.publish("PASS", "--baseline-version", "support-v3", "--record", path)
    assert "already published, but it admits nothing" in team.cli("publish", path)


def test_a_record_never_overwrites_another_kind_of_file(team):
    baseline, candidate = team.results("PASS")
    before = candidate.read_text()
    names = "--alias", "support", "--candidate-version", "support-v2"
    assert "not a release record" in team.cli(
        "gate", baseline, candidate, "--record", candidate, *names, code=2
    )
    assert candidate.read_text() == before
