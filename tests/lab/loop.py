"""The one background event loop that runs every simulated part, so that tests can be plain code."""

import asyncio
import functools
import threading
import time
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Json = dict[str, Any]

_loop = asyncio.new_event_loop()
_thread = threading.Thread(target=_loop.run_forever, name="lab", daemon=True)
_thread.start()


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine on the lab's loop and waits for it."""
    assert threading.current_thread() is not _thread, "a blocking call on the lab's loop"
    return asyncio.run_coroutine_threadsafe(coroutine, _loop).result()


def on_loop(function: Callable[P, T]) -> Callable[P, T]:
    """Makes a function that touches simulated state safe to call from any thread."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if threading.current_thread() is _thread:
            return function(*args, **kwargs)

        async def call() -> T:
            return function(*args, **kwargs)

        return run(call())

    return wrapper


class Tasks:
    """Background tasks that end together. A crash is kept, so that it fails the test."""

    def __init__(self) -> None:
        self.crashes: list[str] = []
        self._running: set[asyncio.Task[None]] = set()

    @on_loop
    def spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = _loop.create_task(coroutine)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.crashes.append("".join(traceback.format_exception(error)))

    async def cancel(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)


def wait_until(check: Callable[[], T | None], what: str | Callable[[], str], timeout: float = 60) -> T:
    """Polls until `check` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what if isinstance(what, str) else what()}")
        time.sleep(0.1)
    return value


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
