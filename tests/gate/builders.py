"""Small runs and files for the gate's tests."""

import json

import numpy as np

from litecanary_gate import GatePolicy, Results, gate


def run(scores, ids=None, cost=None, latency=None, audit=None, errors=None, **labels):
    numbers = {"cost": cost, "latency": latency, "audit": audit}
    return Results(
        system="system",
        ids=ids or [f"q{number:04}" for number in range(len(scores))],
        scores=np.array(scores, float),
        labels={name: [str(label) for label in column] for name, column in labels.items()},
        errors=None if errors is None else np.array(errors, bool),
        **{name: np.array(values, float) for name, values in numbers.items() if values is not None},
    )


def paired(both=0, lost=0, gained=0, neither=0):
    """Pass/fail scores of a baseline and a candidate."""
    return [1] * (both + lost) + [0] * (gained + neither), [1] * both + [0] * lost + [1] * gained + [
        0
    ] * neither


def compare(baseline, candidate, **policy):
    return gate(baseline, candidate, GatePolicy.parse(policy))


def check(report, name):
    return next(result for result in report.checks if result.name == name)


def scores_by_id(results):
    return sorted(
        (name, None if np.isnan(score) else score)
        for name, score in zip(results.ids, results.scores.tolist(), strict=True)
    )


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def native(scores, repeats=1, examples=None, **header):
    first = {"litecanary_eval": 1, "alias": "support", "version": "v1", "version_hash": "a" * 64}
    first |= {"dataset": "d" * 64, "judge": None, "examples": examples or len(scores), "repeats": repeats}
    blank = {"slice": None, "cluster": None, "must_pass": False, "cost": None, "latency": None, "error": None}
    rows = [
        blank
        | {"id": f"q{number}", "repeat": repeat, "content": f"c{number}", "score": score, "output": "Hi"}
        for repeat in range(repeats)
        for number, score in enumerate(scores)
    ]
    return json_lines(first | header, *rows)
