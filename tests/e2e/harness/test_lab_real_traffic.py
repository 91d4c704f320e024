"""What the client of the real-node tests counts as a failed request."""

import itertools
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lab.http_server import serving
from lab.loop import wait_until
from lab.real.traffic import Traffic


@contextmanager
def traffic_to(answers, **options):
    """`answers` hears whether a request is its connection's first. If it says no, the server hangs up."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        is_first = True

        def do_GET(self):
            if answers(self.is_first):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            else:
                self.close_connection = True
            self.is_first = False

    with (
        serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server,
        Traffic({"web": f"http://127.0.0.1:{server.server_port}/"}, **options) as seen,
    ):
        yield seen


def test_a_server_that_closes_several_idle_connections_fails_no_request():
    arrivals, enough_are_open, closed = itertools.count(1), threading.Event(), []

    def answers(is_first):
        # Holding the first replies back makes the client open more connections, which then all go idle.
        if next(arrivals) == 8:
            enough_are_open.set()
        enough_are_open.wait(5)
        if not is_first:
            closed.append(True)
        return is_first

    with traffic_to(answers) as seen:
        wait_until(lambda: len(closed) >= 4, "the idle connections to be closed")
    seen.assert_no_failed_request()


def test_a_request_that_is_dropped_on_a_new_connection_has_failed():
    arrivals = itertools.count()
    with traffic_to(lambda _: next(arrivals) > 0) as seen:
        wait_until(lambda: seen.requests.total() >= 4, "a few requests")
    assert len(seen.failures) == 1


def test_a_repeated_request_gets_no_more_time():
    hung_up = threading.Event()

    def answers(is_first):
        # Each attempt fits in the limit, but the two together do not.
        if not is_first:
            time.sleep(0.6)
            hung_up.set()
        elif hung_up.is_set():
            time.sleep(0.6)
        return is_first

    with traffic_to(answers, timeout=1) as seen:
        wait_until(lambda: seen.failed["web (kept alive)"], "a repeated request to time out", 10)
    assert all(failure.cause.startswith("TimeoutError") for failure in seen.failures)
