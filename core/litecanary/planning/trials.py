"""Simulated rollouts of one policy on given traffic, for a range of true gaps."""

from dataclasses import dataclass, replace

from litecanary.analysis.canary import Canary
from litecanary.analysis.sample_size import seconds_to_promotion
from litecanary.common.durations import format_duration
from litecanary.config.metrics import BILLED_COST, RATES, SESSION_COST
from litecanary.config.policy import JUDGE_SIGNAL, Policy
from litecanary.errors import InputError
from litecanary.models.answers import BEHAVIOUR
from litecanary.models.phase import Phase
from litecanary.planning.simulation import Ending, VersionProfile, Workload, simulate
from litecanary.planning.traffic_warning import needs

GAPS = (-1, 0, 0.5, 1, 2, 4)  # the candidate's true loss, in margins
USUAL_SEVERAL_CALLS = 0.4
MORE_MALFORMED, CHANGED = 0.1, 0.2  # of the answers of the two candidates that need no labels to be stopped
USUAL_CACHE_HITS, USUAL_CALLS, MORE_CALLS = 0.9, 2, 3
ENOUGH = 20_000  # requests, after which only the checks on labels still lack evidence
LONGEST_STAGE = 30_000  # simulated requests
MOST_NEEDED, LONGEST_ROLLOUT = 250_000, 1_000_000
GIVE_UP_AFTER = 8  # a rollout that is open after this many times the usual need is taken to stay so


@dataclass(frozen=True)
class Trials:
    """Busy traffic is simulated in part, so that the time that planning takes does not grow with it.

    Requests without a label are thinned out by `thinning`. A stage whose minimum time would still hold over
    LONGEST_STAGE requests is cut short by `skipped` seconds, which are added back where the stage is passed.
    """

    policy: Policy
    workload: Workload
    measure: str  # the check whose truth varies
    margin: float
    thinning: float
    skipped: float
    most: float  # simulated requests in one rollout

    @classmethod
    def of(cls, policy: Policy, request_rate: float, label_rate: float, quality: float) -> "Trials":
        wanted = needs(policy, request_rate, label_rate, quality)
        signals = [name for name in wanted if name in policy.signals]
        measure = min(signals, key=lambda name: wanted[name].margin, default="errors")
        margin = wanted[measure].margin if signals else policy.checks.errors.margin

        def requests(names: list[str]) -> float:
            untimed = policy.model_copy(update={"min_stage_time": 0})
            seconds = seconds_to_promotion(untimed, request_rate, [wanted[name] for name in names])
            return request_rate * min(seconds, policy.max_duration)

        labelled, judged = label_rate / request_rate, policy.judge.sample_rate if policy.judge else 0.0
        # The judge samples the small arm most heavily, and none of its labels may be thinned out.
        densest = max(labelled, judged * 50 / min(policy.stages[0], 100 - policy.stages[-2]), 1e-9)
        others = max(ENOUGH, 4 * requests([name for name in wanted if name not in signals]))
        usual = max(requests(signals), request_rate * policy.min_stage_time) if signals else 0
        thinning = max(min(1 / densest, usual / others), 1.0)
        if (needed := requests(list(wanted))) / thinning > MOST_NEEDED:
            raise InputError(
                f"these margins need about {needed:,.0f} requests, in "
                f"{format_duration(needed / request_rate)}: that is more than plan simulates"
            )
        rate = request_rate / thinning
        stage_time = min(policy.min_stage_time, LONGEST_STAGE / rate)
        skipped = policy.min_stage_time - stage_time
        changes = {
            "min_stage_time": stage_time,
            "min_stage_requests": round(policy.min_stage_requests / thinning),
            "max_duration": policy.max_duration - skipped * len(policy.stages),
            "approval_before": [],
            "shadow": None,
            "audience": None,
        }
        usual_rates = {metric.column: metric.usual_rate for metric in RATES}
        arm = VersionProfile(
            quality, usual_rates.pop("failed"), usual_rates.pop("refused"), flags=usual_rates
        )
        if BEHAVIOUR in wanted:
            arm = replace(arm, several_calls=USUAL_SEVERAL_CALLS)
        from_users = tuple(name for name in {"quality", *signals} if name != JUDGE_SIGNAL)
        # Thinning must not make rare labels common enough for promotion to wait for them.
        share = labelled * (thinning if "quality" in signals or len(from_users) > 1 else 1)
        workload = Workload(arm, arm, rate, share, from_users, judged * thinning)
        most = min(GIVE_UP_AFTER * needed / thinning, LONGEST_ROLLOUT) + rate * stage_time * len(
            policy.stages
        )
        return cls(policy.model_copy(update=changes), workload, measure, margin, thinning, skipped, most)

    @property
    def candidates(self) -> dict[float, VersionProfile]:
        """By the true difference from the baseline, where that is possible."""
        arm = self.workload.baseline
        if self.measure == "errors":
            rates = {gap * self.margin: arm.errors + gap * self.margin for gap in GAPS}
            return {gap: replace(arm, errors=rate) for gap, rate in rates.items() if 0 <= rate <= 1}
        rates = {-gap * self.margin + 0.0: arm.quality - gap * self.margin for gap in GAPS}
        return {gap: replace(arm, quality=rate) for gap, rate in rates.items() if 0 <= rate <= 1}

    @property
    def answer_candidates(self) -> dict[str, tuple[float, VersionProfile]]:
        """For each check that reads answers, a share of answers and a candidate that spoils that share."""
        arm, found = self.workload.baseline, {}
        # Thinning would make these checks seem slower than they are.
        if self.policy.checks.malformed.mode == "enforce" and self.thinning == 1:
            flags = arm.flags | {"malformed": arm.flags["malformed"] + MORE_MALFORMED}
            found["malformed"] = MORE_MALFORMED, replace(arm, flags=flags)
        if arm.several_calls is not None:
            found[BEHAVIOUR] = CHANGED, replace(arm, several_calls=arm.several_calls - CHANGED)
        return found

    @property
    def costly_pairs(self) -> dict[str, tuple[VersionProfile, VersionProfile]]:
        """For each check on the bill, a baseline and a candidate that only this check stops."""
        arm, found = self.workload.baseline, {}
        if self.thinning == 1 and self.policy.checks.mode_of(BILLED_COST) == "enforce":
            found[BILLED_COST] = replace(arm, cache_hits=USUAL_CACHE_HITS), replace(arm, cache_hits=0.0)
        if (
            self.thinning == 1
            and self.policy.checks.mode_of(SESSION_COST) == "enforce"
            and self.policy.sticky != "none"
        ):
            found[SESSION_COST] = replace(arm, calls=USUAL_CALLS), replace(arm, calls=MORE_CALLS)
        return found

    def run(self, seed: int) -> list[Ending]:
        """One rollout for each of `candidates`, then `answer_candidates`, then `costly_pairs`."""
        arms = [*self.candidates.values(), *(arm for _, arm in self.answer_candidates.values())]
        pairs = [*((self.workload.baseline, arm) for arm in arms), *self.costly_pairs.values()]
        return [self.rollout(arm, [seed, number], baseline) for number, (baseline, arm) in enumerate(pairs)]

    def rollout(
        self, candidate: VersionProfile, seed: list[int], baseline: VersionProfile | None = None
    ) -> Ending:
        policy = self.policy
        workload = replace(self.workload, baseline=baseline or self.workload.baseline, candidate=candidate)
        most = min(workload.rate * policy.max_duration + 1, self.most)
        batch = max(min(int(most / 20), 200), 1)
        canary = Canary(policy, 0.0, labelled=self.measure == "quality")
        ending = simulate(canary, workload, seed, batch=batch, growth=0.12, max_requests=most)
        passed = policy.stages[: ending.stage + (ending.phase is Phase.PROMOTED)]
        rest = max(policy.max_duration - ending.seconds, 0) if ending.phase is Phase.RUNNING else 0
        unseen = self.skipped * len(passed) + rest
        exposed = self.skipped * sum(passed) / 100 + rest * canary.weight
        return replace(
            ending,
            exposure=round((ending.exposure + exposed * workload.rate) * self.thinning),
            requests=round((ending.requests + unseen * workload.rate) * self.thinning),
            seconds=ending.seconds + unseen,
        )
