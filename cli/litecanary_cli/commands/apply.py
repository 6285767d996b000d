"""`litecanary apply`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument

from litecanary.config.manifest import Manifest
from litecanary.services.apply import register
from litecanary.store import connect
from litecanary_cli.dispatch import author
from litecanary_cli.output.terminal import say
from litecanary_cli.yaml_files import read_yaml


def apply(file: Annotated[Path, Argument(help="YAML with `versions` and `aliases`.")]) -> None:
    """Register versions and the aliases' policies. What FILE leaves out is kept."""
    manifest = Manifest.parse(read_yaml(file), str(file))
    store = connect()
    changes = register(store, manifest.bundles(), manifest.alias_settings(), author(store), time.time())
    say("\n".join(changes) or "nothing to change")
