"""Running an evaluation set against named versions, through the gateway."""

from litecanary_gate.evaluation.client import Gateway
from litecanary_gate.evaluation.judging import JudgeFile
from litecanary_gate.evaluation.results_file import ResultsFile
from litecanary_gate.evaluation.runner import Evaluation
from litecanary_gate.evaluation.sets import EvaluationSet, read_set

__all__ = ["Evaluation", "EvaluationSet", "Gateway", "JudgeFile", "ResultsFile", "read_set"]
