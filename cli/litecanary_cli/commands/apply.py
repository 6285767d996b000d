"""`litecanary apply`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from litecanary.config.manifest import Manifest
from litecanary.services.apply import apply_manifest
from litecanary.services.identity import redis_actor
from litecanary.store import connect
from litecanary_cli.output.terminal import say
from litecanary_cli.yaml_files import read_yaml


def apply(file: Annotated[Path, Argument(help="YAML with `versions` and `aliases`.")]) -> None:
    """Register versions and the aliases' policies. What FILE leaves out is kept."""
    manifest = Manifest.parse(read_yaml(file), str(file))
    store = connect()
    changes = apply_manifest(store, redis_actor(store), manifest)
    say("\n".join(changes) or "nothing to change")
