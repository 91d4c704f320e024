"""A stand-in for a cloud's own Pulumi provider, shaped like GKE's node pool.

Any change replaces the pool, the new one is made first, and deleting one stops its machines with no drain.
It runs inside the test's process, and the engine attaches to it.
"""

import importlib
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from lab.cluster import Cluster

# Loaded by name, since these generated modules have no usable types.
grpc = importlib.import_module("grpc")
empty_pb2 = importlib.import_module("google.protobuf.empty_pb2")
plugin_pb2 = importlib.import_module("pulumi.runtime.proto.plugin_pb2")
provider_pb2 = importlib.import_module("pulumi.runtime.proto.provider_pb2")

POOL_LABEL = "cloud.google.com/gke-nodepool"
_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_INPUTS = {
    "cluster": {"type": "string"},
    "nodeCount": {"type": "integer"},
    "nodeConfig": {"type": "object", "additionalProperties": {"type": "string"}},
}
_SCHEMA = {
    "name": "gcp",
    "version": "1.0.0",
    "resources": {
        "gcp:container:NodePool": {
            "inputProperties": _INPUTS,
            "properties": _INPUTS | {"name": {"type": "string"}},
        }
    },
}


class NativeProvider:
    def __init__(self, cluster: Cluster) -> None:
        self.pools: dict[str, list[str]] = {}  # the nodes of each pool that exists, oldest first
        self._cluster = cluster
        calls = {
            "Attach": (plugin_pb2.PluginAttach, lambda _: empty_pb2.Empty()),
            "Cancel": (empty_pb2.Empty, lambda _: empty_pb2.Empty()),
            "GetPluginInfo": (empty_pb2.Empty, lambda _: plugin_pb2.PluginInfo(version="1.0.0")),
            "GetSchema": (provider_pb2.GetSchemaRequest, self._schema),
            "Configure": (provider_pb2.ConfigureRequest, self._configure),
            "Check": (provider_pb2.CheckRequest, self._check),
            "Diff": (provider_pb2.DiffRequest, self._diff),
            "Create": (provider_pb2.CreateRequest, self._create),
            "Delete": (provider_pb2.DeleteRequest, self._delete),
        }
        handlers = {
            name: grpc.unary_unary_rpc_method_handler(
                lambda request, _, answer=answer: answer(request),
                request_type.FromString,
                lambda reply: reply.SerializeToString(),
            )
            for name, (request_type, answer) in calls.items()
        }
        service = grpc.method_handlers_generic_handler("pulumirpc.ResourceProvider", handlers)
        self._server = grpc.server(ThreadPoolExecutor(4), [service])
        self._port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()

    def environment(self) -> dict[str, str]:
        return {"PULUMI_DEBUG_PROVIDERS": f"gcp:{self._port}"}

    def close(self) -> None:
        self._server.stop(None).wait()

    def _schema(self, _: Any) -> Any:
        return provider_pb2.GetSchemaResponse(schema=json.dumps(_SCHEMA))

    def _configure(self, _: Any) -> Any:
        return provider_pb2.ConfigureResponse(supportsPreview=True)

    def _check(self, request: Any) -> Any:
        return provider_pb2.CheckResponse(inputs=request.news)

    def _diff(self, request: Any) -> Any:
        changed = [key for key in _INPUTS if request.olds.fields[key] != request.news.fields[key]]
        reply = provider_pb2.DiffResponse
        return reply(changes=reply.DIFF_SOME if changed else reply.DIFF_NONE, diffs=changed, replaces=changed)

    def _create(self, request: Any) -> Any:
        if request.preview:
            request.properties["name"] = _UNKNOWN
            return provider_pb2.CreateResponse(properties=request.properties)
        name = request.properties["name"] = f"workers-{secrets.token_hex(3)}"
        self.pools[name] = [f"{name}-{index}" for index in range(int(request.properties["nodeCount"]))]
        for node in self.pools[name]:  # it returns before they have joined, as some clouds' do
            self._cluster.nodes.add(node, {POOL_LABEL: name})
        return provider_pb2.CreateResponse(id=name, properties=request.properties)

    def _delete(self, request: Any) -> Any:
        for node in self.pools.pop(request.id):
            self._cluster.nodes.stop(node)
        return empty_pb2.Empty()
