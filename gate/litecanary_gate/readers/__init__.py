"""Results files, recognised by what is in them."""

from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from zipfile import is_zipfile

from litecanary.errors import InputError
from litecanary_gate.readers.files import is_json, json_objects, naming
from litecanary_gate.readers.formats import deepeval, inspect_ai, lm_eval, native, promptfoo, promptfoo_csv
from litecanary_gate.readers.tabular import column_roles
from litecanary_gate.readers.tabular.reader import read_plain
from litecanary_gate.readers.tabular.table import read_table
from litecanary_gate.readers.tabular.workbook import is_workbook
from litecanary_gate.results import Results, Selection
from litecanary_gate.text import some


def read_results(source: str | PathLike[str], selection: Selection | None = None) -> Results:
    """Reads one system's results from a table or an evaluation tool's output. Raises `InputError` if faulty.

    The format is detected. `selection` picks from a file that holds several systems or scorers.
    """
    path, selection = Path(source), selection or Selection()
    if unknown := sorted(selection.fields.keys() - set(column_roles.NAMEABLE)):
        raise InputError(
            f"no field can be named for {some(unknown)}; only for {', '.join(column_roles.NAMEABLE)}"
        )
    with naming(path):
        return replace(_read(path, selection), source=str(path))


def _read(path: Path, selection: Selection) -> Results:
    if path.is_dir():
        return lm_eval.read_folder(path, selection)
    if path.suffix.lower() == ".eval" or (path.is_file() and is_zipfile(path) and not is_workbook(path)):
        return inspect_ai.read_archive(path, selection)
    if not is_workbook(path) and is_json(path) and (results := _read_tool_json(path, selection)):
        return results
    table = read_table(path, column_roles.KNOWN)
    if promptfoo_csv.is_export(table):
        return promptfoo_csv.read_export(table, selection)
    return read_plain(path, table, selection)


def _read_tool_json(path: Path, selection: Selection) -> Results | None:
    objects = json_objects(path)
    line, first = next(objects, (0, {}))
    if native.FORMAT_KEY in first:
        return native.read_native(first, objects, selection)
    if promptfoo.is_row(first):
        return promptfoo.read_rows(chain([(line, first)], objects), selection)
    if promptfoo.is_document(first):
        return promptfoo.read_document(first, selection)
    if inspect_ai.is_log(first):
        return inspect_ai.read_log(first, selection)
    if lm_eval.is_samples(first):
        return lm_eval.read_samples(path, selection)
    if lm_eval.is_summary(first):
        return lm_eval.read_run(path, selection)
    if deepeval.is_run(first):
        return deepeval.read_run(path, first, selection)
    return None
