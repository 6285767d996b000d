import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

from litecanary.store import connect
from litecanary_controller.election import Controller
from tests.support.servers import eventually

LITECANARY = str(Path(sys.executable).with_name("litecanary"))


def litecanary(*arguments, code=0):
    """Runs the installed command, and returns what it printed."""
    done = subprocess.run([LITECANARY, *map(str, arguments)], capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@contextmanager
def controller_thread(url):
    controller = Controller(connect(url))
    thread = threading.Thread(target=controller.run)
    thread.start()
    try:
        eventually(lambda: controller.leading)
        yield controller
    finally:
        controller.stopping.set()
        thread.join()
