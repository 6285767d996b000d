"""`litecanary apply`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument

from litecanary.manifest import Manifest
from litecanary.store import connect
from litecanary.store.registry import register
from litecanary_cli.dispatch import author
from litecanary_cli.files import read_yaml
from litecanary_cli.terminal import say


def apply(file: Annotated[Path, Argument(help="YAML with `versions` and `aliases`.")]) -> None:
    """Register versions and the aliases' policies. What FILE leaves out is kept."""
    manifest = Manifest.parse(read_yaml(file), str(file))
    store = connect()
    changes = register(store, manifest.bundles(), manifest.alias_settings(), author(store), time.time())
    say("\n".join(changes) or "nothing to change")
