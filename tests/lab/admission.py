"""A validating webhook on loopback, which the real API server calls."""

import base64
import ssl
from collections.abc import Callable

from aiohttp import web

from lab.cluster import Cluster
from lab.http_server import serve
from lab.loop import Json, run


class Webhook:
    """`judge` runs on the lab's loop. It gets each admission request, and gives a denial's text or None."""

    def __init__(
        self, cluster: Cluster, name: str, resource: str, judge: Callable[[Json], str | None], **fields: Json
    ) -> None:
        self.requests: list[Json] = []
        self.denials = 0
        self._judge = judge
        authority = cluster.plane.authority
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.server().load_into(tls)
        runner, url = run(serve(self._handle, cluster.tasks, tls))
        cluster.clean_ups.append(runner.cleanup)
        bundle = base64.b64encode(authority.certificate.encode()).decode()
        cluster.kube.create(configuration(name, resource, {"url": url, "caBundle": bundle}, **fields))

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        review = await request.json()
        asked = review.pop("request")
        self.requests.append(asked)
        answer: Json = {"uid": asked["uid"], "allowed": True}
        if denial := self._judge(asked):
            self.denials += 1
            answer |= {"allowed": False, "status": {"message": denial}}
        return web.json_response(review | {"response": answer})


def configuration(name: str, resource: str, client: Json, **fields: Json) -> Json:
    """A webhook that fails closed on each creation of `resource`."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}
    hook = {
        "name": f"{name}.example.test",
        "clientConfig": client,
        "rules": [rule],
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 30,
    }
    return {"kind": "ValidatingWebhookConfiguration", "metadata": {"name": name}, "webhooks": [hook | fields]}


def in_namespace(name: str) -> Json:
    return {"matchLabels": {"kubernetes.io/metadata.name": name}}
