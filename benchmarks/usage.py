"""What a whole process costs."""

import subprocess
import sys

# A child's peak memory starts from its parent's, so a bare interpreter stands between us and it.
LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1000, os.waitstatus_to_exitcode(status))
"""


def usage(*command, env=None, codes=(0,)):
    """Seconds and peak megabytes."""
    launched = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    seconds, megabytes, code = subprocess.check_output(launched, env=env).split()
    assert int(code) in codes, command
    return float(seconds), float(megabytes)
