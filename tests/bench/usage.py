"""What a process costs."""

import contextlib
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from bench.figures import SECONDS

CPU = "CPU seconds"
MACHINE_CPU = "machine's CPU seconds"
MEMORY = "peak MB"
STOPPED = "stopped unfinished"
_MOST_MEMORY_SHARE = 0.4


def machine_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def usage_of(process: psutil.Process) -> dict[str, float]:
    """Of a live process. The peak that `wait` reports would include its parent's memory."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    peak, times = re.search(r"VmHWM:\s+(\d+) kB", status), process.cpu_times()
    if not peak:
        raise psutil.ZombieProcess(process.pid)
    return {CPU: times.user + times.system, MEMORY: int(peak[1]) * 1024 / 1e6}


def measure(command: Sequence[str], env: Mapping[str, str], output: Path) -> dict[str, float]:
    """Runs a command, and leaves what it prints in `output`. It is stopped before it fills the memory."""
    usage: dict[str, float] = {}
    most_memory = psutil.virtual_memory().available * _MOST_MEMORY_SHARE / 1e6
    with output.open("wb") as printed, tempfile.TemporaryFile("w+") as errors:
        start = time.monotonic()
        with subprocess.Popen(command, env=env, stdout=printed, stderr=errors) as child:
            process = psutil.Process(child.pid)
            while child.poll() is None:
                with contextlib.suppress(psutil.Error, OSError):
                    usage = usage_of(process)
                if usage.get(MEMORY, 0) > most_memory:
                    child.kill()
                    return {SECONDS: time.monotonic() - start} | usage | {STOPPED: 1}
                time.sleep(0.01)
        seconds = time.monotonic() - start
        errors.seek(0)
        assert child.returncode == 0, f"{command} exited with {child.returncode}:\n{errors.read()}"
    return {SECONDS: seconds} | usage
