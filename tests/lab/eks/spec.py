"""Reads requests by botocore's service models, and says where they depart from them."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote

import botocore.session
from botocore.serialize import create_serializer
from botocore.validate import ParamValidator

from lab.loop import Json


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class Violation(Refusal):
    """A request that the service model does not allow."""

    def __init__(self, message: str) -> None:
        super().__init__(400, "ValidationException", message)


@cache
def model(service: str) -> Any:
    return botocore.session.Session().get_service_model(service)


def read_rest(method: str, raw_path: str, body: bytes) -> tuple[str, Json]:
    """An EKS request's operation and parameters."""
    path, _, query = raw_path.partition("?")
    for name in model("eks").operation_names:
        operation = model("eks").operation_model(name)
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", operation.http["requestUri"])
        if operation.http["method"] == method and (match := re.fullmatch(pattern, path)):
            break
    else:
        raise Violation(f"no such call: {method} {path}")
    parameters: Json = json.loads(body) if body else {}
    given = [("uri", key, unquote(value)) for key, value in match.groupdict().items()]
    given += [("querystring", key, value) for key, value in parse_qsl(query)]
    members = operation.input_shape.members
    by_place = {(s.serialization.get("location"), s.serialization.get("name")): k for k, s in members.items()}
    for place, wire_name, value in given:
        key = by_place.get((place, wire_name), wire_name)
        kind = members[key].type_name if key in members else ""
        if kind == "list":
            parameters.setdefault(key, []).append(value)
        else:
            parameters[key] = int(value) if kind == "integer" else value
    _validate(name, parameters, operation.input_shape)
    return name, parameters


def read_form(service: str, body: bytes) -> tuple[str, Json]:
    """A query API request's operation and parameters. botocore must spell these just as they came."""
    form = dict(parse_qsl(body.decode()))
    name = form.get("Action", "")
    if name not in model(service).operation_names:
        raise Violation(f"{service} has no action {name!r}")
    operation = model(service).operation_model(name)
    parameters: Json = {}
    for key, shape in operation.input_shape.members.items():
        prefix = shape.serialization.get("name", key) + "."
        if listed := [value for field, value in form.items() if field.startswith(prefix)]:
            parameters[key] = listed
        elif key in form:
            parameters[key] = int(form[key]) if shape.type_name == "integer" else form[key]
    _validate(name, parameters, operation.input_shape, enums=service != "ec2")
    protocol = "ec2" if service == "ec2" else "query"
    spelled = create_serializer(protocol).serialize_to_request(parameters, operation)["body"]
    if {key: str(value) for key, value in spelled.items()} != form:
        raise Violation(f"{name} has the fields {sorted(form)}, where botocore sends {sorted(spelled)}")
    return name, parameters


def reply_problems(name: str, reply: Json) -> list[str]:
    report = ParamValidator().validate(reply, model("eks").operation_model(name).output_shape)
    return [f"reply of {name}: {report.generate_report()}"] if report.has_errors() else []


def _validate(name: str, parameters: Json, shape: Any, enums: bool = True) -> None:
    report = ParamValidator().validate(parameters, shape)
    problems = [report.generate_report()] if report.has_errors() else list(_beyond(parameters, shape, enums))
    if problems:
        raise Violation(f"{name}: {'; '.join(problems)}")


def _beyond(value: Any, shape: Any, enums: bool) -> Iterator[str]:
    """botocore's validator leaves maxima and enumerations to the service."""
    size = value if isinstance(value, int) else len(value)
    if size > shape.metadata.get("max", size):
        yield f"{shape.name} is above {shape.metadata['max']}"
    if enums and value not in shape.metadata.get("enum", [value]):
        yield f"{value!r} is no {shape.name}"
    if shape.type_name == "list":
        for item in value:
            yield from _beyond(item, shape.member, enums)
    elif shape.type_name == "map":
        for key, item in value.items():
            yield from _beyond(key, shape.key, enums)
            yield from _beyond(item, shape.value, enums)
    elif shape.type_name == "structure":
        for key, item in value.items():
            yield from _beyond(item, shape.members[key], enums)
