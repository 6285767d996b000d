"""A rollout's policy, with its defaults."""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, ValidationInfo, create_model, field_validator, model_validator

from litecanary.common.durations import DAY, HOUR
from litecanary.common.patterns import check_syntax, matcher
from litecanary.config.audience import AudienceConfig
from litecanary.config.base import Count, Duration, Fraction, Number, Settings
from litecanary.config.metrics import BILL_CHECKS, FLAG_RATES, Metric
from litecanary.errors import InputError
from litecanary.models.answers import ANSWER_CHECKS, Aspect, read_aspects

FEEDBACK_WINDOW = 48 * HOUR  # seconds after a request in which feedback is taken, and de-duplicated
JUDGE_SIGNAL = "judge"

Mode = Literal["enforce", "watch", "off"]
Increase = Annotated[Number, Field(gt=0, le=1000)]
Rate = Annotated[Number, Field(ge=1e-6, le=1)]
ErrorRate = Annotated[Number, Field(gt=0, le=0.25)]
Label = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")]


class CheckConfig(Settings):
    mode: Mode = "enforce"

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        """`off`, `on` and `watch` stand for a mode, and a check that is spelled out is enforced."""
        settings = {"mode": value} if isinstance(value, bool | str) else value
        if not isinstance(settings, dict):
            return settings
        mode = settings.get("mode", "enforce")
        return {**settings, "mode": "off" if mode is False else "enforce" if mode in (True, "on") else mode}


class RateConfig(CheckConfig):
    margin: Fraction = 0.02


class ErrorsConfig(RateConfig):
    margin: Fraction = 0.01
    ceiling: Rate = 0.10


class FeedbackConfig(CheckConfig):
    margin: Fraction = 0.02
    max_complaint_increase: Increase = 0.5
    required: bool = False


class RefusalsConfig(RateConfig):
    patterns: list[Annotated[str, Field(min_length=1, max_length=500)]] = Field(default=[], max_length=100)

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            check_syntax(pattern)
        return patterns

    def check_linear(self) -> None:
        """For a policy that is newly given. One that is stored already must still open."""
        for pattern in self.patterns:
            try:
                matcher(pattern, ignore_case=True)
            except InputError as error:
                raise InputError(f"checks.refusals.patterns: {error}") from None


class BehaviourConfig(CheckConfig):
    margin: Fraction = 0.05
    expected: list[Aspect] = []  # changes that are meant

    @field_validator("expected", mode="before")
    @classmethod
    def _name_aspects(cls, given: object) -> list[Aspect]:
        return read_aspects(given if isinstance(given, list) else [given])


class LatencyConfig(CheckConfig):
    quantile: Annotated[Number, Field(ge=0.5, le=0.99)] = 0.95
    max_increase: Increase = 0.15
    slack: Duration = 0.05  # an increase smaller than this never decides


class CostConfig(CheckConfig):
    max_increase: Increase = 0.10


class LengthConfig(CheckConfig):
    max_increase: Increase = 0.5
    max_decrease: Fraction = 0.5


class SlicesConfig(CheckConfig):
    names: list[Label] = Field(default=[], max_length=32)
    margin: Fraction = 0.08

    @field_validator("names")
    @classmethod
    def _distinct(cls, names: list[str]) -> list[str]:
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{repeated[0]!r} is listed twice")
        return names


if TYPE_CHECKING:
    _FlagRates = Settings
else:
    _FlagRates = create_model(
        "_FlagRates", __base__=Settings, **{metric.name: (RateConfig, RateConfig()) for metric in FLAG_RATES}
    )


class ChecksConfig(_FlagRates):
    """Every rate in the registry has a key. Declare one here only to give it other settings or defaults."""

    errors: ErrorsConfig = ErrorsConfig()
    quality: FeedbackConfig = FeedbackConfig()
    refusals: RefusalsConfig = RefusalsConfig()
    malformed: RateConfig = RateConfig()
    behaviour: BehaviourConfig = BehaviourConfig()
    latency: LatencyConfig = LatencyConfig()
    cost: CostConfig = CostConfig()
    billed_cost: CheckConfig = CheckConfig()
    session_cost: CheckConfig = CheckConfig()
    first_content: LatencyConfig = LatencyConfig(mode="watch")
    output_length: LengthConfig = LengthConfig(mode="watch")
    signals: dict[Label, FeedbackConfig] = Field(default={}, max_length=16)
    slices: SlicesConfig = SlicesConfig()

    @field_validator("signals")
    @classmethod
    def _own_names(
        cls, signals: dict[str, FeedbackConfig], info: ValidationInfo
    ) -> dict[str, FeedbackConfig]:
        # 0.1.0 let signals have these two names, and its rollouts go on with those checks off.
        free = {name for name in ANSWER_CHECKS if name in info.data and info.data[name].mode == "off"}
        if taken := signals.keys() & {*cls.model_fields, JUDGE_SIGNAL, "split"} - free - {*BILL_CHECKS}:
            raise InputError(f"{min(taken)!r} is the name of a built-in check")
        return signals

    def mode_of(self, name: str) -> Mode:
        """A check on the bill is never stricter than `cost`."""
        modes = (getattr(self, name).mode, self.cost.mode if name in BILL_CHECKS else "enforce")
        return "off" if "off" in modes else "watch" if "watch" in modes else "enforce"

    def of(self, metric: Metric) -> Any:
        """The settings of a metric's check. Their class depends on the metric's kind."""
        return getattr(self, metric.name)


class JudgeConfig(Settings):
    model: str = Field(min_length=1)
    rubric: str = Field(min_length=1, max_length=20_000)
    sample_rate: Rate = 0.1
    margin: Fraction | None = None  # the quality margin, unless set
    params: dict[str, JsonValue] = {}


def judged_share(sample_rate: float, traffic: float) -> float:
    """The share of an arm's answers that is judged. The arms get equally many labels, if possible."""
    return min(1.0, max(sample_rate / 2, sample_rate - (1 - traffic)) / traffic)


class ShadowConfig(Settings):
    sample_rate: Rate = 0.1


class BackgroundConfig(Settings):
    """Caps on the calls that the judge and the shadow stage make."""

    max_concurrency: Annotated[Count, Field(ge=1, le=1000)] = 8  # for each worker
    max_spend: Annotated[Number, Field(gt=0)] = 25.0  # dollars for the rollout
    max_calls: Annotated[Count, Field(ge=1)] = 100_000  # the cap that holds for models with no price


class Policy(Settings):
    """A rollout's stages, and how much worse the candidate may be. `parse` takes the YAML file's keys.

    For example, `Policy.parse({"stages": [10, 100], "checks": {"errors": {"margin": 0.02}}})`.
    """

    stages: list[Annotated[Number, Field(ge=0.1, le=100)]] = Field(default=[5, 25, 50, 100], max_length=20)
    approval_before: list[Number] = []  # stages that wait for a person
    min_stage_time: Duration = 300.0
    min_stage_requests: Count = 50
    max_duration: Annotated[Duration, Field(gt=0)] = 72 * HOUR
    rollback_window: Annotated[Duration, Field(le=30 * DAY)] = DAY  # after a promotion
    holdback: Annotated[Number, Field(ge=0, le=50)] = 0.0  # percent, on the previous version meanwhile
    feedback_delay: Annotated[Duration, Field(le=FEEDBACK_WINDOW)] = 0.0
    false_promotion: ErrorRate = 0.05
    false_rollback: ErrorRate = 0.01
    sticky: Literal["session", "user", "none"] = "session"
    checks: ChecksConfig = ChecksConfig()
    judge: JudgeConfig | None = None
    shadow: ShadowConfig | None = None
    background: BackgroundConfig = BackgroundConfig()
    audience: AudienceConfig | None = None

    @classmethod
    def parse(cls, content: object, source: str = "policy") -> Self:
        policy = super().parse(content, source)
        policy.checks.refusals.check_linear()
        return policy

    @field_validator("judge", "shadow", mode="before")
    @classmethod
    def _off_is_absent(cls, value: object) -> object:
        return None if value is False or value == "off" else value

    @field_validator("stages")
    @classmethod
    def _rise_to_everything(cls, stages: list[float]) -> list[float]:
        if len(stages) < 2 or stages[-1] != 100 or any(low >= high for low, high in pairwise(stages)):
            raise InputError("should be rising percentages that start below 100 and end at 100")
        return stages

    @model_validator(mode="after")
    def _can_finish(self) -> Self:
        if unknown := set(self.approval_before) - set(self.stages[1:]):
            raise InputError(f"approval_before: {min(unknown):g} is not one of the stages after the first")
        if self.holdback and not self.rollback_window:
            raise InputError("holdback: lasts for the rollback_window, which is 0")
        if self.min_stage_time * len(self.first_stages + self.stages) > self.max_duration:
            raise InputError("max_duration: shorter than min_stage_time for every stage")
        return self

    def expecting(self, aspects: list[Aspect]) -> Self:
        """A copy in which these aspects of the answers are also expected to change."""
        behaviour = self.checks.behaviour
        behaviour = behaviour.model_copy(update={"expected": read_aspects([*behaviour.expected, *aspects])})
        return self.model_copy(update={"checks": self.checks.model_copy(update={"behaviour": behaviour})})

    @property
    def first_stages(self) -> list[float]:
        """Those that come before `stages`, for the first audience alone."""
        return self.audience.first.stages if self.audience and self.audience.first else []

    @property
    def user_signals(self) -> dict[str, FeedbackConfig]:
        """The feedback that applications may send, by name."""
        return {"quality": self.checks.quality, **self.checks.signals}

    @property
    def signals(self) -> dict[str, FeedbackConfig]:
        """All feedback, the judge's too."""
        if self.judge is None:
            return self.user_signals
        judged = FeedbackConfig(margin=self.judge.margin or self.checks.quality.margin, required=True)
        return {**self.user_signals, JUDGE_SIGNAL: judged}
