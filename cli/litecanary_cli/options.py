"""Arguments and options that several commands take."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from typer import Argument, Option

from litecanary.common.durations import parse_duration
from litecanary.errors import InputError
from litecanary.models.answers import Aspect
from litecanary.models.command import Access, parse_policy

Alias = Annotated[str, Argument(help="The model_name that applications call.")]
PolicyChanges = Annotated[str, Option(help="A YAML file, or JSON, merged into the alias's policy.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Reason = Annotated[str, Option(help="The reason to record in the history.")]
Expected = Annotated[
    list[str] | None,
    Option(metavar="ASPECT", help=f"Declare an intended change in the answers: {', '.join(Aspect)} or all."),
]
AcceptedAccess = Annotated[
    list[str] | None,
    Option(metavar="SETTING", help=f"Allow the version's LiteLLM entry to differ in: {', '.join(Access)}."),
]

# Of `eval` and `compare`.
LOCAL_GATEWAY = "http://127.0.0.1:4000"
JudgePath = Annotated[Path | None, Option(help="A YAML file with the judge's model, rubric and params.")]
Concurrency = Annotated[int, Option(min=1, max=500, help="How many calls to make at once.")]
Timeout = Annotated[float, Option(min=0.01, max=3600, help="The timeout of each call, in seconds.")]
GatewayUrl = Annotated[str, Option(envvar="LITECANARY_GATEWAY_URL", help="The gateway's URL.")]


class Group(NamedTuple):
    """A command that has commands of its own."""

    help: str
    commands: dict[str, Callable[..., None]]


def policy_changes(option: str) -> dict[str, Any]:
    """The content of `--policy`."""
    if not option or option.lstrip().startswith("{"):
        return parse_policy(option or "{}")
    from litecanary_cli.yaml_files import read_yaml

    content = read_yaml(Path(option))
    if not isinstance(content, dict):
        raise InputError(f"{option}: should be a mapping of keys to values")
    try:
        return parse_policy(msgspec.json.encode(content).decode())
    except (TypeError, RecursionError, InputError) as error:
        raise InputError(f"{option}: {error}") from None


def expiry(text: str) -> float:
    """The moment that `--expires` names."""
    try:
        if "-" not in text:
            return time.time() + parse_duration(text)
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        raise InputError(
            f"--expires {text!r}: write a duration such as 14d, or a date as YYYY-MM-DD"
        ) from None
