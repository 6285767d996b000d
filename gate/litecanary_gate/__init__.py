"""The offline gate: a candidate's evaluation results compared with the baseline's, example by example."""

from litecanary_gate.compare import gate
from litecanary_gate.output.report import Report
from litecanary_gate.policy import GatePolicy
from litecanary_gate.readers import read_results
from litecanary_gate.results import Results, Selection

__all__ = ["GatePolicy", "Report", "Results", "Selection", "gate", "read_results"]
