"""Finds the rows and the column of a plain table that hold the scores. An ambiguous table is refused."""

from contextlib import suppress

import numpy as np

from litecanary.errors import InputError
from litecanary_gate.readers.tabular import column_roles, values
from litecanary_gate.readers.tabular.table import Table, key
from litecanary_gate.results import Selection, choose
from litecanary_gate.text import brief, some

# With the spellings of `score`, the words that make a table's only column of figures its scores.
_MEASURES = "value outcome status verdict ok right match em f1 precision recall reward quality similarity"
_SCORE_WORDS = {*column_roles.SPELLINGS["score"], *_MEASURES.split()}
_OUTCOMES = ("resolved", "solved", "succeeded", "passes")  # as agent benchmarks call their scores
_COUNTS = {"id", "calls", "tokens", "steps", "turns", "count", "num", "retries"}  # never a rival to a score
_LOWER_IS_BETTER = {
    "toxicity",
    "toxic",
    "hallucination",
    "bias",
    "loss",
    "perplexity",
    "wer",
    "cer",
    "distance",
}
_SAMPLE = 50  # cells that are read to classify a column


def rows_of_system(table: Table, selection: Selection) -> tuple[Table, str | None]:
    if "system" in selection.fields:
        found = [
            index for index in [column_roles.find("system", table.names, selection)] if index is not None
        ]
    else:
        found = [
            index for index, name in enumerate(table.names) if key(name) in column_roles.SPELLINGS["system"]
        ]
    columns = [values.texts(table.columns[index]) for index in found]
    varied = [column for column in columns if len(set(column)) > 1]
    ids = column_roles.find("id", table.names, selection)
    if not varied or (ids is not None and len(set(map(values.text, table.columns[ids]))) == len(table.lines)):
        # One system, though a router may have sent its examples to several models.
        name = next((column[0] for column in columns if column not in varied), None)
        return table, name if name and selection.system in (None, name) else None
    systems = [" ".join(parts) for parts in zip(*varied, strict=True)]
    by_side = selection.side if selection.shared and selection.side in map(str.lower, systems) else None
    system = choose(systems, selection.system or by_side, "system", selection.system_option)
    return table.where([row for row, name in enumerate(systems) if name == system]), system


def rows_of_scorer(table: Table, selection: Selection) -> tuple[Table, str | None]:
    index = column_roles.find("scorer", table.names, selection)
    if index is None or holds_scores(table, index):
        return table, None
    names = values.texts(table.columns[index])
    if len(set(names)) == 1:
        return table, names[0] if names[0] and selection.scorer in (None, names[0]) else None
    scorer = choose(names, selection.scorer, "scorer", "--scorer")
    return table.where([row for row, name in enumerate(names) if name == scorer]), scorer


def find(table: Table, selection: Selection, by_system: bool, by_scorer: bool) -> tuple[int, str | None]:
    """The column of scores, and the system's name if it took one to find it."""
    keys = [key(name) for name in table.names]
    scorer = selection.scorer if by_scorer else None
    system = selection.system if by_system else None
    if system is None and selection.shared and any(selection.side in name.split("_") for name in keys):
        system = selection.side
    other_roles = column_roles.KNOWN.difference(column_roles.SPELLINGS["score"], ["judge"]) | {
        key(name) for name in selection.fields.values()
    }
    free = [index for index, name in enumerate(keys) if name and name not in other_roles]
    if system is None and scorer is None:
        free = _likely(table, free)
    else:
        free = _matching(table, free, system, scorer)
    if not free:
        raise InputError(f"has no column of scores; call it `score`. Its columns: {some(table.names, 20)}")
    names = [table.names[index] for index in free]
    if len({keys[index] for index in free}) < len(free):
        raise InputError(f"two columns have the same name, among {some(names, 20)}; rename one")
    if len(free) > 1:
        options = selection.system_option
        remedy = "--scorer" if system and not scorer else options if scorer else f"--scorer, or {options}"
        raise InputError(f"holds {len(free)} columns of scores; choose with {remedy}: {some(names, 40)}")
    # The user may have given only a part of the system's name.
    whole = system is None or key(system) == system_stem(names[0], scorer)
    return free[0], system if whole else names[0]


def check_direction(name: str, selection: Selection) -> None:
    """If lower scores were better, a worse candidate would pass."""
    if selection.scorer is None and _LOWER_IS_BETTER.intersection(key(name).split("_")):
        raise InputError(
            f"lower seems to be better for {brief(name)!r}, and the gate takes only scores where higher is; "
            "invert it, or if higher is better, name it with --scorer"
        )


def check_scale(table: Table, index: int, selection: Selection) -> None:
    if not selection.scale_stated and max(_first_scores(table, index), default=0) > 1 + 1e-6:
        raise InputError("its scores go above 1; state their scale, as in --scale 1-5, or give a --pass-mark")


def system_stem(column: str, scorer: str | None) -> str:
    """What is left of a score column's name without the scorer's: `new` of `new_score`."""
    word = key(scorer or "score")
    return key(column).removesuffix(f"_{word}").removeprefix(f"{word}_")


def _likely(table: Table, free: list[int]) -> list[int]:
    """The columns that could be the scores, where the user has named none."""
    keys = {index: key(table.names[index]) for index in free}
    named = [i for i in free if keys[i] in column_roles.SPELLINGS["score"] or "score" in keys[i].split("_")]
    named = named or [i for i in free if keys[i].removeprefix("is_") in _OUTCOMES]
    free = [i for i in free if i in named or not _is_count(keys[i])]
    if len(named) == 1:
        if keys[named[0]] == "score":
            return named
        # Beside `correct`, `relevance` may be the scores too, but a count of tokens is too large.
        reach = max([10, *_first_scores(table, named[0])])
        rivals = [i for i in free if holds_scores(table, i) and max(_first_scores(table, i)) <= reach]
        return sorted({*named, *rivals})
    found = [index for index in free if holds_scores(table, index)]
    # The set's own `label` is the same in both runs, and so would pass any candidate.
    if len(found) == 1 and _SCORE_WORDS.isdisjoint(keys[found[0]].split("_")):
        raise InputError(
            f"has no column called `score`; if {table.names[found[0]]!r} holds the scores, and higher is "
            "better, say so with --scorer"
        )
    return found


def _is_count(name: str) -> bool:
    words = set(name.split("_"))
    return bool(words & _COUNTS) and not words & _SCORE_WORDS


def _matching(table: Table, free: list[int], system: str | None, scorer: str | None) -> list[int]:
    """The columns called by the system's name, the scorer's, or both in either order."""
    wanted = [name for name in (system, scorer) if name is not None]
    exact = {key(" ".join(wanted)), key(" ".join(reversed(wanted)))}
    if found := [index for index, name in enumerate(table.names) if key(name) in exact]:
        return [index for index in found if table.names[index] in wanted] or found
    scored = [index for index in free if holds_scores(table, index)]
    measures = [word for role in column_roles.PER_SYSTEM for word in column_roles.SPELLINGS[role]]
    padded = {index: f"_{key(table.names[index])}_" for index in scored}
    found = [
        index
        for index, name in padded.items()
        if all(f"_{key(word)}_" in name for word in wanted)
        and not any(f"_{word}_" in name for word in measures)
    ]
    if not found:
        listed = some([table.names[index] for index in scored], 40)
        raise InputError(f"has no column of scores for {' and '.join(map(repr, wanted))}; it has {listed}")
    return found


def holds_scores(table: Table, index: int) -> bool:
    """Most of its first cells that hold anything read as a score."""
    filled = sum(bool(values.text(cell)) for cell in table.columns[index][:_SAMPLE])
    return 2 * len(_first_scores(table, index)) > filled


def _first_scores(table: Table, index: int) -> list[float]:
    scores = []
    for cell in filter(values.text, table.columns[index][:_SAMPLE]):
        with suppress(InputError):
            scores.append(float(np.nan_to_num(values.numbers([cell, "0,5"], str)[0])))
    return scores
