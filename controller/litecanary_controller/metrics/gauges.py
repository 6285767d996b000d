"""What Redis holds at the moment of a scrape, as gauges."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from litecanary.lifecycle.admission import OpenException
from litecanary.lifecycle.health import outage_warning
from litecanary.lifecycle.retirement import retirements
from litecanary.models.alias import AliasState
from litecanary.models.answers import BEHAVIOUR, Aspect
from litecanary.models.check_result import Verdict
from litecanary.models.fleet import Fleet
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.reporting.health import present_health
from litecanary.reporting.status import observed_share
from litecanary_controller.metrics.exposition import Reading, labels

MAX_NAMED_WORKERS = 100
VERDICTS = {Verdict.BLOCK: -1, Verdict.INCONCLUSIVE: 0, Verdict.PASS: 1}

MEANINGS = {
    "redis_up": "1 if this controller could read Redis for this scrape.",
    "leader": "1 if this controller leads.",
    "lag_seconds": "How far the leader is behind the outcomes stream.",
    "webhook_backlog_seconds": "The age of the oldest notice that a webhook has not taken.",
    "aliases": "Aliases that litecanary routes.",
    "workers": "Gateway workers that are reporting.",
    "workers_behind": "Workers that serve an older route than Redis has.",
    "workers_ahead": "Workers that serve a route which Redis has lost.",
    "worker_dropped_outcomes": "Outcomes that a worker has given up since it booted.",
    "worker_unrouted_requests": "Requests that a worker served from the config before it had routes.",
    "model_retirement_timestamp_seconds": "When LiteLLM's model list says that a model_name retires.",
    "alias_info": "The version that an alias serves now, apart from any candidate.",
    "alias_baseline_missing": "1 while a worker lacks the baseline's model, and serves the alias's entry.",
    "alias_differs_from_config": "1 while Redis and the LiteLLM config disagree on the baseline.",
    "alias_recovered_timestamp_seconds": "When state that Redis had lost was last put back.",
    "alias_baseline_down": "1 while nearly all of the baseline's calls fail.",
    "alias_health_share": "The share of the baseline's latest calls that fail, are malformed or are refused.",
    "alias_health_usual_share": "The same share in the alias's record.",
    "alias_health_changed": "1 while a check has credibly left the alias's record.",
    "alias_model_changed": "1 for a day after the provider named another model behind an unchanged entry.",
    "alias_rollback_blocked": "1 while a promotion should be rolled back, and there is no version to go to.",
    "rollout_window_end_timestamp_seconds": "Until when the promotion can be rolled back automatically.",
    "alias_unreadable": "1 while an alias's state cannot be read.",
    "obligations": "Waivers, expired waivers and owed evaluations.",
    "rollout_info": "The versions of an alias's latest rollout.",
    "rollout_phase": "1 for the phase that the latest rollout is in.",
    "rollout_weight": "The candidate's set share of traffic, from 0 to 1.",
    "rollout_observed_share": "The candidate's share of this stage's requests.",
    "rollout_awaiting_approval": "1 while the next stage waits for `litecanary advance`.",
    "rollout_answers_changed": "1 for each aspect of the answers whose change holds the rollout.",
    "rollout_ended_timestamp_seconds": "When the latest rollout ended.",
    "rollout_background_dollars": "What the judge and the shadow stage have spent.",
    "rollout_background_capped": "1 while a live rollout's judge and shadow stage are at their cap.",
    "check_estimate": "A check's best estimate, on the scale of its limit.",
    "check_low": "The low end of a check's interval.",
    "check_high": "The high end of a check's interval.",
    "check_limit": "The limit that a check's interval is held against.",
    "check_verdict": "-1 for BLOCK, 0 for INCONCLUSIVE, 1 for PASS.",
    "check_enforced": "0 if a check is only reported.",
}


def of_fleet(fleet: Fleet, revisions: Mapping[str, int]) -> Iterator[Reading]:
    """`revisions` are the newest, by alias."""
    workers = fleet.workers
    yield "workers", "", len(workers)
    yield "workers_behind", "", sum(_is_behind(worker.revisions, revisions) for worker in workers)
    yield "workers_ahead", "", sum(bool(worker.ahead) for worker in workers)
    for name, counts in (
        ("worker_dropped_outcomes", {worker.id: worker.dropped for worker in workers if worker.dropped}),
        ("worker_unrouted_requests", {worker.id: worker.unrouted for worker in workers if worker.unrouted}),
    ):
        for worker_id, count in sorted(counts.items())[:MAX_NAMED_WORKERS]:
            yield name, labels(worker=worker_id), count
    for model, day in retirements(fleet).items():
        yield "model_retirement_timestamp_seconds", labels(model=model), day.timestamp()


def of_alias(state: AliasState, exceptions: Iterable[OpenException]) -> Iterator[Reading]:
    alias = labels(alias=state.alias)
    yield "alias_info", f"{alias},{labels(version=state.serving.name)}", 1
    yield "alias_baseline_missing", alias, state.missing_baseline is not None
    yield "alias_differs_from_config", alias, state.differs_from_config
    yield "alias_baseline_down", alias, outage_warning(state) is not None
    yield from _of_health(state, alias)
    yield "alias_recovered_timestamp_seconds", alias, state.recovered_at
    if state.rollout:
        yield from _of_rollout(state.rollout, alias)
    for kind, count in Counter(one.kind for one in exceptions).items():
        yield "obligations", f"{alias},{labels(kind=kind)}", count


def _of_health(state: AliasState, alias: str) -> Iterator[Reading]:
    health, window = present_health(state), state.window
    for check in health.checks:
        own = f"{alias},{labels(check=check.name)}"
        yield "alias_health_changed", own, check.has_changed
        if check.name != BEHAVIOUR:
            yield "alias_health_share", own, check.share
            yield "alias_health_usual_share", own, check.usual
    yield "alias_model_changed", alias, health.model_change is not None
    yield "alias_rollback_blocked", alias, bool(window and window.obstacle)
    yield "rollout_window_end_timestamp_seconds", alias, window.ends_at if window else None


def _is_behind(served: Mapping[str, int], newest: Mapping[str, int]) -> bool:
    return any(served.get(alias, 0) < revision for alias, revision in newest.items())


def _of_rollout(rollout: Rollout, alias: str) -> Iterator[Reading]:
    live = rollout.phase.live
    versions = labels(baseline=rollout.baseline.name, candidate=rollout.candidate.name)
    yield "rollout_info", f"{alias},{versions}", 1
    for phase in Phase:
        yield "rollout_phase", f'{alias},phase="{phase}"', rollout.phase is phase
    yield "rollout_weight", alias, rollout.weight
    yield "rollout_observed_share", alias, observed_share(rollout) if live else None
    yield "rollout_awaiting_approval", alias, rollout.awaits_approval
    for aspect in Aspect if live else ():
        yield "rollout_answers_changed", f'{alias},aspect="{aspect}"', aspect in rollout.changed_aspects
    yield "rollout_ended_timestamp_seconds", alias, rollout.ended_at
    if rollout.policy.makes_background_calls:
        yield "rollout_background_dollars", alias, rollout.spending.dollars
        yield "rollout_background_capped", alias, live and rollout.spending.capped
    for check in rollout.checks:
        own, (low, high) = f"{alias},{labels(check=check.name)}", check.interval or (None, None)
        yield "check_estimate", own, check.estimate
        yield "check_low", own, low
        yield "check_high", own, high
        yield "check_limit", own, check.limit
        yield "check_verdict", own, VERDICTS[check.verdict]
        yield "check_enforced", own, check.enforced
