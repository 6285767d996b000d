"""`litecanary apply`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from litecanary.client import open_client
from litecanary.config.manifest import Manifest
from litecanary.services.apply import apply as apply_content
from litecanary_cli.output.terminal import say
from litecanary_cli.yaml_files import read_yaml


def apply(file: Annotated[Path, Argument(help="YAML with `versions` and `aliases`.")]) -> None:
    """Register versions and policies from a file. Whatever the file leaves out is kept."""
    manifest = Manifest.parse(read_yaml(file), str(file))
    changes = open_client().call(apply_content, manifest.model_dump(mode="json", exclude_unset=True))
    say("\n".join(changes) or "nothing to change")
