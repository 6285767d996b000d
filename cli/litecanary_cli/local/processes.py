"""Child processes that are waited for, and always cleaned up."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

STOP_SECONDS = 15


def free_port() -> int:
    """Left in TIME_WAIT, so that Linux offers it to no one else for a minute, while a server starts."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


def is_listening(port: int, host: str = "127.0.0.1") -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


@contextmanager
def running(
    name: str,
    command: Sequence[str],
    *,
    ready: Callable[[], bool] = lambda: True,
    env: Mapping[str, str] | None = None,
    log: Path | None = None,
    timeout: float = 120,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a command for the length of the block, which is entered once it is `ready`."""
    with ExitStack() as stack:
        output = stack.enter_context(log.open("ab")) if log else None
        # In its own session, so that Ctrl-C reaches only us and we stop things in order.
        process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        stack.callback(_stop, process)
        deadline = time.monotonic() + timeout
        while not ready():
            if time.monotonic() > deadline:
                raise ChildProcessError(
                    f"{name} was still starting after {timeout:g} s, so it was stopped. "
                    f"Check this machine's load and {log or 'the output above'}, and try again"
                )
            if process.poll() is not None:
                last_line = log.read_text(errors="replace").strip().rpartition("\n")[2] if log else ""
                raise ChildProcessError(f"{name} did not start: {last_line or 'see its output above'}")
            time.sleep(0.05)
        yield process


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_SECONDS)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)  # its own children too, such as a proxy's workers
    process.wait()
