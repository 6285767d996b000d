"""Evaluation sets, and the hash that is their version."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from litecanary.common.hashing import digest
from litecanary.errors import InputError
from litecanary_gate.evaluation import graders
from litecanary_gate.readers.files import naming
from litecanary_gate.readers.tabular.column_roles import SPELLINGS
from litecanary_gate.readers.tabular.table import Table, key, read_table
from litecanary_gate.readers.tabular.values import flags, text
from litecanary_gate.text import brief, some

MAX_EXAMPLES = 1_000_000

# A column's own name comes first, and wins over its other spellings.
COLUMNS = {
    **{role: SPELLINGS[role] for role in ("id", "slice", "cluster", "must_pass")},
    "input": ("input", "question", "query", "prompt"),
    "messages": ("messages", "conversation"),
    "system": ("system", "system_prompt"),
    "tools": ("tools",),
    "expected": (*SPELLINGS["expected"], "ideal", "answer"),
    "grader": ("grader",),
}


class Example(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    content: str  # a hash of the request and of how it is graded
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    grader: str
    expected: str
    slice: str | None
    cluster: str | None
    must_pass: bool


@dataclass(frozen=True)
class EvaluationSet:
    examples: list[Example]
    unused_columns: list[str]

    @cached_property
    def hash(self) -> str:
        """The same whatever the file's format and the order of its rows."""
        rows = sorted((one.id, one.content, one.slice, one.cluster, one.must_pass) for one in self.examples)
        return digest([max(graders.REVISIONS.get(one.grader, 1) for one in self.examples), rows])


def read_set(path: Path, default_grader: str | None = None) -> EvaluationSet:
    """`default_grader` grades the rows that name none."""
    table = read_table(path, {name for spellings in COLUMNS.values() for name in spellings})
    with naming(path):
        if len(table.lines) > MAX_EXAMPLES:
            raise InputError(f"has more than the limit of {MAX_EXAMPLES:,} examples")
        found = {role: index for role in COLUMNS if (index := _column(table, role)) is not None}
        if not found.keys() & {"input", "messages"}:
            raise InputError(f"has no `input` or `messages` column; it has {some(table.names, 20)}")
        columns = {role: table.columns[index] for role, index in found.items()}
        if "must_pass" in columns:
            columns["must_pass"] = flags(
                columns["must_pass"], lambda row: f"line {table.lines[row]}, must_pass"
            )
        examples: dict[str, Example] = {}
        for line, *cells in zip(table.lines, *columns.values(), strict=True):
            try:
                example = _example(dict(zip(columns, cells, strict=True)), default_grader)
                if examples.setdefault(example.id, example) is not example:
                    same = f"the id {brief(example.id)!r}" if "id" in columns else "its content, and no id"
                    raise InputError(f"an earlier example has {same} too")
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
    unused = [name for index, name in enumerate(table.names) if name and index not in found.values()]
    return EvaluationSet(list(examples.values()), unused)


def _column(table: Table, role: str) -> int | None:
    found = [index for index, name in enumerate(table.names) if key(name) in COLUMNS[role]]
    found = [index for index in found if key(table.names[index]) == role] or found
    if len(found) > 1:
        raise InputError(
            f"{some([table.names[index] for index in found])} could each be `{role}`: rename one"
        )
    return found[0] if found else None


def _example(row: dict[str, Any], default_grader: str | None) -> Example:
    grader, expected = key(text(row.get("grader")) or default_grader or ""), text(row.get("expected"))
    if not grader:
        raise InputError(f"no grader: add a `grader` column or pass --grader ({', '.join(graders.NAMES)})")
    if grader != graders.JUDGE:
        graders.grader(grader, expected)  # a bad pattern is refused now, before any call is paid for
    if isinstance(row.get("expected"), list | dict) and grader in ("exact", "contains", "regex"):
        raise InputError("`expected` should be text: use the regex grader for choices, json_schema for JSON")
    messages, tools = _messages(row), _objects(row.get("tools"), "tools")
    content = digest([messages, tools, grader, expected])
    if "id" in row and not text(row["id"]):
        raise InputError("the id is empty")
    return Example(
        id=text(row["id"]) if "id" in row else content[:16],
        content=content,
        messages=messages,
        tools=tools,
        grader=grader,
        expected=expected,
        slice=text(row.get("slice")) or None,
        cluster=text(row.get("cluster")) or None,
        must_pass=row.get("must_pass") == "1",
    )


def _messages(row: dict[str, Any]) -> list[dict[str, Any]]:
    """The system prompt, then earlier turns, then the input."""
    system, question = text(row.get("system")), row.get("input")
    messages = _objects(row.get("messages"), "messages")
    if isinstance(question, list):
        messages += _objects(question, "input")
    elif text(question):
        messages.append({"role": "user", "content": text(question)})
    if not messages:
        raise InputError("the input is empty")
    if not all(isinstance(message.get("role"), str) for message in messages):
        raise InputError("every message needs a `role`")
    return [{"role": "system", "content": system}, *messages] if system else messages


def _objects(cell: Any, column: str) -> list[dict[str, Any]]:
    kind = list[dict[str, Any]]
    try:
        if isinstance(cell, str):
            return msgspec.json.decode(cell.strip() or "[]", type=kind)
        return msgspec.convert(cell or [], kind)
    except (msgspec.DecodeError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"`{column}` should be a JSON list of objects: {error}") from None
