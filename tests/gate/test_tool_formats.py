import io
import json
import struct
import zipfile
import zlib

import pytest
import zstandard

from litecanary.errors import InputError
from litecanary_gate import Selection, gate, read_results
from tests.gate.builders import check, json_lines, native, scores_by_id

TIME = "2026-03-01T10-00-00.000001"


def test_our_own_results_carry_their_versions(write):
    report = gate(
        write("a.jsonl", native([1, 1], 2)),
        write("b.jsonl", native([1, 0], 2, version="v2", version_hash="b")),
    )
    assert (report.candidate.system, report.candidate.alias, report.candidate.version_hash) == (
        "v2",
        "support",
        "b",
    )
    assert (report.dataset, report.judge, report.examples, report.worse, report.complete) == (
        "d" * 64,
        None,
        2,
        1,
        True,
    )


def test_a_resumed_row_replaces_the_earlier_one(write):
    path = write("a.jsonl", native([1, None]) + json_lines({"id": "q1", "repeat": 0, "score": 0.5}))
    assert scores_by_id(read_results(path)) == [("q0", 1), ("q1", 0.5)]


def test_two_runs_killed_at_the_same_place_do_not_pass(write):
    path = write("a.jsonl", native([1] * 200)[:-20])
    assert "cut short at 199 of 200" in check(gate(path, path), "complete").detail


@pytest.mark.parametrize("header", [{"dataset": "other"}, {"judge": "some"}, {"litecanary_eval": 2}])
def test_our_own_results_from_another_setup_are_refused(write, header):
    with pytest.raises(InputError, match=r"differs|format 2"):
        gate(write("a.jsonl", native([1])), write("b.jsonl", native([1], **header)))


def test_our_own_must_pass_cases_cannot_be_switched_off(write):
    with pytest.raises(InputError, match="leave out --must-pass-field"):
        read_results(write("a.jsonl", native([1])), Selection(fields={"must_pass": "none"}))


def promptfoo_row(prompt, text, success, **more):
    test = {"vars": {"text": text}, "metadata": {"slice": "billing"}, "assert": [{"type": "is-json"}]}
    row = {
        "provider": {"id": "echo", "label": ""},
        "prompt": {"label": ["old", "new"][prompt]},
        "promptIdx": prompt,
    }
    row |= {"testCase": test, "vars": test["vars"], "success": success, "score": 1 if success else 0.5}
    return (
        row
        | {"gradingResult": {}, "latencyMs": 250, "cost": 0.01, "error": None if success else "Not JSON"}
        | more
    )


PROMPTFOO = [
    promptfoo_row(1, "b", False, gradingResult=None),
    promptfoo_row(0, "a", True),
    promptfoo_row(1, "a", False),
    promptfoo_row(0, "b", True, response={"cached": True}, cost=0),
]
STATS = {"successes": 2, "failures": 1, "errors": 1}


@pytest.mark.parametrize(
    "content",
    [
        json_lines(*PROMPTFOO),
        {"results": PROMPTFOO, "stats": STATS},
        {"results": {"results": PROMPTFOO, "stats": STATS}},
    ],
)
def test_promptfoo_json_tells_errors_from_failed_assertions(write, content):
    path = write("results.json", content)
    with pytest.raises(InputError, match=r"@1 \[echo\] old, @2 \[echo\] new"):
        read_results(path)
    old, new = (read_results(path, Selection(system=name)) for name in ("old", "new"))
    assert (scores_by_id(new), new.errors.tolist()) == ([("a", 0), ("b", 0)], [True, False])
    assert scores_by_id(read_results(path, Selection(system="new", scorer="score"))) == [("a", 0.5), ("b", 0)]
    assert (old.labels["slice"], str(old.latency.tolist()), str(old.cost.tolist())) == (
        ["billing"] * 2,
        "[0.25, nan]",
        "[0.01, nan]",
    )


def test_promptfoo_providers_with_one_id_stay_apart(write):
    rows = [promptfoo_row(index, "a", not index) | {"prompt": {"label": "same"}} for index in (0, 1)]
    assert gate(write("a.jsonl", json_lines(*rows)), baseline_system="@1", candidate_system="@2").worse == 1


def test_promptfoo_runs_with_other_assertions_are_not_compared(write):
    lax = promptfoo_row(0, "a", True)
    lax["testCase"]["assert"] = []
    with pytest.raises(InputError, match="assertions"):
        gate(write("a.jsonl", json_lines(PROMPTFOO[1])), write("b.jsonl", json_lines(lax)))


@pytest.mark.parametrize(
    "content",
    [
        "text,[echo] old,Status,Score,Comment,[echo] new,Status,Score,Comment\n"
        "a,x,PASS,1.00,,x,FAIL,0.50,\nb,x,PASS,1.00,,,ERROR,0.00,\n",
        'text,[echo] old,[echo] new\na,[PASS] (1.00) x,"[FAIL] (0.50) No\n---\nx"\n'
        "b,[PASS] (1.00) x,[ERROR] down\n",
    ],
)
def test_promptfoo_csv_is_read_by_position(write, content):
    report = gate(write("results.csv", content), baseline_system="old", candidate_system="new")
    assert (report.worse, report.candidate.errors, check(report, "overall").baseline) == (2, 1, 1)


def inspect_log(values, model="small", scorer="match", **changes):
    samples = [
        {
            "id": number,
            "epoch": 1,
            "input": f"Question {number}",
            "target": "A",
            "scores": {scorer: {"value": value}},
        }
        | {"working_time": 2, "model_usage": {model: {"total_cost": 1}, "grader": {"total_cost": 9}}}
        for number, value in enumerate(values, 1)
    ]
    about = {"model": model, "dataset": {"sample_ids": [sample["id"] for sample in samples]}}
    return {"status": "success", "eval": about, "samples": samples} | changes


def archive(log, header="header.json", zstd=False):
    members = {f"samples/{sample['id']}_epoch_1.json": sample for sample in log["samples"]}
    members[header] = {"eval": log["eval"]} | ({"status": "success"} if header == "header.json" else {})
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_STORED if zstd else zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            text = json.dumps(content).encode()
            file.writestr(name, zstandard.compress(text[:9]) + zstandard.compress(text[9:]) if zstd else text)
            if zstd:  # two frames, stored, and then relabelled in the directory
                info = file.getinfo(name)
                info.compress_type, info.file_size, info.CRC = 93, len(text), zlib.crc32(text)
    return saved.getvalue()


@pytest.mark.parametrize("form", ["json", "deflate", "zstd"])
def test_inspect_values_become_scores(write, form):
    log = inspect_log(["C", "P", "I", "N", True, "0.25", float("nan")])
    results = read_results(write("log", log if form == "json" else archive(log, zstd=form == "zstd")))
    assert [score for _, score in scores_by_id(results)] == [1, 0.5, 0, 0, 1, 0.25, None]
    assert (results.system, results.cost[0], results.latency[0], results.gaps) == ("small", 1, 2, [])


def test_inspect_logs_that_did_not_finish_say_so(write):
    log = inspect_log(["C", "C"], status="cancelled")
    del log["samples"][1]
    assert read_results(write("a.json", log)).gaps == [
        "log's status is 'cancelled'",
        "log holds 1 of 2 samples (not 2)",
    ]
    assert "unfinished" in read_results(write("a.eval", archive(log, "_journal/start.json"))).gaps[0]


def test_inspect_scorers_are_chosen_from_a_list(write):
    path = write("a.json", inspect_log([{"tone": 1, "facts": "I"}]))
    with pytest.raises(InputError, match=r"@1 match.tone, @2 match.facts"):
        read_results(path)
    assert scores_by_id(read_results(path, Selection(scorer="facts"))) == [("1", 0)]


def test_inspect_models_that_graded_themselves_had_different_judges(write):
    paths = [
        write(f"{model}.json", inspect_log(["C"], model, "model_graded_qa")) for model in ("small", "large")
    ]
    with pytest.raises(InputError, match="the judge differs"):
        gate(*paths)


def test_a_zip_is_refused_by_what_it_would_unpack_to(write):
    content = bytearray(archive(inspect_log(["C"])))
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, 300_000_000)
    with pytest.raises(InputError, match="300 MB, over the limit of 250 MB"):
        read_results(write("a.eval", bytes(content)))


@pytest.mark.parametrize("zstd", [False, True])
def test_a_zip_that_understates_a_member_or_breaks_off_is_refused(write, zstd):
    content = bytearray(archive(inspect_log(["C"]), zstd=zstd))
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, 10)
    for damaged in (content, content[:100]):
        with pytest.raises(InputError, match="damaged or unfinished zip"):
            read_results(write("a.eval", bytes(damaged)))


def lm_eval_run(write, tasks=("maths", "law"), planned=2):
    for task in tasks:
        rows = [
            {"doc_id": doc, "doc": {"q": f"{task}\u2028{doc}"}, "filtered_resps": ["1"], "filter": name}
            | {"metrics": ["exact_match", "per_step"], "exact_match": score, "per_step": [True]}
            for name, score in (("strict", 0.0), ("flexible", 1.0))
            for doc in (0, 1)
        ]
        write(
            f"run/samples_{task}_{TIME}.jsonl", "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
        )
    counts = {task: {"effective": planned} for task in ("maths", "law")}
    return write(
        f"run/results_{TIME}.json", {"results": {}, "configs": {}, "model_name": "small", "n-samples": counts}
    )


def test_lm_eval_filters_are_chosen_and_tasks_are_slices(write):
    path = lm_eval_run(write)
    with pytest.raises(InputError, match=r"@1 exact_match,strict, @2 exact_match,flexible$"):
        read_results(path)
    for source in (path, path.parent):
        results = read_results(source, Selection(scorer="flexible"))
        assert scores_by_id(results) == [("law/0", 1), ("law/1", 1), ("maths/0", 1), ("maths/1", 1)]
        assert (results.system, set(results.labels["slice"]), results.gaps) == ("small", {"law", "maths"}, [])


def test_lm_eval_samples_are_counted_against_the_results_file(write):
    path = lm_eval_run(write, ["maths"], planned=5)
    short = "has too few documents (2 of 5 in maths)"
    assert read_results(path, Selection(scorer="strict")).gaps == [short, "has no samples for 1 task (law)"]
    assert read_results(path.with_name(f"samples_maths_{TIME}.jsonl"), Selection(scorer="strict")).gaps == [
        short
    ]


def deepeval_run(questions, judge="large"):
    def case(number, question):
        toxic = question == "rude"
        metric = {
            "name": "Toxicity",
            "score": 0.9 if toxic else 0.1,
            "success": not toxic,
            "evaluationModel": judge,
        }
        metric |= {"error": "timed out", "success": False} if question == "long" else {}
        named = {"name": f"test_case_{number}", "input": question, "success": metric["success"]}
        return named | {"metricsData": [metric], "evaluationCost": 5, "runDuration": 9, "tags": [question]}

    return {"testCases": [case(*numbered) for numbered in enumerate(questions)]}


def test_deepeval_is_scored_by_success_and_a_judges_error_is_no_score(write):
    path = write("a.json", {"testRunData": deepeval_run(["kind", "rude", "long"])})
    for scorer in (None, "toxicity"):
        results = read_results(path, Selection(scorer=scorer, fields={"slice": "tags"}))
        assert [score for _, score in scores_by_id(results)] == [1, 0, None]
        assert results.labels["slice"] == ["kind", "rude", "long"]


def test_deepeval_cases_pair_by_input_under_the_same_judge(write):
    baseline = write("a.json", deepeval_run(["kind", "rude"]))
    report = gate(baseline, write("b.json", deepeval_run(["rude", "kind"])))
    assert (report.worse, [result.name for result in report.checks]) == (0, ["overall"])
    with pytest.raises(InputError, match="the judge differs"):
        gate(baseline, write("b.json", deepeval_run(["kind", "rude"], judge="small")))
