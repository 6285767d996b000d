"""Compares a sample of a judge's scores with trusted labels."""

import numpy as np
from msgspec import Struct

from litecanary_gate.results import Floats, Results


class JudgeAudit(Struct, frozen=True, kw_only=True):
    """How the judge errs on one system's answers. Half marks or more count as a pass."""

    labels: int
    false_pass: float | None  # of the answers that truly fail
    false_fail: float | None  # of those that truly pass
    bias: float  # the judge's mean score less the trusted one

    def text(self) -> str:
        rates = (("passes", self.false_pass, "bad"), ("fails", self.false_fail, "good"))
        errors = " and ".join(
            f"{verb} {rate:.1%} of {kind} answers" for verb, rate, kind in rates if rate is not None
        )
        return f"{errors}, a bias of {self.bias * 100:+.1f} points on {self.labels:,} trusted labels"


def judge_audit(results: Results) -> JudgeAudit | None:
    if results.audit is None or not (labelled := ~np.isnan(results.audit - results.scores)).any():
        return None
    judged, trusted = results.scores[labelled], results.audit[labelled]
    good = trusted >= 0.5
    return JudgeAudit(
        labels=len(trusted),
        false_pass=None if good.all() else float(np.mean(judged[~good] >= 0.5)),
        false_fail=float(np.mean(judged[good] < 0.5)) if good.any() else None,
        bias=float(np.mean(judged - trusted)),
    )


def corrected(scores: Floats, corrections: Floats) -> tuple[Floats, float] | None:
    """Values whose mean is the prediction-powered estimate, and how many examples one label represents.

    The estimate is the judge's mean plus the mean correction on the audited examples. Each of those
    is weighted by all that it represents, so the spread of the values includes the audit's uncertainty.
    """
    audited = ~np.isnan(corrections)
    if not audited.any():
        return None
    weight = len(scores) / int(audited.sum())
    shift = corrections[audited].mean()
    return scores + shift + weight * np.where(audited, corrections - shift, 0), weight
