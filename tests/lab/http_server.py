"""Runs the servers of the lab and the tests."""

import ssl
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from socketserver import BaseServer
from typing import TypeVar

from aiohttp import web

from lab.loop import Tasks

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
_Server = TypeVar("_Server", bound=BaseServer)


async def serve(
    handler: Handler, tasks: Tasks, tls: ssl.SSLContext | None = None
) -> tuple[web.BaseRunner, str]:
    """Returns the runner and its URL, on loopback. A handler's crash is kept with those of `tasks`."""

    async def guarded(request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await handler(request)
        except ConnectionError:
            return web.Response(status=500)
        except Exception:
            tasks.crashes.append(traceback.format_exc())
            return web.Response(status=500)

    runner = web.ServerRunner(web.Server(guarded, access_log=None), shutdown_timeout=0.05)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    return runner, f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"


@contextmanager
def serving(server: _Server) -> Iterator[_Server]:
    """Runs a server of the standard library in a thread, and closes it even if the block fails."""
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
