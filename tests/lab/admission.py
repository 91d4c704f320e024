"""Webhooks on loopback and policies, which the real API server obeys."""

import base64
import json
import ssl
from collections.abc import Callable

from aiohttp import web

from lab.cluster import Cluster
from lab.http_server import serve
from lab.kube import ApiError
from lab.loop import Json, run, wait_until


class Webhook:
    """`judge` runs on the lab's loop. It gets each admission request, and gives a denial's text or None."""

    kind = "ValidatingWebhookConfiguration"

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        resource: str,
        judge: Callable[[Json], str | None],
        **fields: object,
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
        client = {"url": url, "caBundle": bundle}
        cluster.kube.create(configuration(name, resource, client, **fields) | {"kind": self.kind})

    def changes(self, _asked: Json) -> list[Json]:
        """The JSON patch of a mutating webhook."""
        return []

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        review = await request.json()
        asked = review.pop("request")
        self.requests.append(asked)
        answer = {"uid": asked["uid"], "allowed": True}
        if denial := self._judge(asked):
            self.denials += 1
            answer |= {"allowed": False, "status": {"message": denial}}
        elif patch := self.changes(asked):
            encoded = base64.b64encode(json.dumps(patch).encode()).decode()
            answer |= {"patchType": "JSONPatch", "patch": encoded}
        return web.json_response(review | {"response": answer})


class PullPolicyMutator(Webhook):
    """Changes a field that a running pod must keep, so that an older pod can never be updated."""

    kind = "MutatingWebhookConfiguration"

    def __init__(self, cluster: Cluster, app: str) -> None:
        pods = {"matchLabels": {"app": app}}
        rules = [rule("pods", "CREATE", "UPDATE")]
        super().__init__(cluster, "pull-policy", "pods", lambda _: None, objectSelector=pods, rules=rules)

    def changes(self, _asked: Json) -> list[Json]:
        return [{"op": "replace", "path": "/spec/containers/0/imagePullPolicy", "value": "Always"}]


def rule(resource: str, *operations: str) -> Json:
    return {"apiGroups": [""], "apiVersions": ["v1"], "operations": operations, "resources": [resource]}


def policy(name: str, match: Json, refuses: str) -> list[Json]:
    """A ValidatingAdmissionPolicy that denies the requests of that rule for which the CEL text holds."""
    validation = {"expression": f"!({refuses})", "message": f"{name} says no"}
    spec = {"matchConstraints": {"resourceRules": [match]}, "validations": [validation]}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        {"kind": "ValidatingAdmissionPolicy", "metadata": {"name": name}, "spec": spec},
        {"kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name}, "spec": binding},
    ]


def wait_until_refused(cluster: Cluster, method: str, path: str, body: Json) -> None:
    """The API server takes a moment to load a policy or a webhook."""

    def is_refused() -> bool:
        try:
            cluster.kube.call(method, path + "?dryRun=All", body)
        except ApiError:
            return True
        return False

    wait_until(is_refused, f"{method} {path} to be refused")


def configuration(name: str, resource: str, client: Json, **fields: object) -> Json:
    """A webhook that fails closed on each creation of `resource`."""
    hook: Json = {
        "name": f"{name}.example.test",
        "clientConfig": client,
        "rules": [rule(resource, "CREATE")],
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 30,
    }
    return {"kind": "ValidatingWebhookConfiguration", "metadata": {"name": name}, "webhooks": [hook | fields]}


def in_namespace(name: str) -> Json:
    return {"matchLabels": {"kubernetes.io/metadata.name": name}}
