"""What a whole process costs."""

import os
import re
import subprocess
import sys
from pathlib import Path

# A child's peak memory starts from its parent's, so a bare interpreter stands between us and it.
LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
cpu, code = usage.ru_utime + usage.ru_stime, os.waitstatus_to_exitcode(status)
print(time.perf_counter() - began, cpu, usage.ru_maxrss / 1000, code)
"""


def usage(*command, env=None, codes=(0,), cpu=False):
    """Seconds, by the clock or of `cpu`, and peak megabytes."""
    launched = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    done = subprocess.run(launched, env=env, capture_output=True, text=True, check=True)
    seconds, cpu_seconds, megabytes, code = map(float, done.stdout.split())
    assert code in codes, (command, done.stderr)
    return cpu_seconds if cpu else seconds, megabytes


def usage_so_far(process):
    """CPU seconds and peak megabytes of one that is still running."""
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1000
