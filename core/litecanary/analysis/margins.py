"""The wider margins of the early stages.

A loss this much wider, on the share of traffic `step`, keeps the alias as a whole within the margin.
"""

WIDEST_MARGIN = 0.5


def widened_increase(increase: float, step: float) -> float:
    return increase / step


def widened_margin(margin: float, step: float) -> float:
    """For a share, which cannot fall by more than all of it."""
    return min(widened_increase(margin, step), max(margin, WIDEST_MARGIN))
