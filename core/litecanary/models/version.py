"""Versions, and the LiteLLM entries behind them."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

from msgspec import Struct, field

from litecanary.common.hashing import digest
from litecanary.common.serialization import Stored

TEXT_MODES = ("chat", "completion", "responses")  # LiteLLM's modes that can have a rollout


class Prompt(Struct, frozen=True):
    """A system prompt, and how it joins the application's own. `edit` puts `text` in place of `find`."""

    mode: Literal["prepend", "append", "replace", "edit"]
    text: str
    find: str = ""


class Version(Stored, kw_only=True):
    """An immutable model, prompt and parameters. A parameter set to None is taken out of the request."""

    name: str
    model: str  # a LiteLLM model_name
    prompt: Prompt | None = None
    params: dict[str, Any] = field(default_factory=dict)
    # Generation parameters kept from the baseline's entry. As in an entry, a request's own value wins.
    # None takes out one that this version's own entry sets.
    defaults: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def plain(cls, model: str) -> "Version":
        """A LiteLLM entry with nothing added."""
        return cls(name=model, model=model)


class Deployment(Struct, kw_only=True):
    """One item of a LiteLLM `model_list`, without its credentials."""

    params: dict[str, Any]  # litellm_params
    info: dict[str, Any] = field(default_factory=dict)  # model_info
    withheld: list[str] = field(default_factory=list)  # the names of the credentials


class ModelEntry(Struct, kw_only=True, dict=True):
    """One model_name of a LiteLLM config. It never holds a credential.

    Release 0.1.0 left out too much, such as `stop_token_ids`, and its hashes are in stored rollouts and
    sealed records. So `deployments` and `hash` stay as they were, and `shapes` and `full_hash` are exact.
    For most entries the two are the same.
    """

    deployments: list[dict[str, Any]]
    mode: str = "chat"
    input_price: float | None = None  # dollars a token; None when LiteLLM has no price
    output_price: float | None = None
    retires: str | None = None  # the earliest retirement among the deployments, as YYYY-MM-DD
    shapes: list[dict[str, Any]] = field(default_factory=list)  # the litellm_params that shape an answer
    config: list[Deployment] = field(default_factory=list)

    @cached_property
    def hash(self) -> str:
        return hash_of_shapes(self.deployments)

    @cached_property
    def full_hash(self) -> str:
        """Empty if the worker is too old to say."""
        return hash_of_shapes(self.shapes) if self.shapes else ""

    @property
    def known_shapes(self) -> list[dict[str, Any]]:
        return self.shapes or self.deployments

    def resolve(self, version: Version) -> "ResolvedVersion":
        return ResolvedVersion(version, self.hash, self.full_hash)

    def is_behind(self, arm: "ResolvedVersion") -> bool:
        """Whether this is still the entry that the version was resolved against."""
        return self.hash == arm.entry and _agree(self.full_hash, arm.full_entry)


class Catalog(Stored, kw_only=True):
    """The models that a gateway worker has."""

    models: dict[str, ModelEntry]


class ResolvedVersion(Struct, frozen=True):
    """A version, with the hash that its LiteLLM entry had when it was started or pinned."""

    version: Version
    entry: str = ""  # the ModelEntry's hash; empty until a worker has reported the model
    full_entry: str = ""  # its full_hash, where that is known

    @property
    def name(self) -> str:
        return self.version.name

    @property
    def hash(self) -> str:
        """Covers what shapes an answer, and no name. The baseline's hash covers what `defaults` came from."""
        return digest([self.full_entry or self.entry, self.version.prompt, self.version.params])

    @property
    def partial_hash(self) -> str:
        """The hash that release 0.1.0 gave this version."""
        return digest([self.entry, self.version.prompt, self.version.params])

    @property
    def prompt_hash(self) -> str | None:
        return digest(self.version.prompt) if self.version.prompt else None

    def is_same(self, other: "ResolvedVersion") -> bool:
        return (self.version, self.entry) == (other.version, other.entry) and _agree(
            self.full_entry, other.full_entry
        )


def is_wildcard(model: str) -> bool:
    """Whether LiteLLM reads this name as a pattern."""
    return "*" in model


def hash_of_shapes(shapes: Iterable[dict[str, Any]]) -> str:
    """Equal shapes count once, so that adding a second API key for a model is not an edit."""
    return digest(sorted({digest(shape) for shape in shapes}))


def _agree(one: str, other: str) -> bool:
    return one == other or not (one and other)
