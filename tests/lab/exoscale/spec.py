"""Routes and validates by the vendor's own OpenAPI document, and the newer fields of its Go client."""

import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from jsonschema import Draft4Validator, FormatChecker

from lab.exoscale import go_client
from lab.loop import Json


def _strict(node: Any) -> Any:
    """Turns OpenAPI's `nullable` into JSON Schema, and forbids keys that the document does not name."""
    if isinstance(node, list):
        return [_strict(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {key: _strict(value) for key, value in node.items()}
    if schema.get("type") == "object" and "properties" in schema:
        schema.setdefault("additionalProperties", False)
    if schema.get("nullable") is True and "type" in schema:
        schema["type"] = [schema["type"], "null"]
    return schema


@cache
def _document() -> Json:
    document = json.loads(files("exoscale").joinpath("openapi.json").read_text())

    def body(path: str, method: str) -> Any:
        return document["paths"][path][method]["requestBody"]["content"]["application/json"]["schema"]

    for struct, schema in (
        ("SKSNodepool", document["components"]["schemas"]["sks-nodepool"]),
        ("CreateSKSNodepoolRequest", body("/sks-cluster/{id}/nodepool", "post")),
        ("UpdateSKSNodepoolRequest", body("/sks-cluster/{id}/nodepool/{sks-nodepool-id}", "put")),
    ):
        schema["properties"] |= go_client.fields_of(struct, schema["properties"])
    return dict(_strict(document))


def _problems(part: Json, value: Any) -> list[str]:
    schema = part["content"]["application/json"]["schema"] | {"components": _document()["components"]}
    validator = Draft4Validator(schema, format_checker=FormatChecker(["uuid", "ipv4"]))
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(value)]


@dataclass(frozen=True)
class Route:
    method: str
    pattern: re.Pattern[str]
    definition: Json

    @property
    def name(self) -> str:
        return str(self.definition["operationId"])

    def request_problems(self, query: list[str], body: Any) -> list[str]:
        known = {p["name"] for p in self.definition.get("parameters", []) if p["in"] == "query"}
        problems = [f"unknown query parameter {name}" for name in query if name not in known]
        if "requestBody" in self.definition:
            return problems + _problems(self.definition["requestBody"], body)
        return problems if body is None else [*problems, "this call takes no body"]

    def reply_problems(self, body: Json) -> list[str]:
        return _problems(self.definition["responses"]["200"], body)


@cache
def _routes() -> list[Route]:
    return [
        Route(method.upper(), re.compile("/v2" + re.sub(r"\{[^}]+\}", "([^/:]+)", path)), definition)
        for path, methods in _document()["paths"].items()
        for method, definition in methods.items()
    ]


def find_route(method: str, path: str) -> tuple[Route, tuple[str, ...]] | None:
    for route in _routes():
        if route.method == method and (match := route.pattern.fullmatch(path)):
            return route, match.groups()
    return None
