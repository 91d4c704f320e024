"""A stand-in API server that only lists, page by page, from objects that it has encoded beforehand."""

import json
import ssl
from collections import defaultdict
from collections.abc import Iterable

from aiohttp import web

from lab.http_server import serve
from lab.kube import path_of
from lab.loop import Json, Tasks, run
from lab.pki import ADMINS, Authority

_POD_RESOURCE = {"name": "pods", "singularName": "pod", "namespaced": True, "kind": "Pod", "verbs": ["list"]}
_FIXED_ANSWERS: dict[str, Json] = {
    "/version": {"major": "1", "minor": "34", "gitVersion": "v1.34.3"},
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"kind": "APIGroupList", "apiVersion": "v1", "groups": []},
    "/api/v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [_POD_RESOURCE]},
}


class ListServer:
    def __init__(self, objects: Iterable[tuple[str, Json]]) -> None:
        """`objects` are pairs of a kind and one of its objects."""
        self.items: dict[str, list[bytes]] = defaultdict(list)  # by resource, such as "pods"
        self.asked: list[str] = []  # the URL of each page
        self._kinds: dict[str, str] = {}
        for kind, item in objects:
            resource = path_of(kind).rpartition("/")[2]
            self._kinds[resource] = kind
            self.items[resource].append(json.dumps(item, separators=(",", ":")).encode())
        authority, tls = Authority(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.server().load_into(tls)
        self._tasks = Tasks()
        self._runner, url = run(serve(self._answer, self._tasks, tls))
        self.authority = authority
        self.kubeconfig = authority.kubeconfig(url, "bench", ADMINS)

    def close(self) -> None:
        run(self._runner.cleanup())
        assert not self._tasks.crashes, self._tasks.crashes

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path in _FIXED_ANSWERS:
            return web.json_response(_FIXED_ANSWERS[request.path])
        # The user may only list, so nothing is rehearsed.
        if request.path.endswith("/selfsubjectaccessreviews"):
            verb = (await request.json())["spec"]["resourceAttributes"]["verb"]
            return web.json_response({"status": {"allowed": verb in ("list", "watch")}})
        self.asked.append(str(request.url))
        group, _, resource = request.path.rpartition("/")
        items = self.items[resource]
        start = int(request.query.get("continue") or 0)
        end = start + int(request.query.get("limit") or len(items))
        head = {
            "kind": self._kinds.get(resource, "") + "List",
            "apiVersion": group.split("/", 2)[2].partition("/namespaces/")[0],
            "metadata": {"resourceVersion": "1000000"} | ({"continue": str(end)} if end < len(items) else {}),
        }
        body = b'%s,"items":[%s]}' % (json.dumps(head)[:-1].encode(), b",".join(items[start:end]))
        return web.Response(body=body, content_type="application/json")
