"""A Pulumi provider that runs inside the test's process. The engine attaches to it."""

import importlib
import json
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from lab.loop import Json

# Loaded by name, since these generated modules have no usable types.
grpc = importlib.import_module("grpc")
empty_pb2 = importlib.import_module("google.protobuf.empty_pb2")
plugin_pb2 = importlib.import_module("pulumi.runtime.proto.plugin_pb2")
provider_pb2 = importlib.import_module("pulumi.runtime.proto.provider_pb2")

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


class AttachedProvider(ABC):
    def __init__(self, name: str, resources: Json) -> None:
        self._name = name
        schema = json.dumps({"name": name, "version": "1.0.0", "resources": resources})
        calls = {
            "Attach": (plugin_pb2.PluginAttach, lambda _: empty_pb2.Empty()),
            "Cancel": (empty_pb2.Empty, lambda _: empty_pb2.Empty()),
            "GetPluginInfo": (empty_pb2.Empty, lambda _: plugin_pb2.PluginInfo(version="1.0.0")),
            "GetSchema": (
                provider_pb2.GetSchemaRequest,
                lambda _: provider_pb2.GetSchemaResponse(schema=schema),
            ),
            "Configure": (
                provider_pb2.ConfigureRequest,
                lambda _: provider_pb2.ConfigureResponse(supportsPreview=True),
            ),
            "Check": (
                provider_pb2.CheckRequest,
                lambda request: provider_pb2.CheckResponse(inputs=request.news),
            ),
            "Diff": (provider_pb2.DiffRequest, self.diff),
            "Create": (provider_pb2.CreateRequest, self.create),
            "Update": (provider_pb2.UpdateRequest, self.update),
            "Delete": (provider_pb2.DeleteRequest, self.delete),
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
        return {"PULUMI_DEBUG_PROVIDERS": f"{self._name}:{self._port}"}

    def close(self) -> None:
        self._server.stop(None).wait()

    def diff(self, request: Any) -> Any:
        """Leaves it to the engine, which updates a resource whose inputs changed."""
        return provider_pb2.DiffResponse()

    def update(self, request: Any) -> Any:
        return provider_pb2.UpdateResponse(properties=request.news)

    @abstractmethod
    def create(self, request: Any) -> Any: ...

    @abstractmethod
    def delete(self, request: Any) -> Any: ...
