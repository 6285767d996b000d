from litecanary.models.events import CallRow

JUDGE = {"model": "support-v3", "rubric": "Is it right?"}


def report_tests(harness, count, **result):
    harness.worker.emit(
        calls=[CallRow("support", harness.route().rollout, "judge", "done", **result)] * count
    )
    harness.step()


def test_a_judge_that_passes_known_bad_answers_holds_the_rollout(harness):
    harness.start(judge=JUDGE)
    report_tests(harness, 3, missed=True)
    harness.restart()
    report_tests(harness, 3, missed=True)

    rollout = harness.state().rollout
    assert rollout.phase == "held" and "did not reject 6 of 6" in rollout.reason


def test_so_does_one_that_passes_what_people_reject(harness):
    harness.start(judge=JUDGE)
    report_tests(harness, 30, caught=True)
    rows, label = harness.serve(20), harness.worker.label
    for name, score in (("judge", 1.0), ("quality", 0.0)):
        harness.worker.emit(feedback=[label(row, score, name, f"id-{n}") for n, row in enumerate(rows)])
        harness.step()

    rollout = harness.state().rollout
    assert rollout.phase == "held" and "20 of people's 20 labels against" in rollout.reason
