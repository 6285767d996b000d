"""Whether failures that nothing rescued are the promoted version's own, or an outage of both versions.

Requests are split at random, so between equal versions a failure is as likely to fall on either. That holds
however failures cluster in time or in sessions.
"""

from math import exp, log, sqrt

from litecanary.models.rollback_window import Probe, Tally

SHORTEST_SECONDS = 120.0  # failures may come in bursts
LONGEST_WAIT = 330.0  # for a result of the previous version: long enough for a call that hangs to time out
ODDS = (1.5, 3.0, 30.0)  # that a failure falls on the promoted version, if it is worse
FEWEST_CALLS, FEWEST_FAILURES = 16, 16
SOUND_RATE = 0.02  # a version that fails no more than this is in no outage


def finding(probe: Probe, previous: str, now: float) -> str | None:
    """A sentence, if the promoted version is to blame."""
    new, old, unsplit = probe.promoted, probe.previous, probe.unsplit
    if old.calls and new.rate - old.rate > probe.ceiling and _is_credibly_worse(new, old, probe.chance):
        return f"With requests split at random, it then failed {new} calls, and {previous} {old}."
    is_failing = unsplit.failed >= max(FEWEST_FAILURES, probe.ceiling * (unsplit.calls + new.calls))
    is_untried = not old.calls and now - probe.since >= LONGEST_WAIT
    if is_failing and old.rate <= SOUND_RATE and (is_untried or finds_no_difference(probe, now)):
        return f"It then failed {unsplit} calls that could not be sent to {previous}."
    return None


def finds_no_difference(probe: Probe, now: float) -> bool:
    """To be wrong here costs little: failures that go on begin another probe."""
    arms = probe.promoted, probe.previous
    new, old = rates = [(arm.failed + 1) / (arm.calls + 2) for arm in arms]
    error = sqrt(sum(rate * (1 - rate) / (arm.calls + 2) for rate, arm in zip(rates, arms, strict=True)))
    has_calls = all(arm.calls for arm in arms)
    return has_calls and now - probe.since >= SHORTEST_SECONDS and new - old + 2 * error < probe.ceiling


def is_previous_sound(probe: Probe) -> bool | None:
    """Whether it answers most calls. In a partial outage, most of the first few often fail by chance."""
    old = probe.previous
    if old.calls >= FEWEST_CALLS:
        return old.rate < 0.5
    return False if old.failed >= 4 and old.rate > 0.75 else None


def _is_credibly_worse(new: Tally, old: Tally, chance: float) -> bool:
    """A likelihood ratio, which may be read at any time."""
    # The new version has over half of the calls if the other's are slow, or a worker sends it none.
    share = max(new.calls / (new.calls + old.calls), 0.5)
    failures = new.failed + old.failed
    logs = (new.failed * log(odds) - failures * log(odds * share + 1 - share) for odds in ODDS)
    return sum(exp(min(one, 100)) for one in logs) / len(ODDS) >= 1 / chance
