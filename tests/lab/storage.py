"""CSI volumes, and an attacher that answers the real attach-detach controller."""

import asyncio
import secrets
import time

from lab.cluster import Cluster
from lab.kube import Client, Informer, path_of
from lab.loop import Json

DRIVER = "disks.example.test"


def disk(name: str, tied_to: tuple[str, str] | None = None) -> list[Json]:
    """A ReadWriteOnce volume and its claim. `tied_to` is a label that its node must have."""
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    # The attach-detach controller remembers an earlier test's disk, and would not attach it elsewhere.
    source = {"driver": DRIVER, "volumeHandle": f"{name}-{secrets.token_hex(4)}"}
    volume: Json = common | {"capacity": {"storage": "1Gi"}, "csi": source}
    if tied_to:
        term = {"matchExpressions": [{"key": tied_to[0], "operator": "In", "values": [tied_to[1]]}]}
        volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    claim = common | {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": name}
    return [
        {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume},
        {"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": claim},
    ]


def host_disk(name: str, node: str = "") -> list[Json]:
    """A `local` volume on that node, and its claim. With no node, a `hostPath` one with no affinity."""
    volume, claim = disk(name, ("kubernetes.io/hostname", node) if node else None)
    del volume["spec"]["csi"]
    volume["spec"]["local" if node else "hostPath"] = {"path": f"/mnt/{name}"}
    return [volume, claim]


def mounting(claim: str) -> Json:
    """The part of a pod's spec that uses a claim."""
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


class Attacher:
    """Attaches at once, and takes `detach_seconds` to detach."""

    def __init__(self, cluster: Cluster, detach_seconds: float = 0) -> None:
        self.detached_at: dict[tuple[str, str], float] = {}  # by volume and node
        self._detach_seconds = detach_seconds
        self._client: Client = cluster.client
        self._tasks = cluster.tasks
        self._handled: set[tuple[str, bool]] = set()
        informer = Informer(self._client, "VolumeAttachment")
        informer.listeners.append(self._on_attachment)
        self._tasks.spawn(informer.follow())

    def _on_attachment(self, item: Json, gone: bool) -> None:
        step = item["metadata"]["uid"], "deletionTimestamp" in item["metadata"]
        if not gone and step not in self._handled:
            self._handled.add(step)
            self._tasks.spawn(self._detach(item) if step[1] else self._attach(item))

    async def _attach(self, item: Json) -> None:
        await self._patch(item, "", {"metadata": {"finalizers": [f"{DRIVER}/attacher"]}})
        await self._patch(item, "/status", {"status": {"attached": True}})

    async def _detach(self, item: Json) -> None:
        await asyncio.sleep(self._detach_seconds)
        spec = item["spec"]
        self.detached_at[spec["source"]["persistentVolumeName"], spec["nodeName"]] = time.monotonic()
        await self._patch(item, "", {"metadata": {"finalizers": None}})

    async def _patch(self, item: Json, part: str, body: Json) -> None:
        path = path_of("VolumeAttachment", item["metadata"]["name"]) + part
        await self._client.call("PATCH", path, body, tolerate=(404,))
