"""What the gateways emit. Rows are JSON arrays, so a new field goes at the end, with a default."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from litecanary.common.serialization import Stored

Amount = Annotated[float, Meta(ge=0, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]
Tokens = Annotated[int, Meta(ge=0, le=10**12)]
Unit = Annotated[int, Meta(ge=0, le=2**63 - 1)]  # a session's salted hash; 0 without a session
Traits = Annotated[int, Meta(ge=0, le=2**63 - 1)]  # a bit for each of models.answers.TRAITS

Failure = Literal[
    "",  # a usable answer
    "rate_limit",
    "timeout",
    "rejected",  # any other 4xx from the provider
    "provider_error",
    "broken_stream",
    "empty",
    "bad_tool_call",
    "abandoned",  # the caller gave up before the first content
]


class OutcomeRow(Struct, array_like=True, gc=False):
    """One client request, charged to the version that was assigned."""

    alias: str
    version: str
    rollout: str  # empty unless the request was randomised, and so is evidence
    revision: int
    weight: Share
    candidate: bool
    started: Amount
    failure: Failure
    latency: Amount
    first_content: Amount | None = None
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0
    cost: Amount | None = None  # dollars before the provider's cache discount; None without a price
    refused: bool = False
    unit: Unit = 0
    slice: str = ""
    rescued: bool = False
    client_left: bool = False  # the caller cut a stream after its first content, which is no failure
    request_id: str = ""  # only for one that `litecanary failures` may list
    flags: dict[str, bool] = field(default_factory=dict)  # by name; one that was not measured is absent
    status_code: int = 0  # the HTTP status of a failed call, if it had one
    left_out: str = ""  # why it is not evidence, or stayed on an earlier version: a LeftOut
    defect: str = ""  # a Defect, where the flag "malformed" is true
    traits: Traits | None = None  # None if the answer was not described
    characters: Tokens = 0
    billed_cost: Amount | None = None  # dollars as LiteLLM books them
    cached_tokens: Tokens = 0  # of the input, those that the provider's cache served
    provider_model: str = ""  # as the answer named it
    model_source: str = ""  # a hash of the deployment and the API, each of which may name it in its own way


class FeedbackRow(Struct, array_like=True, gc=False):
    """A score for one request, from the application or from the judge."""

    alias: str
    version: str
    rollout: str  # empty unless the score is evidence
    weight: Share
    candidate: bool
    started: Amount  # the request's
    name: str
    score: Share
    request_id: str
    unit: Unit = 0
    slice: str = ""
    excluded: bool = False  # the audience excludes the request's caller


class PairRow(Struct, array_like=True, gc=False):
    """A request and its shadow copy. Each pair is the baseline's value, then the candidate's."""

    alias: str
    rollout: str
    started: Amount
    failed: tuple[bool, bool]
    refused: tuple[bool, bool]
    score: tuple[Share | None, Share | None]
    latency: tuple[Amount, Amount]
    cost: tuple[Amount | None, Amount | None]
    flags: dict[str, tuple[bool, bool]] = field(default_factory=dict)  # those measured on both answers
    failure: str = ""  # the copy's failure class
    status_code: int = 0
    defect: str = ""  # the copy's
    traits: tuple[Traits | None, Traits | None] = (None, None)
    characters: tuple[Tokens, Tokens] = (0, 0)
    billed_cost: tuple[Amount | None, Amount | None] = (None, None)
    equal: bool = False  # the answers are, so no judge was asked
    unit: Unit = 0


class CallRow(Struct, array_like=True, gc=False):
    """A call that we made ourselves, for the judge or the shadow stage."""

    alias: str
    rollout: str
    purpose: Literal["judge", "shadow"]
    result: Literal["done", "failed", "shed"]
    cost: Amount = 0.0
    caught: bool = False  # the judge was tested with a known-bad answer, and told it from the real one
    missed: bool = False


class Batch(Stored, kw_only=True):
    """Numbered from 1 at each boot, so a retried write counts once and a gap shows a loss."""

    worker: str
    number: int
    sent_at: Amount
    outcomes: list[OutcomeRow] = field(default_factory=list)
    feedback: list[FeedbackRow] = field(default_factory=list)
    pairs: list[PairRow] = field(default_factory=list)
    calls: list[CallRow] = field(default_factory=list)
