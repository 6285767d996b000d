"""Versions, and the LiteLLM entries behind them."""

from functools import cached_property
from typing import Any, Literal

from msgspec import Struct, field

from litecanary.common.hashing import digest
from litecanary.common.serialization import Stored


class Prompt(Struct, frozen=True):
    """A system prompt, and how it meets the application's own. `edit` puts `text` in place of `find`."""

    mode: Literal["prepend", "append", "replace", "edit"]
    text: str
    find: str = ""


class Version(Stored, kw_only=True):
    """An immutable model, prompt and parameters. A parameter set to None is taken out of the request."""

    name: str
    model: str  # a LiteLLM model_name
    prompt: Prompt | None = None
    params: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def plain(cls, model: str) -> "Version":
        """A LiteLLM entry with nothing added."""
        return cls(name=model, model=model)


class ModelEntry(Struct, kw_only=True, dict=True):
    """One model_name of a LiteLLM config."""

    deployments: list[dict[str, Any]]  # the litellm_params that shape an answer, never a credential
    mode: str = "chat"
    input_price: float | None = None  # dollars a token; None when LiteLLM has no price
    output_price: float | None = None
    retires: str | None = None  # the earliest retirement among the deployments, as YYYY-MM-DD

    @cached_property
    def hash(self) -> str:
        return digest(sorted(digest(deployment) for deployment in self.deployments))


class Catalog(Stored, kw_only=True):
    """The models that a gateway worker has."""

    models: dict[str, ModelEntry]


class ResolvedVersion(Struct, frozen=True):
    """A version, tied to the entry that was behind it when it took its place."""

    version: Version
    entry: str = ""  # the ModelEntry's hash; empty until a worker has reported the model

    @property
    def name(self) -> str:
        return self.version.name

    @property
    def hash(self) -> str:
        """Covers what shapes an answer, and no name."""
        return digest([self.entry, self.version.prompt, self.version.params])

    @property
    def prompt_hash(self) -> str | None:
        return digest(self.version.prompt) if self.version.prompt else None
