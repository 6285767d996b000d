"""A worker's routes on disk, for a start while Redis is down."""

from pathlib import Path
from tempfile import TemporaryDirectory

from litecanary.common.hashing import digest
from litecanary.common.serialization import decode, encode
from litecanary.errors import InputError
from litecanary.store.connection import data_folder
from litecanary_gateway.logs import log
from litecanary_gateway.routing.route_table import RouteSnapshot


class RouteCache:
    def __init__(self, redis_url: str) -> None:
        self.path = data_folder() / "gateway" / f"routes-{digest(redis_url)[:16]}.json"
        self._last: RouteSnapshot | None = None
        self._is_failing = False

    def load(self) -> RouteSnapshot | None:
        try:
            self._last = decode(self.path.read_bytes(), RouteSnapshot)
        except FileNotFoundError:
            pass
        except (OSError, InputError) as error:
            log.warning("litecanary: cannot read %s: %s", self.path, error)
        return self._last

    def save(self, snapshot: RouteSnapshot) -> None:
        if snapshot == self._last:
            return
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self.path.parent) as folder:
                draft = Path(folder, self.path.name)
                draft.touch(mode=0o600)
                draft.write_bytes(encode(snapshot))
                draft.replace(self.path)  # so that no other worker reads half a file
        except OSError as error:
            if not self._is_failing:
                log.warning("litecanary: cannot save the routes, so a restart will need Redis: %s", error)
            self._is_failing = True
        else:
            self._last, self._is_failing = snapshot, False
