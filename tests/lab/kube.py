"""A small Kubernetes client: asynchronous for the simulated parts, blocking for tests."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any

import aiohttp

from lab.control_plane import ControlPlane
from lab.loop import Json, on_loop, run

_GROUPS = {
    "v1": "ConfigMap Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod"
    " ReplicationController ResourceQuota Secret Service ServiceAccount",
    "apps/v1": "DaemonSet Deployment ReplicaSet StatefulSet",
    "batch/v1": "CronJob Job",
    "policy/v1": "PodDisruptionBudget",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "coordination.k8s.io/v1": "Lease",
    "discovery.k8s.io/v1": "EndpointSlice",
    "networking.k8s.io/v1": "Ingress NetworkPolicy",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "CSIDriver CSINode StorageClass VolumeAttachment",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
    " ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
    "resource.k8s.io/v1": "DeviceClass",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "argoproj.io/v1alpha1": "Rollout",
    "apps.kruise.io/v1alpha1": "CloneSet",
}
_API_VERSIONS = {kind: version for version, kinds in _GROUPS.items() for kind in kinds.split()}
_CLUSTER_SCOPED = {
    *("Namespace", "Node", "PersistentVolume", "PriorityClass", "ClusterRole", "ClusterRoleBinding"),
    *("CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "CustomResourceDefinition"),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "DeviceClass"),
    *("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
}
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


def path_of(kind: str, name: str = "", namespace: str | None = "default", api_version: str = "") -> str:
    version = api_version or _API_VERSIONS[kind]
    plural = kind.lower() + "es" if kind.endswith("s") else kind.lower() + "s"
    plural = plural[:-2] + "ies" if plural.endswith("cys") else plural
    scope = f"/namespaces/{namespace}" if namespace and kind not in _CLUSTER_SCOPED else ""
    return f"/{'api' if version == 'v1' else 'apis'}/{version}{scope}/{plural}/{name}".rstrip("/")


def has_template_hash(pod: Json) -> bool:
    """A Deployment's or an Argo Rollout's."""
    return any(key.endswith("pod-template-hash") for key in pod["metadata"].get("labels", {}))


def is_ready(pod_or_node: Json) -> bool:
    conditions = pod_or_node.get("status", {}).get("conditions", [])
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


def is_withdrawn(pod: Json) -> bool:
    reasons = (condition.get("reason") for condition in pod.get("status", {}).get("conditions", []))
    by_label = "safenodepool/withdrawn" in pod["metadata"].get("annotations", {})
    return by_label or "SafeNodePoolWithdrawn" in reasons


class Client:
    """Keeps its connections alive, and rides out an API server restart."""

    @on_loop
    def __init__(self, plane: ControlPlane) -> None:
        connector = aiohttp.TCPConnector(ssl=plane.admin_context, limit=32)
        self.session = aiohttp.ClientSession(plane.url, connector=connector, timeout=aiohttp.ClientTimeout())

    async def call(
        self, method: str, path: str, body: Any = None, patch: str = MERGE, tolerate: tuple[int, ...] = ()
    ) -> Json:
        """Returns the reply, or {} for a status in `tolerate`."""
        headers = {"Content-Type": patch if method == "PATCH" else "application/json"}
        data = None if body is None else json.dumps(body)
        deadline = time.monotonic() + 180
        while True:
            try:
                async with self.session.request(method, path, data=data, headers=headers) as response:
                    status, text = response.status, await response.text()
            except (aiohttp.ClientError, OSError) as error:
                status, text = 503, repr(error)
            if status < 300:
                reply: Json = json.loads(text)
                return reply
            if status in tolerate:
                return {}
            if status not in (429, 503, 504) or time.monotonic() > deadline:
                raise ApiError(status, f"{method} {path}: {text}")
            await asyncio.sleep(0.3)


class Informer:
    """Follows all objects of a kind. Listeners get (object, is it gone)."""

    def __init__(self, client: Client, kind: str, api_version: str = "") -> None:
        self.objects: dict[str, Json] = {}
        self.listeners: list[Callable[[Json, bool], None]] = []
        self.pause: Callable[[], float] = lambda: 0.2  # before it tries again
        self._client = client
        self._path = path_of(kind, "", None, api_version)

    async def follow(self) -> None:
        while True:
            listing = await self._client.call("GET", self._path)
            present = {item["metadata"]["uid"] for item in listing["items"]}
            for uid in self.objects.keys() - present:
                self._apply(self.objects[uid], gone=True)
            for item in listing["items"]:
                self._apply(item, gone=False)
            await self._watch(listing["metadata"]["resourceVersion"])
            await asyncio.sleep(self.pause())

    async def _watch(self, version: str) -> None:
        """Resumes after a broken connection; returns when only a new list helps."""
        while True:
            query = {"watch": "1", "resourceVersion": version, "allowWatchBookmarks": "true"}
            try:
                async with self._client.session.get(self._path, params=query, read_bufsize=2**21) as response:
                    if response.status != 200:
                        return
                    async for line in response.content:
                        event = json.loads(line)
                        if event["type"] == "ERROR":
                            return
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            self._apply(event["object"], gone=event["type"] == "DELETED")
            except (aiohttp.ClientError, OSError, json.JSONDecodeError):
                await asyncio.sleep(self.pause())

    def _apply(self, item: Json, gone: bool) -> None:
        if gone:
            self.objects.pop(item["metadata"]["uid"], None)
        else:
            self.objects[item["metadata"]["uid"]] = item
        for listener in self.listeners:
            listener(item, gone)


class Kube:
    """The cluster as its administrator sees it. Every call goes to the API server."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def call(self, method: str, path: str, body: Any = None, patch: str = MERGE) -> Json:
        return run(self._client.call(method, path, body, patch))

    def create(self, item: Json) -> Json:
        version = item.get("apiVersion") or _API_VERSIONS[item["kind"]]
        path = path_of(item["kind"], "", item["metadata"].get("namespace", "default"), version)
        return self.call("POST", path, item | {"apiVersion": version})

    def get(self, kind: str, name: str, namespace: str = "default") -> Json:
        return self.call("GET", path_of(kind, name, namespace))

    def find(self, kind: str, name: str, namespace: str = "default") -> Json | None:
        return run(self._client.call("GET", path_of(kind, name, namespace), tolerate=(404,))) or None

    def list(self, kind: str, selector: str = "", namespace: str | None = None) -> list[Json]:
        return [*self.call("GET", f"{path_of(kind, '', namespace)}?labelSelector={selector}")["items"]]

    def patch(self, kind: str, name: str, body: Json, namespace: str = "default") -> Json:
        return self.call("PATCH", path_of(kind, name, namespace), body, STRATEGIC)

    def delete(self, kind: str, name: str, namespace: str = "default") -> None:
        self.call("DELETE", path_of(kind, name, namespace), {"propagationPolicy": "Background"})
