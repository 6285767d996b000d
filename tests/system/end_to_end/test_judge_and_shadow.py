"""Faults that lie only in the content of answers, with a client that sends no feedback."""

from litecanary_cli.demo.traffic import Question
from tests.support.installation import PATIENT, blocking

QUESTION, ANSWER, NONSENSE = "Where is the parcel of Ms Quillfeather?", "It is in Tromsoe.", "Kumquats!"
JUDGE = {"model": "judge", "rubric": "The answer says where the parcel is.", "sample_rate": 1}


def parcel():
    return Question([{"role": "user", "content": QUESTION}], lambda answer: answer == ANSWER)


def roll_out(system, alias, policy):
    # Never rewritten, the append-only file holds everything that Redis was told, deleted since or not.
    system.redis_cli("CONFIG", "SET", "auto-aof-rewrite-percentage", "0")
    judge = {"answer": "Verdict: FAIL", "when": {ANSWER: {"answer": "Verdict: PASS"}}}
    system.provider.script({alias: {"answer": ANSWER}, f"{alias}-v2": {"answer": NONSENSE}, "judge": judge})
    system.start(alias, f"{alias}-v2", {**PATIENT, "judge": JUDGE, **policy})
    application = system.application(alias, parcel, feedback=False)
    with application.busy(users=3):
        status = system.ending(alias)
    assert (status["phase"], blocking(status), application.errors) == ("rolled_back", ["judge"], 0)
    assert_no_conversation_is_kept(system, alias)
    return application


def assert_no_conversation_is_kept(system, alias):
    files = [system.log, *(path for path in system.data.rglob("*") if path.is_file())]
    kept = b"".join(path.read_bytes() for path in files) + system.metrics().encode()
    assert f'"outcomes":[["{alias}"'.encode() in kept
    assert [word for word in (b"Quillfeather", b"Tromsoe", b"Kumquats") if word in kept] == []


def test_the_judge_rolls_back_a_candidate_whose_only_fault_is_what_it_says(system):
    application = roll_out(system, "judged", {})

    assert application.wrong["judged-v2"] == application.answers["judged-v2"] > 0


def test_the_shadow_stage_stops_it_with_no_user_exposed(system):
    application = roll_out(system, "shadowed", {"shadow": {"sample_rate": 1}})

    assert (application.answers.keys(), application.wrong.total()) == ({"shadowed"}, 0)
    assert system.provider.calls()["shadowed-v2"] > 0
