"""Real HTTP requests, over new and over kept-alive connections."""

import asyncio
import time
from collections.abc import Mapping
from types import SimpleNamespace

import aiohttp

from lab.loop import Tasks, on_loop, run
from lab.witness import Failure, Report


async def _note_reuse(_session: aiohttp.ClientSession, trace: SimpleNamespace, _details: object) -> None:
    trace.trace_request_ctx["reused"] = True


def _new_session(kept_alive: bool) -> aiohttp.ClientSession:
    tracing = aiohttp.TraceConfig()
    tracing.on_connection_reuseconn.append(_note_reuse)
    connector = aiohttp.TCPConnector(force_close=not kept_alive)
    session = aiohttp.ClientSession(connector=connector, trace_configs=[tracing])
    # aiohttp's own retry is made once, even on a new connection, and may pick another closed one.
    session._retry_connection = False
    return session


async def _get(session: aiohttp.ClientSession, url: str) -> None:
    while True:
        connection = {"reused": False}
        try:
            response = await session.get(url, raise_for_status=True, trace_request_ctx=connection)
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
            if connection["reused"]:
                continue
            raise
        async with response:
            await response.read()
        return


class Traffic:
    """Sends from `with` to its end. The report's routes are `<name>` and `<name> (kept alive)`.

    Nothing is tried again, but for what browsers and Go's client do too: when a server closes an idle
    connection just as a request goes out on it, the request is sent again. On a new connection it has failed.
    """

    def __init__(self, urls: Mapping[str, str], per_second: int = 5, timeout: int = 10) -> None:
        """`per_second` is for each route. Emulated guests fall behind at much more."""
        self._urls = urls
        self._per_second = per_second
        self._timeout = timeout
        self._report = Report()
        self._tasks = Tasks()
        self._sending = True

    @on_loop
    def __enter__(self) -> Report:
        self._began = time.monotonic()
        self._senders = [
            self._tasks.spawn(self._send(f"{name} (kept alive)" if kept else name, url, kept))
            for name, url in self._urls.items()
            for kept in (False, True)
        ]
        return self._report

    def __exit__(self, *_: object) -> None:
        run(self._finish())
        assert not self._tasks.crashes, self._tasks.crashes

    async def _finish(self) -> None:
        self._sending = False
        self._report.seconds = time.monotonic() - self._began
        await asyncio.gather(*self._senders)

    async def _send(self, route: str, url: str, kept_alive: bool) -> None:
        async with _new_session(kept_alive) as session, asyncio.TaskGroup() as requests:
            while self._sending:
                requests.create_task(self._ask(session, route, url))
                await asyncio.sleep(1 / self._per_second)

    async def _ask(self, session: aiohttp.ClientSession, route: str, url: str) -> None:
        self._report.requests[route] += 1
        sent_at = round(time.monotonic() - self._began, 2)
        try:
            async with asyncio.timeout(self._timeout):
                await _get(session, url)
        except (aiohttp.ClientError, TimeoutError) as error:
            self._report.failures.append(Failure(sent_at, route, f"{type(error).__name__}: {error}"))
