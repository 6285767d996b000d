"""What `up` and `demo` share: starting the gateway and the controller, and stopping on a signal."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from litecanary.store import Store
from litecanary_cli.local.litellm import litellm_proxy
from litecanary_cli.local.processes import is_listening, running

Service = AbstractContextManager["subprocess.Popen[bytes]"]

REPORT_SECONDS = 30
HOOKS = "LITELLM_WORKER_STARTUP_HOOKS"
ATTACH = "litecanary_gateway.startup_hook:add_callbacks_line"

_EXCEPTION = re.compile(r"^(?:[\w.]*\.)?(\w*(?:Error|Exception): .+)", re.MULTILINE)


@contextmanager
def gateway(
    config: Path,
    *,
    port: int,
    env: Mapping[str, str],
    log: Path,
    host: str = "127.0.0.1",
    workers: int = 1,
    offline: bool = False,
) -> Iterator["subprocess.Popen[bytes]"]:
    """The proxy with the plugin attached, whether or not the config names it."""
    env = {**env, HOOKS: ",".join(filter(None, [os.environ.get(HOOKS), ATTACH])), "PYTHONUNBUFFERED": "1"}
    proxy = litellm_proxy(config, port=port, host=host, workers=workers, env=env, log=log, offline=offline)
    with ExitStack() as stack:
        try:
            process = stack.enter_context(proxy)
        except ChildProcessError as error:
            if cause := _cause(log):
                raise ChildProcessError(f"LiteLLM did not start: {cause}") from error
            raise
        yield process


def controller(
    *, port: int, env: Mapping[str, str], host: str = "127.0.0.1", log: Path | None = None
) -> Service:
    command = [sys.executable, "-P", "-c", "from litecanary_cli.main import main; main()"]
    command += ["controller", "--host", host, "--port", str(port)]
    return running(
        "the controller", command, ready=lambda: is_listening(port, host), env={**os.environ, **env}, log=log
    )


def await_workers(store: Store, count: int, since: float = 0) -> bool:
    """Whether that many workers report in time. Until they do, `start` knows no models."""
    deadline = time.monotonic() + REPORT_SECONDS
    while sum(worker.reported_at > since for worker in store.fleet().workers) < count:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


@contextmanager
def interruptible() -> Iterator[None]:
    """The first signal to stop raises KeyboardInterrupt. Later ones must not cut the clean-up short."""
    stopping = False

    def interrupt(*_: object) -> None:
        nonlocal stopping
        if not stopping:
            stopping = True
            raise KeyboardInterrupt

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    stops = [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
    with ExitStack() as stack:
        for stop in stops:
            stack.callback(signal.signal, stop, signal.signal(stop, interrupt))
        yield


def _cause(log: Path) -> str:
    """The last exception in LiteLLM's log, whose last line says only that it failed."""
    cause: str = ["", *_EXCEPTION.findall(log.read_text(errors="replace"))][-1]
    if cause.startswith("UnsafeMasterKeyError"):  # its own advice comes further down the log
        return 'it needs a master key of your own: export LITELLM_MASTER_KEY="sk-$(openssl rand -hex 32)"'
    return cause[:300]
