"""Runs a stand-in operator's loop beside a test."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from lab.kube import ApiError


@contextmanager
def reconciling(*steps: Callable[[], object], interval: float = 0.5) -> Iterator[None]:
    stop = threading.Event()

    def work() -> None:
        while not stop.wait(interval):
            for step in steps:
                with suppress(ApiError):  # an object went meanwhile
                    step()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
