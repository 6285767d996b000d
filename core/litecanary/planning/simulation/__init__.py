"""Rollouts on made-up traffic whose truth is known."""

from litecanary.planning.simulation.runner import Ending, Summary, simulate, summarise
from litecanary.planning.simulation.workload import Arm, Workload

__all__ = ["Arm", "Ending", "Summary", "Workload", "simulate", "summarise"]
