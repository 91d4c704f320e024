"""A TLS proxy before the API server, which injects faults. It speaks HTTP/1.1."""

import asyncio
import json
import ssl
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Literal

import aiohttp
from aiohttp import web
from yarl import URL

from lab.control_plane import ControlPlane
from lab.faults import Faults, hang_up
from lab.http_server import serve
from lab.loop import Json, Tasks, on_loop, run

WatchFault = Literal["end", "close", "stall", "gone"]
_TOKEN_USER = {"subject": [[("commonName", "token"), ("organizationName", "system:masters")]]}
_HOP_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "expect"}


def _status(code: int, retry_after: float | None = None) -> Json:
    phrase = HTTPStatus(code).phrase
    reason = {410: "Expired", 500: "InternalError"}.get(code, phrase.replace(" ", ""))
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}
    details = {} if retry_after is None else {"details": {"retryAfterSeconds": retry_after}}
    return status | {"reason": reason, "message": f"{phrase} (injected by the lab)"} | details


class ApiProxy(Faults):
    def __init__(self, plane: ControlPlane, tasks: Tasks) -> None:
        super().__init__(_status)
        # Judges Authorization headers in the API server's place, as a cloud's authenticator does.
        self.accepts_token: Callable[[str], bool] | None = None
        self.bystander = ""  # requests whose User-Agent holds this pass unlogged and unharmed
        self._plane = plane
        self._sessions: dict[tuple[str | None, tuple[str, ...]], aiohttp.ClientSession] = {}
        self._watches: dict[asyncio.Future[WatchFault], str] = {}
        self._seen_certificates: set[str] = set()
        self._expired_certificates: set[str] = set()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=plane.authority.certificate)
        tls.verify_mode = ssl.CERT_OPTIONAL
        plane.authority.server().load_into(tls)
        self._runner, self.url = run(serve(self._handle, tasks, tls))

    @on_loop
    def break_watches(self, how: WatchFault, path: str = "") -> int:
        """Breaks the open watches whose path holds `path`, and returns how many.

        They `end` cleanly, `close` abruptly, `stall` in silence, or are `gone` with a 410 event.
        """
        chosen = [order for order, watched in self._watches.items() if path in watched and not order.done()]
        for order in chosen:
            order.set_result(how)
        return len(chosen)

    @on_loop
    def expire_credentials(self) -> None:
        """From now on, each certificate used so far gets 401. A newly minted one works."""
        self._expired_certificates |= self._seen_certificates

    async def shut_down(self) -> None:
        self.break_watches("close")
        await self._runner.cleanup()
        for session in self._sessions.values():
            await session.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        certificate = request.get_extra_info("peercert") or {}
        if self.bystander and self.bystander in request.headers.get("User-Agent", ""):
            return await self._forward(request, certificate)
        return await self.handle(request, lambda: self._forward(request, certificate))

    def _session_for(self, certificate: Json) -> aiohttp.ClientSession:
        """Goes on as the same user, so that RBAC still applies."""
        names = [pair for part in certificate.get("subject", ()) for pair in part]
        user = next((value for key, value in names if key == "commonName"), None)
        groups = tuple(value for key, value in names if key == "organizationName")
        if (user, groups) not in self._sessions:
            self._sessions[user, groups] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    ssl=self._plane.authority.client_context(user, groups), limit=0
                ),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                skip_auto_headers=("Accept-Encoding", "Content-Type"),
                read_bufsize=2**21,
            )
        return self._sessions[user, groups]

    async def _forward(self, request: web.BaseRequest, certificate: Json) -> web.StreamResponse:
        if certificate:
            self._seen_certificates.add(certificate["serialNumber"])
            too_old = ssl.cert_time_to_seconds(certificate["notAfter"]) < time.time()
            if too_old or certificate["serialNumber"] in self._expired_certificates:
                return web.json_response(_status(401), status=401)
        headers = [(k, v) for k, v in request.headers.items() if k.lower() not in _HOP_HEADERS]
        if self.accepts_token and "Authorization" in request.headers:
            if not self.accepts_token(request.headers["Authorization"]):
                return web.json_response(_status(401), status=401)
            headers = [(k, v) for k, v in headers if k.lower() != "authorization"]
            certificate = _TOKEN_USER
        url = URL(self._plane.url + request.raw_path, encoded=True)
        session, body = self._session_for(certificate), await request.read()
        try:
            async with session.request(request.method, url, headers=headers, data=body or None) as reply:
                headers = [(k, v) for k, v in reply.headers.items() if k.lower() not in _HOP_HEADERS]
                if reply.status == 200 and request.query.get("watch") in ("1", "true"):
                    return await self._relay_watch(request, reply, web.StreamResponse(headers=headers))
                return web.Response(status=reply.status, headers=headers, body=await reply.read())
        except (aiohttp.ClientError, OSError):
            return hang_up(request)

    async def _relay_watch(
        self, request: web.BaseRequest, reply: aiohttp.ClientResponse, response: web.StreamResponse
    ) -> web.StreamResponse:
        async def copy() -> None:
            has_lines = reply.content_type == "application/json"
            async for part in reply.content if has_lines else reply.content.iter_any():
                await response.write(part)

        await response.prepare(request)
        order: asyncio.Future[WatchFault] = asyncio.get_running_loop().create_future()
        copying = asyncio.ensure_future(copy())
        self._watches[order] = request.path
        try:
            while request.transport and not (order.done() or copying.done()):
                await asyncio.wait((order, copying), timeout=0.5, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._watches[order]
            copying.cancel()
        if copying.done() and copying.exception():
            return hang_up(request)
        match order.result() if order.done() else "end":
            case "close":
                hang_up(request)
            case "gone":
                await response.write(json.dumps({"type": "ERROR", "object": _status(410)}).encode() + b"\n")
            case "stall":
                while request.transport:
                    await asyncio.sleep(0.2)
            case "end":
                pass
        return response
