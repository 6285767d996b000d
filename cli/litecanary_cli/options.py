"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from typer import Argument, Option

from litecanary.errors import InputError
from litecanary.models.command import parse_policy

Alias = Annotated[str, Argument(help="The model_name that applications call.")]
PolicyChanges = Annotated[str, Option(help="A YAML file, or JSON, merged into the alias's policy.")]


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
