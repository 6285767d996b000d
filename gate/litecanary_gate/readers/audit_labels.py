"""Trusted labels kept in a table of their own: id, baseline, candidate."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from litecanary.errors import InputError
from litecanary_gate.readers.files import naming
from litecanary_gate.readers.tabular.reader import read_plain
from litecanary_gate.readers.tabular.table import read_table
from litecanary_gate.results import Results, Selection
from litecanary_gate.text import some


def with_audit(path: Path, baseline: Results, candidate: Results) -> list[Results]:
    table = read_table(path, ("id", "baseline", "candidate"))
    runs = []
    with naming(path):
        for side, run in (("baseline", baseline), ("candidate", candidate)):
            labels = read_plain(path, table, Selection(system=side, side=side, scale_stated=True))
            trusted = dict(zip(labels.ids, labels.scores.tolist(), strict=True))
            if len(trusted) < len(labels.ids):
                raise InputError("should have one row per example, labelled on the mean of its repeats")
            if unknown := sorted(trusted.keys() - set(run.ids)):
                raise InputError(f"labels examples that the {side} does not have: {some(unknown)}")
            if np.isnan(labels.scores).all():
                raise InputError(f"has no label for the {side}")
            runs.append(replace(run, audit=np.array([trusted.get(name, np.nan) for name in run.ids])))
    return runs
