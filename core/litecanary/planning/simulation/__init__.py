"""Rollouts on made-up traffic whose truth is known."""

from litecanary.planning.simulation.runner import Ending, Summary, simulate, summarise
from litecanary.planning.simulation.workload import VersionProfile, Workload

__all__ = ["Ending", "Summary", "VersionProfile", "Workload", "simulate", "summarise"]
