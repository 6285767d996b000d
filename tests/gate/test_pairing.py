from dataclasses import replace

import numpy as np
import pytest

from litecanary.errors import InputError
from tests.gate.builders import check, compare, paired, run

IDS = [f"q{number:04}" for number in range(300)]
PERFECT = run([1] * 300)


@pytest.mark.parametrize(
    ("baseline", "candidate", "cause"),
    [
        (PERFECT, run([1] * 298), "the candidate lacks 2 examples (q0298, q0299)"),
        (PERFECT, run([1] * 301), "the baseline lacks 1 example (q0300)"),
        (PERFECT, run([np.nan] + [1] * 299), "the candidate has no score for 1 example (q0000)"),
        (PERFECT, run([1] * 599, (IDS * 2)[:-1]), "the candidate lacks repeats of 1 example (q0299)"),
        (replace(PERFECT, gaps=["was cancelled"]), PERFECT, "the baseline was cancelled"),
    ],
)
def test_a_run_that_is_not_whole_never_passes(baseline, candidate, cause):
    report = compare(baseline, candidate)
    assert (report.verdict, report.complete, check(report, "overall").verdict) == (
        "INCONCLUSIVE",
        False,
        "PASS",
    )
    assert check(report, "complete").detail == cause


def test_a_run_that_is_not_whole_can_still_block():
    assert compare(PERFECT, run([0] * 100)).verdict == "BLOCK"


def test_runs_may_differ_in_repeats_or_share_uneven_ones():
    uneven = run([1] * 310, IDS + IDS[:10])
    assert compare(PERFECT, run([1] * 900, IDS * 3)).verdict == "PASS"
    assert compare(uneven, uneven).verdict == "PASS"


@pytest.mark.parametrize(
    ("candidate", "cause"),
    [(run([np.nan] * 300), "no example has a score"), (run([1], ["other"]), "candidate other")],
)
def test_runs_with_nothing_to_compare_are_refused(candidate, cause):
    with pytest.raises(InputError, match=cause):
        compare(PERFECT, candidate)


@pytest.mark.parametrize("stated", ["dataset", "judge"])
def test_another_dataset_or_judge_is_not_compared(stated):
    with pytest.raises(InputError, match=f"the {stated} differs"):
        compare(replace(PERFECT, **{stated: "one"}), replace(PERFECT, **{stated: "two"}))


@pytest.mark.parametrize("label", ["content", "expected", "slice", "cluster", "must_pass"])
def test_an_edited_example_is_not_compared(label):
    with pytest.raises(InputError, match=r"dataset differs.*q0001"):
        compare(run([1, 1], **{label: [1, 0]}), run([1, 1], **{label: [1, 1]}))


def test_repeats_are_one_observation():
    baseline, candidate = paired(both=200, lost=40, gained=40, neither=20)
    once, five = (
        compare(run(baseline), run(candidate)),
        compare(run(baseline * 5, IDS * 5), run(candidate * 5, IDS * 5)),
    )
    assert five.checks == once.checks


def test_questions_on_one_document_are_one_observation():
    baseline, candidate = paired(both=200, lost=40, gained=60)
    documents = list(range(300)) * 4
    clustered = compare(run(baseline * 4, cluster=documents), run(candidate * 4))
    alone = compare(run(baseline), run(candidate))
    assert check(clustered, "overall").interval == pytest.approx(check(alone, "overall").interval)
    assert (clustered.examples, clustered.clusters) == (1200, 300)


def test_the_order_of_rows_changes_nothing():
    random = np.random.default_rng(0)
    baseline, columns = run(random.random(300), latency=random.random(300)), random.random((2, 300))
    order = random.permutation(300)
    shuffled = run(columns[0][order], [IDS[row] for row in order], latency=columns[1][order])
    assert compare(baseline, shuffled) == compare(baseline, run(columns[0], latency=columns[1]))


def test_ids_that_are_only_positions_follow_the_content():
    scores, questions = [1, 0, 0, 1, 1], ["a", "b", "c", "d", "d"]
    report = compare(run(scores, content=questions), run(scores[::-1], content=questions[::-1]))
    assert (report.examples, report.worse, report.better, report.complete) == (5, 0, 0, True)


def test_a_slice_is_one_whatever_its_letter_case():
    report = compare(
        run([1] * 3, slice=["Billing", "billing", "billing"]), run([1] * 3, slice=["billing"] * 3)
    )
    assert [result.name for result in report.checks] == ["overall", "slice billing"]


def test_the_dataset_hash_follows_the_examples_and_not_the_scores():
    def dataset(scores, **labels):
        return compare(run([1, 1], **labels), run(scores, **labels)).dataset

    assert dataset([1, 0]) == dataset([0, 1])
    labelled = [dataset([1, 0], **{name: [1, 0]}) for name in ("content", "slice", "must_pass")]
    assert len({dataset([1, 0]), *labelled}) == 4


def test_scores_on_another_scale_are_refused_until_it_is_stated():
    runs = run([5, 4] * 100), run([4, 3] * 100)
    with pytest.raises(InputError, match=r"run from 4 to 5.*--scale"):
        compare(*runs)
    report = compare(*runs, scale=[1, 5])
    assert check(report, "overall").estimate == pytest.approx(-0.25)
    assert "0.12 on their own scale" in report.notes[0]
    assert check(compare(*runs, pass_mark=4), "overall").estimate == pytest.approx(-0.5)


@pytest.mark.parametrize(
    ("scores", "policy"),
    [
        ([1, 0], {"scale": [0, 100]}),
        ([5, 2], {"scale": [0, 100]}),
        ([1, 0], {"pass_mark": 4}),
        ([5, 2], {"pass_mark": 0.8}),
    ],
)
def test_a_stated_scale_that_would_hide_every_loss_is_refused(scores, policy):
    with pytest.raises(InputError, match="scale"):
        compare(run(scores * 150), run(scores[::-1] * 150), **policy)


def test_ids_that_lost_their_leading_zeros_still_pair():
    report = compare(run([1, 0, 1], ["000", "007", "100"]), run([0, 1, 1], ["0", "7", "100"]))
    assert (report.complete, report.better, [one.id for one in report.regressions]) == (True, 1, ["000"])
    assert compare(run([1, 0], ["07", "7"]), run([0, 1], ["7", "07"])).worse == 0


def test_runs_with_ids_of_their_own_pair_by_content():
    report = compare(run([1, 0], ["a", "b"], content="xy"), run([0, 1], ["c", "d"], content="yx"))
    assert (report.examples, report.worse, report.complete) == (2, 0, True)


def test_a_pass_mark_is_not_held_against_two_scales():
    with pytest.raises(InputError, match="put both on one scale"):
        compare(run([0.9, 0.5] * 150), run([1, 5] * 150), pass_mark=0.8)


def test_milliseconds_read_as_seconds_do_not_pass_a_slower_candidate():
    report = compare(run([1] * 300, latency=[1000] * 300), run([1] * 300, latency=[3] * 300))
    assert (report.verdict, "in ms?" in check(report, "latency").detail) == ("INCONCLUSIVE", True)
