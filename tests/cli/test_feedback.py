"""Scores in bulk: from files, over Redis and over HTTP."""

import json
import subprocess
import time

import pytest

from litecanary.config.policy import FEEDBACK_WINDOW
from litecanary.errors import InputError, TooLarge
from litecanary.models.request_id import RequestClaims, mint
from litecanary.models.scores import Score
from litecanary.services.feedback import MAX_SCORES, submit_scores
from litecanary.store import keys
from litecanary.store.served_ids import KnownId, ServedId, ServedIds, team_owner
from litecanary_cli.score_file import read_scores
from tests.support.api import serving_api
from tests.support.cli_process import LITECANARY
from tests.support.controller_harness import ControllerHarness

TRACE = "0b8a7c1e-5d3f-4a2b-9c6d-7e8f9a0b1c2d"


class Gateway:
    def __init__(self, url):
        self.harness = harness = ControllerHarness(url)
        harness.start()
        self.secret = harness.worker.store.secret()
        self.index = ServedIds(harness.store.redis, self.secret)

    def answer(self, *ids, team="red", alias="support", age=0.0, is_session=False, **options):
        route = self.harness.route()
        claims = RequestClaims(
            alias=alias,
            rollout=route.rollout,
            version="support-v2",
            candidate=True,
            weight=route.weight,
            started=time.time() - age,
            unit=7 * is_session,
        )
        request_id = mint(claims, self.secret)
        served = [ServedId(KnownId(alias, one, is_session), team_owner(team), request_id) for one in ids]
        self.index.add(served, **{"in_rollout": True} | options)
        return request_id

    def submit(self, *scores, team=None):
        return submit_scores(self.harness.store, "support", [Score(**one) for one in scores], team)

    def counted(self):
        self.harness.step()
        return [(row.request_id, row.score) for delta in self.harness.deltas for row in delta.feedback]


@pytest.fixture
def gateway(real_harness):
    return Gateway(real_harness.url)


def test_every_score_is_taken_or_has_a_reason(gateway):
    first, second = gateway.answer("chatcmpl-1", "call-1"), gateway.answer("ticket", is_session=True)
    gateway.answer("old", age=FEEDBACK_WINDOW + 1)
    foreign = gateway.answer("theirs", alias="sales")

    receipt = gateway.submit(
        {"response_id": "chatcmpl-1", "score": 0},
        {"call_id": "call-1", "score": True},
        {"session_id": "ticket", "score": 0.5},
        {"score": 1},
        {"call_id": "call-1", "score": 7},
        {"call_id": "call-1", "score": 1, "name": "judge"},
        {"call_id": "theirs", "score": 1},
        {"request_id": foreign, "score": 1},
        {"response_id": "lost", "session_id": "ticket", "score": 1},
        {"call_id": "old", "score": 1},
    )

    assert (receipt.taken, receipt.evidence) == (2, 2)
    assert receipt.positions == {
        "replaced": [0],
        "no_id": [3],
        "bad_score": [4],
        "unknown_name": [5],
        "unknown_id": [6, 7, 8],
        "too_old": [9],
    }
    assert gateway.counted() == [(first, 1), (second, 0.5)]


def test_an_answer_counts_once_under_all_its_ids(gateway):
    request_id = gateway.answer("chatcmpl-1", "call-1")
    for ids in ({"request_id": request_id}, {"response_id": "chatcmpl-1"}, {"call_id": "call-1"}):
        assert gateway.submit({**ids, "score": 1}).taken == 1

    assert gateway.counted() == [(request_id, 1)]


def test_an_id_that_two_teams_use_needs_the_team(gateway):
    gateway.answer("1")
    blue, red = gateway.answer("1", team="blue"), gateway.answer("1")
    score = {"call_id": "1", "score": 1}

    assert gateway.submit(score).not_taken == {"shared_id": 1}
    assert [gateway.submit(score, team=team).taken for team in ("red", "blue", "green")] == [1, 1, 0]
    assert gateway.counted() == [(red, 1), (blue, 1)]


def test_the_index_is_bounded_and_other_traffic_cannot_push_a_rollouts_ids_out(gateway):
    for number in range(30):
        gateway.answer(f"trial-{number}", kept=20)
        gateway.answer(f"other-{number}", kept=20, in_rollout=False)

    receipt = gateway.submit(*({"call_id": f"trial-{number}", "score": 1} for number in range(30)))

    assert receipt.positions == {"unknown_id": list(range(10))}
    assert gateway.harness.store.redis.call("HLEN", keys.SERVED) == 22
    with pytest.raises(TooLarge):
        gateway.submit(*[{}] * (MAX_SCORES + 1))


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_langfuse_export_is_taken_over_http(gateway, tmp_path, suffix):
    request_id, trace = gateway.answer(TRACE), TRACE.replace("-", "")
    names = ["id", "timestamp", "traceId", "sessionId", "observationId", "name", "dataType", "value"]
    rows = [
        ["s1", "2026-05-02 09:00:00.000000", trace, "", "", "stars", "NUMERIC", 4],
        ["s2", "2026-05-01 09:00:00.000000", trace, "", "", "stars", "NUMERIC", 1],
        ["s3", "2026-05-03 09:00:00.000000", trace, "", "", "stars", "CATEGORICAL", 0],
        ["s4", "2026-05-03 09:00:00.000000", trace, "", "", "words", "NUMERIC", 250],
    ]
    snake = ["id", "timestamp", "trace_id", "session_id", "observation_id", "name", "data_type", "value"]
    lines = {
        "csv": [",".join(map(str, row)) for row in [names, *rows]],
        "jsonl": [
            json.dumps({name: None if cell == "" else cell for name, cell in zip(snake, row, strict=True)})
            for row in rows
        ],
    }
    (path := tmp_path / f"scores.{suffix}").write_text("\n".join(lines[suffix]))

    with serving_api(gateway.harness.url) as api:
        command = [
            LITECANARY,
            "feedback",
            "support",
            path,
            "--name",
            "stars=quality",
            "--scale",
            "1:5",
            "--json",
        ]
        token = api.token("team", "release-manager", "support")
        environment = {"LITECANARY_URL": api.url, "LITECANARY_TOKEN": token}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "taken": 1,
        "evidence": 1,
        "not_taken": {"replaced": 1, "bad_score": 1, "unknown_name": 1},
    }
    assert gateway.counted() == [(request_id, 0.75)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("call_id,score\na,1\nb,5\n", "line 3: the score 5 is not from 0 to 1"),
        ("question,score\na,1\n", "one of request_id"),
        ("call_id,score,Score\na,1,0\n", "two columns"),
        ("call_id,score\na,1\nb,good\n", "line 3"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(tmp_path, text, cause):
    (path := tmp_path / "scores.csv").write_text(text)

    with pytest.raises(InputError, match=cause):
        read_scores(path, {}, None)


def test_a_generation_that_litellm_named_gives_the_responses_id(tmp_path):
    (path := tmp_path / "scores.csv").write_text(
        "observationId,value\ntime-09-15-02-123456_chatcmpl-a_b,True\n"
    )

    assert read_scores(path, {}, None) == [(2, Score(response_id="chatcmpl-a_b", score=1.0))]
