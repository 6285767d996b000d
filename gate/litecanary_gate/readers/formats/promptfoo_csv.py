"""promptfoo's results as CSV: the variables, and a group of columns or one graded cell per system."""

import re
from contextlib import suppress
from math import nan

from litecanary.common.hashing import digest
from litecanary.errors import InputError
from litecanary_gate.readers.files import parse_json
from litecanary_gate.readers.formats import promptfoo
from litecanary_gate.readers.samples import Sample, gather
from litecanary_gate.readers.tabular import values
from litecanary_gate.readers.tabular.table import Table, key
from litecanary_gate.results import Results, Selection, choose

_GRADED = re.compile(r"\s*\[(PASS|FAIL|ERROR)\](?: \((-?[\d.]+))?", re.IGNORECASE)
_REASON = re.compile(r"^(?:\[FAIL\](?: \([^\n)]{0,500}\))?|Fail Reason:) *(.*)", re.MULTILINE)
_DETAILS = {"status", "score", "named_scores", "grader_reason", "comment"}


def is_export(table: Table) -> bool:
    return bool(_outputs(table))


def read_export(table: Table, selection: Selection) -> Results:
    groups = {output: _details(table, output) for output in _outputs(table)}
    names = promptfoo.system_names([_heading(table.names[output]) for output in groups])
    system = choose(names, selection.system, "system", selection.system_option)
    output = list(groups)[names.index(system)]
    grades = _grades(table, output, groups[output])
    scorer = promptfoo.choose_scorer(grades, selection)
    failed = [values.text(status).upper() == "ERROR" for status in grades["pass"]]
    scores = values.numbers(
        [0 if error else grade for error, grade in zip(failed, grades[scorer], strict=True)],
        lambda row: f"line {table.lines[row]}",
    )
    reasons = _reasons(table, output, groups[output])
    scores[
        [promptfoo.is_grader_failure(why) and not error for why, error in zip(reasons, failed, strict=True)]
    ] = nan
    taken = {index for output, details in groups.items() for index in (output, *details)}
    shared = {
        name: table.columns[index] for index, name in enumerate(table.names) if name and index not in taken
    }
    descriptions = shared.pop(next((name for name in shared if key(name) == "description"), ""), None)
    samples = []
    for row, score in enumerate(scores.tolist()):
        variables = {name: values.text(column[row]) for name, column in shared.items()}
        samples.append(
            Sample(
                name=promptfoo.example_name(
                    values.text(descriptions[row]) if descriptions else None, variables
                ),
                content=digest({key(name): value for name, value in variables.items()}),
                score=score,
                metadata=variables,
                failed=failed[row],
            )
        )
    return gather(samples, selection, format="promptfoo CSV", system=system, scorer=scorer)


def _outputs(table: Table) -> list[int]:
    """The column at which each system starts."""
    keys = [key(name) for name in table.names]
    current = [
        index
        for index, name in enumerate(table.names)
        if name.startswith("[") and keys[index + 1 : index + 3] == ["status", "score"]
    ]
    return current or [index for index, column in enumerate(table.columns) if _GRADED.match(str(column[0]))]


def _details(table: Table, output: int) -> range:
    """Headings repeat from one system to the next, so its columns are known only by their place."""
    end = output + 1
    while end < len(table.names) and (
        key(table.names[end]) in _DETAILS or key(table.names[end])[:7] == "metric_"
    ):
        end += 1
    return range(output + 1, end)


def _grades(table: Table, output: int, details: range) -> dict[str, list[str]]:
    if [key(table.names[index]) for index in details[:2]] != ["status", "score"]:
        graded = [_GRADED.match(values.text(cell)) for cell in table.columns[output]]
        return {
            name: [m[part] or "" if m else "" for m in graded] for part, name in ((1, "pass"), (2, "score"))
        }
    metrics = [index for index in details if key(table.names[index]).startswith("metric_")]
    return {table.names[index][7:].strip(): table.columns[index] for index in metrics} | {
        "pass": table.columns[details[0]],
        "score": table.columns[details[1]],
    }


def _reasons(table: Table, output: int, details: range) -> list[str]:
    """What the grader said: in a column of its own, or in older files within the graded cell."""
    for index in details:
        if key(table.names[index]) == "grader_reason":
            return values.texts(table.columns[index])
    return [["", *_REASON.findall(cell)][-1] for cell in values.texts(table.columns[output])]


def _heading(name: str) -> str:
    """The oldest files have the prompt's JSON for a heading."""
    with suppress(InputError):
        if isinstance(prompt := parse_json(name), dict):
            return str(prompt.get("label") or prompt.get("display") or name)
    return name
