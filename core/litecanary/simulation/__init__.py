"""Rollouts on made-up traffic whose truth is known."""

from litecanary.simulation.rollouts import Ending, Summary, simulate, summarise
from litecanary.simulation.traffic import Arm, Workload

__all__ = ["Arm", "Ending", "Summary", "Workload", "simulate", "summarise"]
