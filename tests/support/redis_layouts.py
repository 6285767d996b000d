"""A single server, a Cluster and a Sentinel group, on loopback. Each yields its `url` and its `servers`."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import redis

from litecanary.store import keys
from litecanary_cli.local.processes import free_port, is_listening, running
from tests.support.servers import SERVER, eventually, redis_server

SLOTS = 16384
GROUP = "canaries"
QUICK_SYNC = ("--repl-diskless-sync-delay", "0")


def ask(server, *command):
    """A command for this very server, whatever its part in the layout."""
    with redis.Redis(port=server.port, host="127.0.0.1", protocol=2, decode_responses=True) as client:
        client.response_callbacks.clear()
        return client.execute_command(*command)


def subfolder(folder, name):
    (folder / name).mkdir(exist_ok=True)
    return folder / name


def hosts(servers):
    return ",".join(f"127.0.0.1:{server.port}" for server in servers)


def in_sync(replica):
    return "master_link_status:up" in ask(replica, "INFO", "replication")


@contextmanager
def single(folder, *options):
    with redis_server(folder, *options) as server:
        yield SimpleNamespace(url=server.url, port=server.port, servers=[server], primary=server)


@contextmanager
def cluster(folder, *options, replica=False):
    """Three primaries, and perhaps a replica of ours. The URL names only the two that lack our keys."""
    with ExitStack() as stack:
        servers = []
        for number in range(3 + replica):
            bus = str(free_port())
            clustered = ("--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", "1500")
            server = stack.enter_context(
                redis_server(subfolder(folder, f"node{number}"), *clustered, *QUICK_SYNC, *options)
            )
            server.id = ask(server, "CLUSTER", "MYID")
            if number < 3:
                first, beyond = SLOTS * number // 3, SLOTS * (number + 1) // 3
                ask(server, "CLUSTER", "ADDSLOTSRANGE", first, beyond - 1)
                ask(server, "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            for earlier in servers:
                ask(earlier, "CLUSTER", "MEET", "127.0.0.1", server.port, bus)
            servers.append(server)
        eventually(lambda: all("cluster_state:ok" in ask(server, "CLUSTER", "INFO") for server in servers))
        slot = ask(servers[0], "CLUSTER", "KEYSLOT", keys.PREFIX)
        primary = servers[slot * 3 // SLOTS]
        if replica:
            ask(servers[3], "CLUSTER", "REPLICATE", primary.id)
            eventually(lambda: in_sync(servers[3]))
            eventually(lambda: all("slave" in ask(server, "CLUSTER", "NODES") for server in servers))
        others = [server for server in servers[:3] if server is not primary]
        yield SimpleNamespace(
            url=f"redis+cluster://{hosts(others)}", servers=servers, primary=primary, others=others, slot=slot
        )


@contextmanager
def sentinel(folder, *options, replica=False, settings=()):
    """A primary, perhaps a replica, and one sentinel, which has the `settings`."""
    with ExitStack() as stack:
        primary = stack.enter_context(redis_server(subfolder(folder, "primary"), *QUICK_SYNC, *options))
        servers = [primary]
        if replica:
            follow = ("--replicaof", "127.0.0.1", str(primary.port))
            servers.append(stack.enter_context(redis_server(subfolder(folder, "replica"), *follow, *options)))
            eventually(lambda: in_sync(servers[1]))
        port, config = free_port(), folder / "sentinel.conf"
        lines = [f"port {port}", "bind 127.0.0.1", f"sentinel monitor {GROUP} 127.0.0.1 {primary.port} 1"]
        lines += [f"sentinel down-after-milliseconds {GROUP} 1500"] if replica else []
        config.write_text("\n".join([*lines, *settings, ""]))
        command = [SERVER, str(config), "--sentinel"]
        watcher = stack.enter_context(
            running("sentinel", command, ready=lambda: is_listening(port), log=folder / "sentinel.log")
        )
        watcher.port = port
        if replica:
            eventually(lambda: any("ok" in known for known in ask(watcher, "SENTINEL", "REPLICAS", GROUP)))
        yield SimpleNamespace(
            url=f"redis+sentinel://{hosts([watcher])}/{GROUP}",
            servers=servers,
            primary=primary,
            sentinel=watcher,
        )


LAYOUTS = {"single": single, "cluster": cluster, "sentinel": sentinel}
