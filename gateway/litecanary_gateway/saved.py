"""A worker's routes on disk, for a start while Redis is down."""

from pathlib import Path
from tempfile import NamedTemporaryFile

from litecanary.digests import digest
from litecanary.errors import InputError
from litecanary.store.connection import data_folder
from litecanary.stored import decode, encode
from litecanary_gateway.logs import log
from litecanary_gateway.table import Memory


class SavedRoutes:
    def __init__(self, redis_url: str) -> None:
        self.path = data_folder() / "gateway" / f"routes-{digest(redis_url)[:16]}.json"
        self._last: Memory | None = None

    def load(self) -> Memory | None:
        try:
            self._last = decode(self.path.read_bytes(), Memory)
        except FileNotFoundError:
            pass
        except (OSError, InputError) as error:
            log.warning("litecanary: cannot read %s: %s", self.path, error)
        return self._last

    def save(self, memory: Memory) -> None:
        if memory == self._last:
            return
        self._last = memory
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Only its owner can read a temporary file, and the rename keeps other workers from seeing half.
            with NamedTemporaryFile(dir=self.path.parent, delete=False) as file:
                file.write(encode(memory))
            Path(file.name).replace(self.path)
        except OSError as error:
            log.warning("litecanary: cannot save the routes, so a restart will need Redis: %s", error)
