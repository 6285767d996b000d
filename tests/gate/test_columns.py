"""Tables and files under names that are not ours."""

import pytest

from litecanary.errors import InputError
from litecanary_gate import Selection, gate, read_results
from tests.gate.builders import json_lines, scores_by_id

TIME = "2026-03-01T10-00-00.000001"


@pytest.mark.parametrize(
    "content",
    [
        "instance_id,resolved,api_calls\n1,True,14\n2,False,20\n",
        "instance_id,resolved,api_calls,patch_lines\n1,True,3,120\n2,False,4,80\n",
        "run_id,problem_id,reward,num_steps\nr,1,1,3\nr,2,0,4\n",
        "id,score,resolved\n1,1,no\n2,0,yes\n",
    ],
)
def test_a_benchmarks_own_columns_need_no_option(write, content):
    assert scores_by_id(read_results(write("a.csv", content))) == [("1", 1), ("2", 0)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("name,label\na,1\n", ["--id-field", "--scorer"]),
        ("trace_id,problem_id,f1,recall\nx,a,1,1\ny,b,0,1\n", ["--id-field", "--scorer"]),
        ("name,rating,category,segment\na,4,x,y\n", ["--id-field", "--slice-field", "--scale"]),
        (
            "name,model,f1,recall\na,x,1,1\na,y,0,1\n",
            ["--baseline-system", "--candidate-system", "--scorer", "--id-field"],
        ),
    ],
)
def test_one_message_lists_every_option_that_is_needed(write, content, options):
    files = [write(name, content) for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError) as error:
        gate(*files[: 1 if "model" in content else 2])
    assert [option for option in options if option not in str(error.value)] == []


def test_a_score_where_lower_is_better_is_not_read_the_wrong_way_up(write):
    path = write("a.csv", "id,toxicity_score\na,0.9\n")
    with pytest.raises(InputError, match="lower seems to be better"):
        read_results(path)
    assert read_results(path, Selection(scorer="toxicity_score")).scores.tolist() == [0.9]


def test_swapped_folders_are_noticed(write):
    with pytest.raises(InputError, match="the baseline comes first"):
        gate(*(write(f"{side}/results.csv", "id,score\na,1\n") for side in ("candidate", "baseline")))


def lm_eval_run(write, name):
    row = {"doc_id": 0, "doc": {"q": "1+1"}, "filtered_resps": ["2"], "metrics": ["acc"], "acc": 1.0}
    totals = {"results": {}, "configs": {}, "n-samples": {"sums": {"effective": 2}}}
    return write(f"run/{name}", totals), write(f"run/samples_sums_{TIME}.jsonl", json_lines(row))


def test_an_lm_eval_run_is_found_under_the_name_that_it_was_given(write):
    totals, samples = lm_eval_run(write, f"mymodel_{TIME}.json")
    for path in totals, samples, totals.parent:
        results = read_results(path)
        assert (scores_by_id(results), results.gaps) == (
            [("sums/0", 1)],
            ["has too few documents (1 of 2 in sums)"],
        )


@pytest.mark.parametrize("name", ["baseline.json", "results_2026-03-02T10-00-00.000001.json"])
def test_samples_that_may_be_of_another_lm_eval_run_are_named_and_not_read(write, name):
    with pytest.raises(InputError, match=r"is not that of the samples beside it \(samples_sums"):
        read_results(lm_eval_run(write, name)[0])
