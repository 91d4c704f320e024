"""Rules that make an HTTP API misbehave, hooks that fire on a request, and the log of all requests."""

import asyncio
import json
import re
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from lab.loop import on_loop

_HARMLESS = re.compile(r"-kubeconfig/|/list[A-Z]|[tT]oken$|/selfsubject|dryRun=All")
Forward = Callable[[], Awaitable[web.StreamResponse]]
Effect = Callable[[web.BaseRequest, Forward], Awaitable[web.StreamResponse]]


@dataclass
class Call:
    method: str
    path: str  # with its query
    body: str
    status: int = 0  # 0 while it is open, or if it got no answer

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def is_write(self) -> bool:
        """Minting a kubeconfig or a token, a list, an access review and a dry run change nothing."""
        return self.method != "GET" and not _HARMLESS.search(self.path)


@dataclass
class Match:
    """Selects requests. The three patterns are regular expressions, searched for."""

    method: str = ""
    path: str = ""
    body: str = ""
    skip: int = 0  # let this many matching requests pass first
    times: int | None = 1  # None: for ever


@dataclass(eq=False)
class Rule:
    match: Match
    effect: Effect
    seen: int = 0
    hits: int = 0
    fired: threading.Event = field(default_factory=threading.Event)

    def takes(self, call: Call) -> bool:
        match = self.match
        # A rule for a write means the write itself, unless it asks for the dry run.
        if match.method and "dryRun=All" in call.path and "dryRun" not in match.path:
            return False
        pairs = ((match.method, call.method), (match.path, call.path), (match.body, call.body))
        if self.hits == match.times or not all(re.search(pattern, text) for pattern, text in pairs):
            return False
        self.seen += 1
        return self.seen > match.skip

    def wait(self, timeout: float = 120) -> None:
        assert self.fired.wait(timeout), f"no request matched {self.match} in {timeout:g} s"


class Faults:
    """The first rule that takes a request decides its fate."""

    def __init__(self, error_body: Callable[[int, float | None], Any]) -> None:
        self.calls: list[Call] = []
        self._rules: list[Rule] = []
        self._error_body = error_body

    def writes(self, since: int = 0) -> list[Call]:
        return [call for call in self.calls[since:] if call.is_write]

    def fail(self, match: Match, status: int, retry_after: int | None = None) -> Rule:
        """Answers with an error; the request is not applied."""

        async def effect(request: web.BaseRequest, forward: Forward) -> web.StreamResponse:
            headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
            return web.json_response(self._error_body(status, retry_after), status=status, headers=headers)

        return self.add(match, effect)

    def close(self, match: Match) -> Rule:
        """Closes the connection; the request is not applied."""

        async def effect(request: web.BaseRequest, forward: Forward) -> web.StreamResponse:
            return hang_up(request)

        return self.add(match, effect)

    def lose_reply(self, match: Match, status: int | None = None) -> Rule:
        """Applies the request, then closes the connection, or answers with that error."""

        async def effect(request: web.BaseRequest, forward: Forward) -> web.StreamResponse:
            await forward()
            if status is None:
                return hang_up(request)
            return web.json_response(self._error_body(status, None), status=status)

        return self.add(match, effect)

    def delay(self, match: Match, seconds: float) -> Rule:
        async def effect(request: web.BaseRequest, forward: Forward) -> web.StreamResponse:
            await asyncio.sleep(seconds)
            return await forward()

        return self.add(match, effect)

    def on(self, match: Match, hook: Callable[[], object], applied: bool = True) -> Rule:
        """Runs `hook` while the client waits: after the request is applied, or before it.

        The hook has its own thread, so it may use the whole lab.
        """

        async def effect(request: web.BaseRequest, forward: Forward) -> web.StreamResponse:
            response = await forward() if applied else None
            await asyncio.to_thread(hook)
            if response is not None:
                return response
            await asyncio.sleep(0.05)  # time to notice that the hook killed the client
            return await forward() if request.transport else hang_up(request)

        return self.add(match, effect)

    @on_loop
    def add(self, match: Match, effect: Effect) -> Rule:
        self._rules.append(Rule(match, effect))
        return self._rules[-1]

    @on_loop
    def clear(self) -> None:
        self._rules.clear()

    async def handle(self, request: web.BaseRequest, forward: Forward) -> web.StreamResponse:
        call = Call(request.method, request.path_qs, (await request.read()).decode(errors="replace"))
        self.calls.append(call)
        rule = next((rule for rule in self._rules if rule.takes(call)), None)
        if rule is None:
            response = await forward()
        else:
            rule.hits += 1
            try:
                response = await rule.effect(request, forward)
            finally:
                rule.fired.set()
        if request.transport and not request.transport.is_closing():
            call.status = response.status
        return response


def hang_up(request: web.BaseRequest) -> web.StreamResponse:
    if request.transport:
        request.transport.abort()
    return web.Response(status=500)
