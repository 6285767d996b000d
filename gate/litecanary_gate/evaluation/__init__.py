"""Running an evaluation set against named versions, through the gateway."""

from litecanary_gate.evaluation.client import GatewayClient
from litecanary_gate.evaluation.dataset import EvaluationSet, read_set
from litecanary_gate.evaluation.judge import JudgeFile
from litecanary_gate.evaluation.results_file import ResultsFile
from litecanary_gate.evaluation.runner import Evaluation

__all__ = ["Evaluation", "EvaluationSet", "GatewayClient", "JudgeFile", "ResultsFile", "read_set"]
