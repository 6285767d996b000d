from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from litecanary.models.alias import AliasState
from litecanary.models.audience import Callers, Exclusion, Rule
from litecanary.models.capture import Capture
from litecanary.store import Connection, keys
from litecanary.store.gateway import GatewayStore
from litecanary_gateway.sync.capture_sync import CaptureSync
from tests.support.redis_roles import login, users_file
from tests.support.servers import eventually, redis_server


@pytest.fixture
def server(tmp_path):
    with redis_server(tmp_path, "--aclfile", str(users_file(tmp_path))) as server:
        yield server


def test_a_worker_erases_what_it_captured_before_it_heard_of_an_exclusion(server):
    route = replace(AliasState.new("support").route(), capture=Capture())
    routes, root = {"support": route}, Connection(login(server.url, "root"))
    store = GatewayStore(Connection(login(server.url, "gateway")))
    sync = CaptureSync(SimpleNamespace(store=store, table=SimpleNamespace(routes=routes)))
    sync.start()
    try:
        sync.put("support", b"written")
        eventually(lambda: root.call("XLEN", keys.capture("support")))
        sync.put("support", b"waiting")
        exclusion = Exclusion(rules=[Rule(Callers(teams=frozenset(["acme"])))], baseline=route.baseline)
        routes["support"] = replace(route, exclusions=[exclusion])
        eventually(lambda: not root.call("XLEN", keys.capture("support")))

        sync.put("support", b"of another caller")
        assert eventually(lambda: root.call("XLEN", keys.capture("support"))) == 1
    finally:
        sync.close()
