import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from litecanary.errors import InputError
from litecanary_gate import Selection, gate, read_results
from litecanary_gate.readers import files
from litecanary_gate.readers.tabular.table import read_table
from tests.gate.builders import check, json_lines, scores_by_id

CLEAN = "id,slice,must_pass,score,latency\na,x,1,1,1.5\nb,x,0,0,0.25\nc,y,0,0.5,2\n"
OBJECTS = [
    {"id": "a", "metadata": {"slice": "x", "mustPass": True}, "score": True, "latencyMs": 1500},
    {"latencyMs": 250, "score": "0", "ID": "b", "metadata": {"slice": "x"}},
    {"id": "c", "metadata": {"slice": "y", "mustPass": False}, "score": 0.5, "latencyMs": 2000},
]
SAVED = {
    "semicolons.csv": CLEAN.replace(",", ";").replace(".", ","),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "title.csv": "Support evaluation,,,,\nModel,small,,,\n\n" + CLEAN,
    "sep-line.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "blanks.csv": CLEAN.replace("\n", "\n,,,,\n  \n"),
    "spaces.csv": CLEAN.replace(",", " , "),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "total.csv": CLEAN + "Average,,,0.5,1.25\n",
    "totals.csv": (CLEAN + "Total,,1,1.5,3.75\nMean,,,50%,\n").replace(",", ";").replace(".", ","),
    "comment.csv": CLEAN.replace("\nc", "\n# the second batch\nc"),
    "joined.csv": CLEAN.replace("\nc", "\nid,slice,must_pass,score,latency\nc"),
    "words.csv": "Example ID,Category,Must-Pass,Result,Latency (ms)\n"
    "a,x,TRUE,pass,1500\nb,x,,Fail,250\nc,y,no,50%,2 s\n",
    "indexed.csv": ",id,slice,must_pass,score,latency\n0,a,x,1,1,1.5\n1,b,x,0,0,0.25\n2,c,y,0,0.5,2\n",
    "lines.jsonl": json_lines(*OBJECTS),
    "array.json": json.dumps(OBJECTS, indent=2),
    "no-extension": json_lines(*OBJECTS),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(write, name):
    results = read_results(write(name, SAVED[name]))
    assert scores_by_id(results) == [("a", 1), ("b", 0), ("c", 0.5)]
    assert results.labels == {"slice": ["x", "x", "y"], "must_pass": ["1", "0", "0"]}
    assert results.latency.tolist() == [1.5, 0.25, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("id,score\n", "no rows"),
        ("id,score\na,1\nb,good\n", "line 3, column score: 'good' is not a number"),
        ("id,score\na,inf\n", "'inf' is not a number"),
        ("id,score\na,0,5\nb,1\nc,1\n", "line 2: 3 cells under 2 headings"),
        ('id,score\na,"1\nb,1\n', "line 2: a cell is badly quoted"),
        ("id,score\na,1\n,1\n", "line 3: the example has no id"),
        ("id,score\na,1\nb,1\na,0\n", "lines 2 and 4 both hold 'a'"),
        ("id,epoch,score\na,1,1\na,1,0\n", "lines 2 and 3 both hold 'a'"),
        ("id,engine,score\na,x,1\nb,x,1\na,y,0\nb,y,0\n", "differ in 'engine'"),
        ("id,score,score\na,1,0\n", "same name"),
        ("id,score\na,1\nb,1\nmean,0\n", "line 4: 'mean' is not the sum or the mean"),
        ("id,score,must_pass\na,1,0\nb,1,0\nsum,1,1\n", "move it up if it is an example"),
        ("id,label,prediction\na,1,spam\n", "if 'label' holds the scores"),
        ("id,confidence_score,is_right\na,0.9,0\n", "choose with --scorer"),
        ("id,accuracy,relevance\na,1,4\n", "choose with --scorer"),
        ('{"id": {"0": "a"}, "score": {"0": 1}}', "orient='records'"),
        ("id,note\na,hello\n", "no column of scores"),
        ("name,score\na,1\n", "--id-field"),
        ("id,score,category,segment\na,1,x,y\n", "--slice-field"),
        ("id,score,must_pass\na,1,2\n", "should be yes or no"),
        ("id,score,cost\na,1,-2\n", "not a possible cost"),
        ('id,score,latency_ms\na,1,"1,250"\n', "decimals or thousands"),
        ("id;score;latency_ms\na;1;980\nb;1;1.250\n", "line 3, column latency_ms: '1.250' could hold"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ('{"id": "a", "score": 1}\n{"id": \n', "line 2: not valid JSON"),
        ('{"id": "a", "score": [1]}\n', "is not a number"),
        ("[1, 2]", "should be a JSON object"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(write, content, cause):
    path = write("results", content)
    with pytest.raises(InputError, match=cause) as refusal:
        read_results(path)
    assert str(refusal.value).count(str(path)) == 1


def test_thousands_are_read_where_the_column_leaves_no_doubt(write):
    path = write("a.csv", "id;score;latency_ms\na;1;1.250\nb;1;12.000,5\n")
    assert read_results(path).latency.tolist() == pytest.approx([1.25, 12.0005])


def test_ids_that_a_spreadsheet_made_decimals_still_pair(write):
    report = gate(
        write("a.csv", "id,score\n1.0,1\n2.0,0\n"),
        write("b.jsonl", json_lines({"id": 1, "score": 1}, {"id": 2, "score": 1})),
    )
    assert (report.examples, report.better) == (2, 1)


@pytest.mark.parametrize(
    "content",
    [
        "id,question,score\na,Why?,1\nmean,What is the mean of 1 and 3?,1\n",
        "question,score,error\nWhy?,1,\n# Notes: sum them up,1,\n",
        'question,score,error\nWhy?,1,\n"```python\nx = 1\n```",1,\n',
        "topic,id,score\nsum,1,1\nsum,2,1\n",
    ],
)
def test_an_example_is_not_taken_for_a_summary_or_a_comment(write, content):
    assert read_results(write("a.csv", content)).scores.tolist() == [1, 1]


@pytest.mark.parametrize(
    "content", ["id,correct,tokens\na,1,300\n", "id,f1\na,1\n", "id,score,seen\na,1,0\n"]
)
def test_a_column_that_is_plainly_the_score_needs_no_option(write, content):
    assert read_results(write("a.csv", content)).scores.tolist() == [1]


def test_two_measures_are_not_compared(write):
    paths = {name: write(f"{name}.csv", f"id,{name}\na,1\n") for name in ("f1", "recall", "score", "passed")}
    with pytest.raises(InputError, match="scored by 'f1' and the candidate by 'recall'"):
        gate(paths["f1"], paths["recall"])
    assert gate(paths["score"], paths["passed"]).examples == 1


def test_a_column_that_a_check_may_need_is_not_passed_over_in_silence(write):
    paths = [write(name, "id,score,took (ms)\na,1,900\n") for name in ("a.csv", "b.csv")]
    assert gate(*paths).notes == ["No latency was read from took (ms); see --latency-field."]
    report = gate(*paths, fields={"latency": "took (ms)"})
    assert (report.notes, check(report, "latency").candidate) == ([], 0.9)


def test_without_ids_the_questions_pair(write):
    report = gate(
        write("a.csv", "question,score\nWhy?,1\nHow?,0\n"), write("b.csv", "question,score\nHow?,0\nWhy?,1\n")
    )
    assert (report.examples, report.better, report.worse) == (2, 0, 0)


def test_a_column_per_system_is_chosen_from_a_list(write):
    path = write("a.csv", "id,gpt-old,gpt-new,gpt-old cost,cost_gpt-new\na,1,0,2,3\nb,1,1,2,3\n")
    with pytest.raises(InputError, match="--candidate-system: gpt-old, gpt-new"):
        gate(path)
    report = gate(path, baseline_system="old", candidate_system="gpt-new")
    assert (report.baseline.system, report.worse, check(report, "cost").estimate) == ("gpt-old", 1, 0.5)
    with pytest.raises(InputError, match="compared with itself"):
        gate(path, baseline_system="new", candidate_system="gpt-new")


def test_columns_called_baseline_and_candidate_need_no_option(write):
    assert gate(write("a.csv", "baseline_score,candidate_score\n1,0\n1,1\n")).worse == 1


def test_rows_of_several_systems_and_scorers_are_chosen_from_a_list(write):
    path = write(
        "a.csv", "id,model,metric,score\na,old,tone,1\na,old,facts,0\na,new,tone,0.5\na,new,facts,0.25\n"
    )
    with pytest.raises(InputError, match="--baseline-system: @1 old, @2 new"):
        read_results(path)
    with pytest.raises(InputError, match="--scorer: @1 tone, @2 facts"):
        read_results(path, Selection(system="new"))
    assert scores_by_id(read_results(path, Selection(system="@2", scorer="facts"))) == [("a", 0.25)]


def test_two_columns_of_scores_are_never_picked_from_silently(write):
    path = write("a.csv", "id,score,passed\na,0.5,no\n")
    with pytest.raises(InputError, match="score, passed"):
        read_results(path)
    assert scores_by_id(read_results(path, Selection(scorer="passed"))) == [("a", 0)]


def test_fields_can_be_named_or_ignored(write):
    path = write("a.csv", "name,slice,doc,key,score\na,x,7,yes,1\n")
    fields = {"id": "name", "slice": "none", "cluster": "doc", "must_pass": "key"}
    assert read_results(path, Selection(fields=fields)).labels == {"cluster": ["7"], "must_pass": ["1"]}
    with pytest.raises(InputError, match="no field 'page' for --cluster-field"):
        read_results(path, Selection(fields={"id": "name", "cluster": "page"}))


def test_an_input_that_holds_the_prompt_on_trial_can_be_ignored(write):
    paths = [write(f"{tone}.csv", f"id,input,score\na,Be {tone}. Why?,1\n") for tone in ("brief", "kind")]
    with pytest.raises(InputError, match="another content"):
        gate(*paths)
    assert gate(*paths, fields={"content": "none"}).examples == 1


def test_a_table_may_state_its_judge(write):
    paths = [write(f"{judge}.csv", f"id,score,judge\na,1,{judge}\n") for judge in ("small", "large")]
    with pytest.raises(InputError, match="the judge differs"):
        gate(*paths)


def test_rows_keep_their_line_numbers(write):
    table = read_table(write("set.csv", 'My set\n\nID,Input\na,"two\nlines"\nb,one\n'))
    assert (list(table.lines), table.columns) == ([4, 6], [["a", "b"], ["two\nlines", "one"]])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text(",;\t|\"\n'#aé1\u2028").map(str.strip), min_size=1, max_size=6), st.sampled_from(",;\t")
)
def test_any_text_in_a_cell_comes_back(write, texts, delimiter):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows([["id", "input"], *enumerate(texts)])
    assert read_table(write("set.csv", saved.getvalue())).columns[1] == texts


def test_input_past_a_limit_is_refused(write, monkeypatch):
    path = write("huge.csv", CLEAN)
    with path.open("ab") as file:
        file.truncate(files.MAX_BYTES + 1_000_000)
    with pytest.raises(InputError, match="over the limit of 1,000 MB"):
        read_results(path)
    monkeypatch.setattr(files, "MAX_ROWS", 2)
    for name in ("total.csv", "lines.jsonl"):
        with pytest.raises(InputError, match="limit of 2 rows"):
            read_results(write(name, SAVED[name]))
