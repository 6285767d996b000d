"""`litecanary up`."""

import errno
import fcntl
import os
import shlex
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from litecanary.errors import InputError, StoreError
from litecanary.store import connect
from litecanary.store.connection import URL_VARIABLE, data_folder, private_url_file
from litecanary_cli.local import stack
from litecanary_cli.local.litellm import require_gateway_extra
from litecanary_cli.local.redis_server import PrivateRedis, write_secret
from litecanary_cli.local.supervisor import Supervisor
from litecanary_cli.output.formatting import columns
from litecanary_cli.output.terminal import say, warn
from litecanary_cli.yaml_files import read_yaml

WATCH_SECONDS = 0.2


def up(
    config: Annotated[Path, Option(help="Your LiteLLM config. The plugin is attached without editing it.")],
    host: Annotated[str, Option(help="The gateway's address.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The gateway's port.")] = 4000,
    workers: Annotated[int, Option(min=1, help="The number of gateway workers.")] = 1,
    controller_host: Annotated[
        str, Option(help="The controller's address. By default its pages need no login.")
    ] = "127.0.0.1",
    controller_port: Annotated[
        int, Option(min=1, max=65535, help="The port of the API, /metrics and the status page.")
    ] = 9464,
    data_dir: Annotated[
        Path | None, Option(help="The folder for state and logs. Or set LITECANARY_DATA_DIR.")
    ] = None,
) -> None:
    """Run the gateway and the controller. Starts a private Redis unless LITECANARY_REDIS_URL is set."""
    require_gateway_extra()
    _check_config(config)
    if data_dir:
        os.environ["LITECANARY_DATA_DIR"] = str(data_dir)
    folder = data_folder().absolute()
    # Things stop in the reverse order: the gateway's last outcomes still find a controller and a Redis.
    with suppress(KeyboardInterrupt), stack.interruptible(), ExitStack() as exits:
        exits.enter_context(_locked(folder))
        _check_free((host, port, "--port"), (controller_host, controller_port, "--controller-port"))
        url, supervisors = _redis(exits, folder)
        env = {URL_VARIABLE: url, "LITECANARY_DATA_DIR": str(folder)}
        # A service manager collects what we print. On a terminal, the log would bury our own messages.
        controller_log = _new_log(folder, "controller") if sys.stderr.isatty() else None
        controller = Supervisor(
            "the controller",
            lambda: stack.controller(host=controller_host, port=controller_port, env=env, log=controller_log),
        )
        supervisors.append(exits.enter_context(controller))
        if controller_log:
            say(f"started the controller; its log is {controller_log}")
        log = _new_log(folder, "gateway")
        say(f"starting LiteLLM; its log is {log}")
        since = time.time()
        gateway = exits.enter_context(
            stack.gateway(config, host=host, port=port, workers=workers, env=env, log=log)
        )
        _await_workers(url, workers, since)
        say(
            _greeting(
                _http(host, port), _http(controller_host, controller_port), folder if data_dir else None
            )
        )
        exits.callback(say, "stopping")
        while gateway.poll() is None:
            for supervisor in supervisors:
                supervisor.revive()
            time.sleep(WATCH_SECONDS)
        raise ChildProcessError(f"LiteLLM stopped by itself, with status {gateway.returncode}: see {log}")


def _check_config(config: Path) -> None:
    if not config.is_file():
        raise InputError(f"{config}: no such file")
    content = read_yaml(config)
    if not isinstance(content, dict) or not content.keys() & {"model_list", "include", "general_settings"}:
        raise InputError(f"{config}: not a LiteLLM config, as it has no model_list")


def _new_log(folder: Path, name: str) -> Path:
    """The previous run's log is kept beside it."""
    log = folder / f"{name}.log"
    with suppress(FileNotFoundError):
        log.replace(folder / f"{name}.previous.log")
    return log


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "up.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another `litecanary up` uses {folder}: stop it, or give --data-dir") from None
        yield


def _check_free(*addresses: tuple[str, int, str]) -> None:
    with ExitStack() as held:  # together, so that one port given twice is found too
        for host, port, option in addresses:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            try:
                held.enter_context(socket.create_server((host, port), family=family))
            except OSError as error:
                cause = (error.strerror or "").partition(" (")[0].lower()
                if error.errno == errno.EADDRINUSE:
                    cause += ". Choose another port, or stop what a killed `up` may have left running"
                raise InputError(f"cannot listen on {host} with {option} {port}: {cause}") from None


def _redis(exits: ExitStack, folder: Path) -> tuple[str, list[Supervisor]]:
    if url := os.environ.get(URL_VARIABLE):
        with suppress(StoreError):  # a malformed URL is refused, but a gateway must start while Redis is down
            connect(url).has_leader()
        return url, []
    redis = PrivateRedis(folder / "redis")
    supervisor = exits.enter_context(Supervisor("Redis", redis.running))
    write_secret(private_url_file(), redis.url)
    exits.callback(private_url_file().unlink, missing_ok=True)
    return redis.url, [supervisor]


def _await_workers(url: str, workers: int, since: float) -> None:
    try:
        if not stack.await_workers(connect(url), workers, since):
            warn(f"warning: not every worker reports; does the config set another {URL_VARIABLE}?")
    except StoreError as error:
        warn(f"warning: no rollout can run until Redis answers. {error}")


def _greeting(gateway: str, status_page: str, own_folder: Path | None) -> str:
    redis = f"private; its URL is in {private_url_file()}"
    rows = [
        ["gateway", gateway],
        ["status page", status_page],
        ["Redis", f"at {URL_VARIABLE}" if os.environ.get(URL_VARIABLE) else redis],
    ]
    variable = f"LITECANARY_DATA_DIR={shlex.quote(str(own_folder))} " if own_folder else ""
    rows.append(["next", f"{variable}litecanary start ALIAS CANDIDATE"])
    return "\n  ".join(["litecanary is up; Ctrl-C stops it", *columns(rows)])


def _http(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
