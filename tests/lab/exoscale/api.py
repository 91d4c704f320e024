"""The stand-in's HTTP side: one port per zone, with signatures and both directions checked."""

import json
from functools import partial
from http import HTTPStatus

from aiohttp import web

from lab.exoscale.calls import Calls
from lab.exoscale.cloud import Cloud
from lab.exoscale.model import ZONES, Account, Refusal
from lab.exoscale.signature import authenticate
from lab.exoscale.spec import Route, find_route
from lab.faults import Faults
from lab.http_server import serve
from lab.loop import Json, run


def _injected_error(status: int, retry_after: float | None) -> Json:
    if status == 429:
        return {"error": "Too many requests", "retry_after": retry_after or 1}
    return {"message": f"{HTTPStatus(status).phrase} (injected by the lab)"}


class Exoscale(Cloud):
    def __init__(self) -> None:
        super().__init__()
        self.faults = Faults(_injected_error)
        self.violations: list[str] = []  # departures from the OpenAPI document, by either side
        self._servers = {zone: run(serve(partial(self._handle, zone), self.tasks)) for zone in ZONES}

    def endpoint(self, zone: str = ZONES[0]) -> str:
        return self._servers[zone][1] + "/v2"

    def environment(self, account: Account | None = None, zone: str = ZONES[0]) -> dict[str, str]:
        account = account or self.account
        return {
            "EXOSCALE_API_KEY": account.key,
            "EXOSCALE_API_SECRET": account.secret,
            "EXOSCALE_API_ENDPOINT": self.endpoint(zone),
        }

    def close(self) -> None:
        async def stop() -> None:
            for runner, _ in self._servers.values():
                await runner.cleanup()
            await self.tasks.cancel()

        run(stop())

    async def _handle(self, zone: str, request: web.BaseRequest) -> web.StreamResponse:
        async def answer() -> web.StreamResponse:
            try:
                return web.json_response(self._answer(zone, request, await request.read()))
            except Refusal as refusal:
                body: Json = {"message": str(refusal)}
                if refusal.status == 400:
                    body["errors"] = [{"message": str(refusal)}]
                return web.json_response(body, status=refusal.status)

        return await self.faults.handle(request, answer)

    def _answer(self, zone: str, request: web.BaseRequest, raw: bytes) -> Json:
        found = find_route(request.method, request.path)
        if found is None:
            raise self._violation(request, 404, "no such call")
        route, ids = found
        if route.name == "list-zones":
            if "Authorization" in request.headers:
                authenticate(request, raw, self.accounts)
            reply: Json = {"zones": [{"name": name, "api-endpoint": self.endpoint(name)} for name in ZONES]}
        else:
            account = authenticate(request, raw, self.accounts)
            if route.name in account.forbidden:
                raise Refusal(403, "Forbidden by role policy")
            calls = Calls(self, account, zone, request.query, self._valid_body(route, request, raw))
            call = getattr(calls, route.name.replace("-", "_"), None)
            if call is None:
                raise self._violation(request, 501, f"the stand-in lacks {route.name}")
            reply = call(*ids)
        self.violations += [f"reply of {route.name}: {problem}" for problem in route.reply_problems(reply)]
        return reply

    def _valid_body(self, route: Route, request: web.BaseRequest, raw: bytes) -> Json:
        if raw and request.content_type != "application/json":
            raise self._violation(request, 415, f"the body is sent as {request.content_type}")
        try:
            body = json.loads(raw) if raw else None
        except ValueError:
            raise self._violation(request, 400, "the body is not JSON") from None
        if problems := route.request_problems(list(request.query), body):
            raise self._violation(request, 400, "; ".join(problems))
        return body or {}

    def _violation(self, request: web.BaseRequest, status: int, problem: str) -> Refusal:
        self.violations.append(f"{request.method} {request.path}: {problem}")
        return Refusal(status, problem)
