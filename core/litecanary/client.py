"""Calling the use cases: over HTTP with a token, or straight on Redis."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar, overload
from urllib.parse import urlsplit

import msgspec

from litecanary.errors import ERRORS, InputError, StoreError
from litecanary.models.actor import Actor
from litecanary.models.command import Action, Reply
from litecanary.services import rollouts, status
from litecanary.services.identity import redis_actor
from litecanary.services.use_cases import UseCase, check_body_size
from litecanary.store import Store, connect

URL_VARIABLE = "LITECANARY_URL"
TOKEN_VARIABLE = "LITECANARY_TOKEN"

P = ParamSpec("P")
R = TypeVar("R")


class BaseClient(ABC):
    @overload
    def call(
        self, function: Callable[Concatenate[Store, Actor, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R: ...
    @overload
    def call(
        self, function: Callable[Concatenate[Store, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R: ...
    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs any use case of `litecanary.services`, given its arguments after the store and the actor."""
        return self._run(UseCase.of(function), args, kwargs)

    def start(
        self, alias: str, candidate: str, *, policy: dict[str, Any] | None = None, reason: str = ""
    ) -> Reply:
        """Starts a rollout, and does not wait for its end. `policy` is merged into the alias's policy."""
        return self.call(rollouts.start, rollouts.StartRequest(alias, candidate, policy or {}, reason=reason))

    def status(self, alias: str) -> status.AliasStatus:
        """What the alias serves now, with its latest rollout and that rollout's checks."""
        return self.call(status.overview, alias)[0]

    def rollback(self, alias: str, reason: str = "") -> Reply:
        """Undoes the alias's latest rollout, live or promoted."""
        return self.call(rollouts.steer, Action.ROLLBACK, alias, reason)

    @abstractmethod
    def _run(self, use_case: UseCase, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...


class Client(BaseClient):
    """A controller's HTTP API. The URL and the token default to LITECANARY_URL and LITECANARY_TOKEN.

    A refusal raises InputError or a subclass, and an outage StoreError. Nothing is retried.

        Client().start("support", "support-v2")
    """

    def __init__(self, url: str | None = None, token: str | None = None, timeout: float = 60.0) -> None:
        self._url = (url or os.environ.get(URL_VARIABLE, "")).strip().rstrip("/")
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        self._timeout = timeout
        if not _is_address(self._url):
            raise InputError(f"{URL_VARIABLE} should look like https://litecanary.example.com")
        if not self._token:
            raise InputError(f"set {TOKEN_VARIABLE}: an admin makes one with `litecanary token create`")
        if not (self._token.isascii() and self._token.isprintable()):
            raise InputError(f"{TOKEN_VARIABLE} has a character that a token cannot have")

    def _run(self, use_case: UseCase, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        body = msgspec.json.encode(use_case.body(*args, **kwargs))
        check_body_size(len(body))
        code, content = self._post(use_case.path, body)
        try:
            if code == 200:
                return msgspec.json.decode(content, type=use_case.result)
            refusal = msgspec.json.decode(content, type=Refusal)
        except msgspec.DecodeError:
            raise StoreError(
                f"{self._url} answered HTTP {code}, and not as this release's API does: "
                f"check {URL_VARIABLE} and the controller's release"
            ) from None
        raise ERRORS.get(refusal.error, StoreError)(refusal.message)

    def _post(self, path: str, body: bytes) -> tuple[int, bytes]:
        # Not httpx, whose import alone would take a large part of a rollback's time.
        from http.client import HTTPException
        from urllib import request

        opener = request.OpenerDirector()  # follows no redirect, which would take the token elsewhere
        opener.add_handler(request.ProxyHandler())
        opener.add_handler(request.HTTPHandler())
        if urlsplit(self._url).scheme == "https":
            opener.add_handler(request.HTTPSHandler())
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            with opener.open(
                request.Request(self._url + path, body, headers), timeout=self._timeout
            ) as reply:
                return reply.status, reply.read()
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise StoreError(f"no answer from the controller at {self._url}: {cause}") from None


class RedisClient(BaseClient):
    """Runs the use cases in this process. Redis's ACL decides what is allowed."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def _run(self, use_case: UseCase, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        actor = [redis_actor(self._store)] if use_case.takes_actor else []
        return use_case.function(self._store, *actor, *args, **kwargs)


class Refusal(msgspec.Struct, frozen=True):
    """The body of every reply but a 200."""

    error: str
    message: str


def open_client() -> BaseClient:
    """Over HTTP if LITECANARY_URL is set, and otherwise over Redis."""
    return Client() if os.environ.get(URL_VARIABLE) else RedisClient(connect())


def _is_address(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        extras = parts.username or parts.password or parts.query or parts.fragment
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and not extras
    return False
