"""Results files, recognised by what is in them."""

from dataclasses import replace
from pathlib import Path

from litecanary_gate.readers import native, roles
from litecanary_gate.readers.files import is_json, json_objects, naming
from litecanary_gate.readers.plain import read_plain
from litecanary_gate.readers.tables import read_table
from litecanary_gate.results import Results, Selection


def read_results(path: Path, selection: Selection | None = None) -> Results:
    with naming(path):
        return replace(_read(path, selection or Selection()), source=str(path))


def _read(path: Path, selection: Selection) -> Results:
    if is_json(path):
        objects = json_objects(path)
        _, first = next(objects, (0, {}))
        if native.FORMAT_KEY in first:
            return native.read_native(first, objects, selection)
    return read_plain(path, read_table(path, roles.KNOWN), selection)
