"""`litecanary token`."""

import sys
import time
from typing import Annotated

from typer import Argument, Option

from litecanary.client import open_client
from litecanary.common.durations import format_time
from litecanary.models.access import Role
from litecanary.models.token import Token
from litecanary.services import tokens
from litecanary_cli.options import AsJson, Group, expiry
from litecanary_cli.output.formatting import columns
from litecanary_cli.output.terminal import say, say_json, warn

Named = Annotated[str, Argument(help="A token's id, or a name, which selects every token with that name.")]
WHEN = "A duration such as 90d, or a date in UTC."


def create(
    name: Annotated[str, Argument(help="The holder's name, which the history and approvals will show.")],
    role: Annotated[Role, Option(help="What the token may do.")],
    alias: Annotated[list[str] | None, Option(help="Limit the token to this alias. Repeatable.")] = None,
    expires: Annotated[str | None, Option(help=WHEN)] = None,
) -> None:
    """Print a new token. It is stored as a hash, and cannot be shown again."""
    expires_at = None if expires is None else expiry(expires)
    say(open_client().call(tokens.create_token, name, role, alias or None, expires_at).secret)
    if alias and sys.stderr.isatty():
        warn("The status page now asks for a token. /metrics does so with `controller --private-metrics`.")


def list_(as_json: AsJson = False) -> None:
    """List the tokens."""
    found = open_client().call(tokens.list_tokens)
    if as_json:
        say_json(found)
    else:
        _show(found)


def revoke(name: Named) -> None:
    """Stop a token at once, on every controller."""
    _show(open_client().call(tokens.revoke_token, name))


def expire(name: Named, expires: Annotated[str, Option(help=WHEN)] = "0s") -> None:
    """Make a token expire sooner, by default now."""
    _show(open_client().call(tokens.expire_token, name, expiry(expires)))


token = Group(
    "Manage the tokens of the HTTP API.",
    {"create": create, "list": list_, "revoke": revoke, "expire": expire},
)


def _show(found: list[Token]) -> None:
    rows = [
        (
            one.id,
            one.name,
            one.role,
            "all" if one.aliases is None else ", ".join(one.aliases),
            one.condition(time.time()),
            "never" if one.expires_at is None else format_time(one.expires_at),
            one.created_by,
        )
        for one in found
    ]
    header = ("id", "name", "role", "aliases", "state", "expires", "created by")
    say("\n".join(columns([header, *rows])) if rows else "no tokens: `litecanary token create` makes one")
