"""`litecanary trace` and `litecanary failures`."""

import csv
import sys
from typing import Annotated, Any

import msgspec
from typer import Argument, Option

from litecanary.errors import InputError
from litecanary.models.request_id import RequestClaims
from litecanary.models.request_id import read as read_claims
from litecanary.models.version import ResolvedVersion
from litecanary.services.status import known_state
from litecanary.store import Store, connect
from litecanary.store.failed_requests import read_failures
from litecanary.store.gateway import GatewayStore
from litecanary_cli.output.formatting import columns, moment
from litecanary_cli.output.terminal import say, say_json

FAILURE_FIELDS = ("request_id", "time", "version", "slice", "cause", "score")


def trace(
    request_id: Annotated[str, Argument(help="A response's x-litecanary-request-id.")],
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """Say which version, prompt and rollout produced an answer."""
    store = connect()
    secret = GatewayStore(store.redis).secret()
    if secret is None:
        raise InputError("this Redis has no key for request ids: no controller has run on it")
    served = read_claims(request_id.strip(), secret)
    arm = _arm_of(store, served)
    facts: dict[str, Any] = {
        "alias": served.alias,
        "time": moment(served.started),
        "version": served.version,
        "model": arm.version.model,
        "version_hash": arm.hash if arm.entry else None,
        "prompt_hash": arm.prompt_hash,
        "rollout": served.rollout or None,
        "role": "candidate" if served.candidate else "baseline",
        "weight": served.weight,
        "slice": served.slice or None,
    }
    if as_json:
        say_json(facts)
    else:
        say(
            "\n".join(
                columns([[name, "none" if fact is None else str(fact)] for name, fact in facts.items()])
            )
        )


def failures(
    alias: Annotated[str, Argument(help="The model_name that applications call.")],
    version: Annotated[str | None, Option(help="Only this version's.")] = None,
    as_csv: Annotated[bool, Option("--csv", help="CSV in place of JSON Lines.")] = False,
) -> None:
    """Export the newest failed, refused and badly rated requests, to join with your logs."""
    store = connect()
    known_state(store, alias)
    rows = (
        (bad.request_id, moment(bad.started), bad.version, bad.slice, bad.cause, bad.score)
        for bad in read_failures(store, alias)
        if version in (None, bad.version)
    )
    if as_csv:
        csv.writer(sys.stdout).writerows([FAILURE_FIELDS, *(map(_inert, row) for row in rows)])
    else:
        for row in rows:
            print(msgspec.json.encode(dict(zip(FAILURE_FIELDS, row, strict=True))).decode())


def _arm_of(store: Store, served: RequestClaims) -> ResolvedVersion:
    """The version as it was when the request came. A registered one never changes, but its entry may."""
    for step in store.history(served.alias):
        rollout = step.rollout
        if rollout and rollout.id == served.rollout:
            return rollout.candidate if served.version == rollout.candidate.name else rollout.baseline
        if not served.rollout and step.at <= served.started and step.baseline.name == served.version:
            return step.baseline
    return ResolvedVersion(store.version(served.version))


def _inert(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
