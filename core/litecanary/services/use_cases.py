"""Declaring a use case. Its route, permission, OpenAPI entry and client call all follow from that."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar, get_type_hints

import msgspec

from litecanary.errors import Forbidden, TooLarge
from litecanary.models.access import Permission, roles_with
from litecanary.models.actor import Actor
from litecanary.store.store import Store

API_PATH = "/api/v1"
MAX_BODY = 10_000_000  # bytes

F = TypeVar("F", bound=Callable[..., Any])

_DECLARED: dict[Callable[..., Any], "UseCase"] = {}


def check_body_size(size: int) -> None:
    if size > MAX_BODY:
        raise TooLarge(f"the request is larger than the API's limit of {MAX_BODY // 1_000_000} MB")


def use_case(permission: Permission, name: str = "", *, filters: bool = False) -> Callable[[F], F]:
    """Serves `function(store, [actor,] ...)` at POST /api/v1/NAME. msgspec must know its other types.

    A token that is limited to some aliases may call it only for those: the alias is the parameter `alias`,
    or that field of a parameter. With neither, such a token is refused, unless `filters` promises that the
    function keeps to `actor.sees`. The store that it gets lists no other alias.
    """

    def declare(function: F) -> F:
        _DECLARED[function] = UseCase(function, name or function.__name__, permission, filters)
        return function

    return declare


@dataclass(frozen=True)
class UseCase:
    function: Callable[..., Any]
    name: str
    permission: Permission
    filters: bool

    @staticmethod
    def of(function: Callable[..., Any]) -> "UseCase":
        return _DECLARED[function]

    @staticmethod
    def all() -> list["UseCase"]:
        from pkgutil import iter_modules

        for module in iter_modules(import_module(__package__).__path__):
            import_module(f"{__package__}.{module.name}")
        return sorted(_DECLARED.values(), key=lambda one: one.name)

    @property
    def path(self) -> str:
        return f"{API_PATH}/{self.name}"

    @cached_property
    def takes_actor(self) -> bool:
        return "actor" in inspect.signature(self.function).parameters

    @cached_property
    def arguments(self) -> type[msgspec.Struct]:
        """The request's body. A function that takes one Struct has that as its body."""
        hints = get_type_hints(self.function, include_extras=True)
        if self._takes_one_struct:
            only: type[msgspec.Struct] = hints[self._parameters[0].name]
            return only
        fields = [
            (one.name, hints[one.name], msgspec.NODEFAULT if one.default is one.empty else one.default)
            for one in self._parameters
        ]
        title = self.name.title().replace("_", "") + "Arguments"
        return msgspec.defstruct(title, fields, kw_only=True)

    @cached_property
    def result(self) -> Any:
        return get_type_hints(self.function)["return"]

    def body(self, *args: Any, **kwargs: Any) -> Any:
        """What a client sends for this call."""
        given = inspect.Signature(self._parameters).bind(*args, **kwargs).arguments
        return next(iter(given.values())) if self._takes_one_struct else given

    def authorize(self, actor: Actor) -> None:
        if not actor.may(self.permission):
            roles = " or ".join(roles_with(self.permission))
            raise Forbidden(f"{actor.name} has the role {actor.role}, and {self.name} needs {roles}")

    def serve(self, store: Store, actor: Actor, body: msgspec.Struct) -> Any:
        """Runs it for the holder of a token."""
        self.authorize(actor)
        given = {self._parameters[0].name: body} if self._takes_one_struct else msgspec.structs.asdict(body)
        named = [getattr(part, "alias", None) for part in (body, *given.values())]
        aliases = [alias for alias in named if alias is not None]
        if actor.aliases is not None and not (aliases or self.filters):
            raise Forbidden(f"{self.name} concerns every alias, and {actor.name}'s token is limited to some")
        for alias in aliases:
            actor.require(alias)
        return self.function(store.seen_by(actor), *([actor] if self.takes_actor else []), **given)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1 + self.takes_actor :]

    @cached_property
    def _takes_one_struct(self) -> bool:
        kinds = [get_type_hints(self.function)[one.name] for one in self._parameters]
        return len(kinds) == 1 and isinstance(kinds[0], type(msgspec.Struct))
