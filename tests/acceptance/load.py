"""Sends requests while a rollout runs, and counts those that fail."""

import http.client
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from lab.loop import wait_until

Address = tuple[str, int]
Ask = Callable[[Address], bool]
_PAUSE_SECONDS = 0.05
_LOOKUP_SECONDS = 1


@dataclass
class Tally:
    sent: int = 0
    failed: int = 0


def ask_over_http(address: Address) -> bool:
    try:
        with closing(http.client.HTTPConnection(*address, timeout=3)) as link:
            link.request("GET", "/")
            return link.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


@contextmanager
def under_load(ask: Ask, look_up: Callable[[], list[Address]]) -> Iterator[Tally]:
    """Like a balancer, it uses a new address only once that has answered."""
    tally, stop = Tally(), threading.Event()
    proven: set[Address] = set()

    def send() -> None:
        addresses: list[Address] = []
        looked_up_at = 0.0
        while not stop.wait(_PAUSE_SECONDS):
            if time.monotonic() - looked_up_at > _LOOKUP_SECONDS:
                addresses, looked_up_at = look_up(), time.monotonic()
            for address in addresses:
                if ask(address):
                    proven.add(address)
                elif address in proven:
                    tally.failed += 1
                tally.sent += address in proven

    thread = threading.Thread(target=send)
    thread.start()
    try:
        wait_until(lambda: tally.sent, "a first answer. Do the security groups open the node ports?", 300)
        yield tally
        assert thread.is_alive(), "the load ended early, so its count says nothing"
    finally:
        stop.set()
        thread.join()
