"""Starts a program that runs in the background, and never outlives the lab."""

import shutil
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lab.loop import on_loop


# The parent-death signal follows the starting thread, and the loop's thread lives as long as we do.
@on_loop
def start_daemon(command: Sequence[str], log: Path) -> subprocess.Popen[bytes]:
    """It runs in the log's folder."""
    tether = ["setpriv", "--pdeathsig", "KILL"] if shutil.which("setpriv") else []
    with log.open("ab") as output:
        return subprocess.Popen(
            [*tether, *command],
            cwd=log.parent,
            env={"GOGC": "400", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def require_own_network(command: str) -> None:
    """For programs that listen on every address, call addresses that cannot be set, or rewrite rules."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError(f"This needs an empty network namespace: run `{command}`.")
