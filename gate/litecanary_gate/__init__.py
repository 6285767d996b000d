"""The offline gate: a candidate's evaluation results held against the baseline's, example by example."""

from litecanary_gate.comparison import gate
from litecanary_gate.policy import GatePolicy
from litecanary_gate.readers import read_results
from litecanary_gate.report import Report
from litecanary_gate.results import Results, Selection

__all__ = ["GatePolicy", "Report", "Results", "Selection", "gate", "read_results"]
