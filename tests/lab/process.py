"""A command under test, in the background, with its output captured."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from lab.loop import wait_until

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # the YAML host ignores --color
_PLUGINS = ("pulumi-resource-safenodepool", "terraform-provider-safenodepool")


class Run:
    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str], echo: bool = False) -> None:
        """With `echo`, the command writes to our own terminal and nothing is captured."""
        self.command = list(command)
        self._lines: list[str] = []
        self._descendants: set[psutil.Process] = set()
        sys.stdout.flush()
        self._process = subprocess.Popen(
            self.command,
            cwd=cwd,
            env=env,
            stdin=None if echo else subprocess.DEVNULL,
            stdout=None if echo else subprocess.PIPE,
            stderr=None if echo else subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=not echo,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        if self._process.stdout:
            with self._process.stdout as stream:
                for line in stream:
                    self._lines.append(line)

    @property
    def output(self) -> str:
        """Standard output and standard error so far."""
        return _COLOUR.sub("", "".join(self._lines))

    @property
    def code(self) -> int | None:
        return self._process.poll()

    def wait(self, timeout: float = 300, ok: bool | None = None) -> "Run":
        """Waits for the end. With `ok`, asserts that the command succeeded, or that it failed."""
        try:
            self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.stop()
            raise TimeoutError(f"{self.command} still ran after {timeout:g} s:\n{self.output}") from None
        self._reader.join(2)
        assert ok in (None, self.code == 0), f"{self.command[1:]} exited with {self.code}:\n{self.output}"
        return self

    def wait_for_output(self, text: str, timeout: float = 120) -> None:
        wait_until(lambda: text in self.output or not self._reader.is_alive(), repr(text), timeout)
        assert text in self.output, f"ended without {text!r}:\n{self.output}"

    def plugins(self) -> list[psutil.Process]:
        """The product's live processes that this run started, also after its engine was killed."""
        found = []
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                if any(Path(word).name.startswith(_PLUGINS) for word in process.cmdline()[:1]):
                    found.append(process)
        return found

    def interrupt(self) -> None:
        """Ctrl-C, which a terminal sends to the whole foreground group."""
        self._family()
        os.killpg(self._process.pid, signal.SIGINT)

    def kill_engine(self) -> None:
        self._family()
        self._process.kill()

    def kill_plugin(self) -> None:
        plugins = self.plugins()
        assert plugins, "no plugin is running"
        _kill(plugins)

    @contextlib.contextmanager
    def plugin_suspended(self) -> Iterator[None]:
        """Freezes the plugin for the block, as a closed laptop does."""
        plugins = self.plugins()
        assert plugins, "no plugin is running"
        for process in plugins:
            process.suspend()
        try:
            yield
        finally:
            for process in plugins:
                process.resume()

    def stop(self) -> None:
        """`kill -9` for the engine and all that it started."""
        family = self._family()
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.suspend()  # so that none sees another die, and cleans up
        self._process.kill()
        _kill(family)
        self._process.wait()

    def _family(self) -> list[psutil.Process]:
        if self.code is None:
            with contextlib.suppress(psutil.Error):
                self._descendants.update(psutil.Process(self._process.pid).children(recursive=True))
        return [process for process in self._descendants if process.is_running()]


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
