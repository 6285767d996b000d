"""Rescales scores to 0 to 1, the scale of the margins. A scale is never guessed."""

from dataclasses import replace

import numpy as np

from litecanary.errors import InputError
from litecanary_gate.policy import GatePolicy
from litecanary_gate.results import Floats, Results
from litecanary_gate.text import brief


def rescaled(results: Results, policy: GatePolicy) -> Results:
    if np.isnan(results.scores).all():
        raise InputError(f"{results.source or results.system}: no example has a score")
    _check_scale_is_used(results, policy)
    scores, audit = _shares(results.scores, "score", results, policy), results.audit
    # Trusted labels are often plain pass or fail, whatever scale the judge uses.
    if audit is not None and not np.isin(audit[~np.isnan(audit)], (0, 1)).all():
        audit = _shares(audit, "trusted label", results, policy)
    # A call that earned marks was answered, whatever is noted beside it.
    errors = None if results.errors is None else results.errors & ~(scores > 0)
    return replace(results, scores=scores, audit=audit, errors=errors)


def check_pass_mark(baseline: Results, candidate: Results, mark: float | None) -> None:
    """A mark from another scale fails everything or passes everything, and so hides any loss."""
    if mark is None or np.isnan(baseline.scores).all():
        return
    worst, best = np.nanmin(baseline.scores), np.nanmax(baseline.scores)
    if mark > best or (mark <= 1 <= worst and best > 1):
        raise InputError(
            f"the pass mark of {mark:g} does not fit the baseline's scores of {worst:g} to {best:g}; "
            "state it on their scale"
        )
    if (theirs := np.nanmax(candidate.scores, initial=0)) >= 4 * best > 0:
        raise InputError(
            f"the baseline's scores reach {best:g} and the candidate's {theirs:g}; put both on one scale"
        )


def scale_note(policy: GatePolicy) -> str | None:
    low, high = policy.scale
    if policy.pass_mark is not None:
        return f"A score of {policy.pass_mark:g} or more counts as a pass."
    if (low, high) == (0, 1):
        return None
    return (
        f"Scores of {low:g} to {high:g} are shown as 0% to 100%: the margin of "
        f"{policy.margin * 100:g} points is {policy.margin * (high - low):.3g} on their own scale."
    )


def _shares(values: Floats, noun: str, results: Results, policy: GatePolicy) -> Floats:
    if policy.pass_mark is not None:
        return np.where(np.isnan(values), np.nan, values >= policy.pass_mark)
    low, high = policy.scale
    shares = (values - low) / (high - low)
    # A similarity computed in single precision can be slightly over 1.
    if len(outside := np.flatnonzero((shares < -1e-6) | (shares > 1 + 1e-6))):
        raise InputError(
            f"{results.source or results.system}: {noun}s run from {np.nanmin(values):g} to "
            f"{np.nanmax(values):g}, outside {low:g} to {high:g} ({brief(results.ids[outside[0]])} has "
            f"{values[outside[0]]:g}); state their scale, as in --scale 1-5, or give a --pass-mark"
        )
    return shares.clip(0, 1)


def _check_scale_is_used(results: Results, policy: GatePolicy) -> None:
    """Scores of 0 to 1 read as 0 to 100 would shrink every loss a hundredfold, and so pass."""
    low, high = policy.scale
    best = float(np.nanmax(results.scores))
    if policy.pass_mark is None and high > 1 and low < best <= max(1, low + (high - low) / 10):
        raise InputError(
            f"{results.source or results.system}: the best score is {best:g}, "
            f"so these scores do not look like the stated scale of {low:g} to {high:g}"
        )
