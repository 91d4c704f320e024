"""A stand-in for a cloud's own Pulumi provider, shaped like GKE's node pool.

Any change replaces the pool, the new one is made first, and deleting one stops its machines with no drain.
"""

import secrets
from typing import Any

from lab.attached_provider import UNKNOWN, AttachedProvider, empty_pb2, provider_pb2
from lab.cluster import Cluster

POOL_LABEL = "cloud.google.com/gke-nodepool"
_INPUTS = {
    "cluster": {"type": "string"},
    "nodeCount": {"type": "integer"},
    "nodeConfig": {"type": "object", "additionalProperties": {"type": "string"}},
}
_NODE_POOL = {"inputProperties": _INPUTS, "properties": _INPUTS | {"name": {"type": "string"}}}


class NativeProvider(AttachedProvider):
    def __init__(self, cluster: Cluster) -> None:
        self.pools: dict[str, list[str]] = {}  # the nodes of each pool that exists, oldest first
        self._cluster = cluster
        super().__init__("gcp", {"gcp:container:NodePool": _NODE_POOL})

    def diff(self, request: Any) -> Any:
        changed = [key for key in _INPUTS if request.olds.fields[key] != request.news.fields[key]]
        reply = provider_pb2.DiffResponse
        return reply(changes=reply.DIFF_SOME if changed else reply.DIFF_NONE, diffs=changed, replaces=changed)

    def create(self, request: Any) -> Any:
        if request.preview:
            request.properties["name"] = UNKNOWN
            return provider_pb2.CreateResponse(properties=request.properties)
        name = request.properties["name"] = f"workers-{secrets.token_hex(3)}"
        self.pools[name] = [f"{name}-{index}" for index in range(int(request.properties["nodeCount"]))]
        for node in self.pools[name]:  # it returns before they have joined, as some clouds' do
            self._cluster.nodes.add(node, {POOL_LABEL: name})
        return provider_pb2.CreateResponse(id=name, properties=request.properties)

    def delete(self, request: Any) -> Any:
        for node in self.pools.pop(request.id):
            self._cluster.nodes.stop(node)
        return empty_pb2.Empty()
