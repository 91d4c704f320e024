"""Stands in for Exoscale's own Pulumi provider, with the types and inputs of the vendor's Python SDK."""

import importlib
import inspect
import re
from typing import Any

from lab.attached_provider import AttachedProvider, empty_pb2, provider_pb2
from lab.exoscale.model import new_id
from lab.harness import Lab
from lab.loop import Json

_SDK = importlib.import_module("pulumiverse_exoscale")
_SCALARS = {"str": "string", "int": "integer", "bool": "boolean"}


def _resource(kind: str) -> tuple[str, Json]:
    """Its token, and a schema of its scalar inputs."""
    inputs, required = {}, []
    for name, parameter in inspect.signature(getattr(_SDK, kind + "Args")).parameters.items():
        key = re.sub(r"_(.)", lambda match: match[1].upper(), name)
        scalars = [
            type_ for type_ in getattr(parameter.annotation, "__args__", ()) if type_ in (str, int, bool)
        ]
        if scalars:
            inputs[key] = {"type": _SCALARS[scalars[0].__name__]}
        if parameter.default is inspect.Parameter.empty:
            required.append(key)
    schema = {"inputProperties": inputs, "requiredInputs": required, "properties": inputs}
    return str(importlib.import_module("pulumi").get_type_token(getattr(_SDK, kind))), schema


class NativeExoscale(AttachedProvider):
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        super().__init__(
            "exoscale", dict(map(_resource, ("SecurityGroup", "SecurityGroupRule", "SksCluster")))
        )

    def create(self, request: Any) -> Any:
        if request.preview:
            return provider_pb2.CreateResponse(properties=request.properties)
        given, cloud = dict(request.properties), self._lab.cloud
        match request.type.rpartition(":")[2]:
            case "SecurityGroup":
                id_ = cloud.add_security_group(given["name"]).id
            case "SecurityGroupRule":
                id_ = new_id()
                self._add_rule(given)
            case _:
                cluster = self._lab.add_cluster(given["name"], given["version"], given["zone"])
                cluster.default_security_group = None  # the SDK has no way to opt in
                id_ = cluster.id
        return provider_pb2.CreateResponse(id=id_, properties=request.properties)

    def _add_rule(self, given: Json) -> None:
        assert given["type"] == "INGRESS"
        group = self._lab.cloud.account.security_groups[given["securityGroupId"]]
        source: Json = {"network": given["cidr"]} if "cidr" in given else {}
        source = source or {"security-group": {"id": given["userSecurityGroupId"]}}
        group.admit(given["protocol"].lower(), (int(given["startPort"]), int(given["endPort"])), source)

    def update(self, request: Any) -> Any:
        for cluster in self._lab.cloud.clusters:
            if cluster.id == request.id and not request.preview:
                self._lab.cloud.wait(self._lab.cloud.upgrade(cluster, request.news["version"]))
        return super().update(request)

    def delete(self, request: Any) -> Any:
        return empty_pb2.Empty()
