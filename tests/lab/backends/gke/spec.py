"""Finds a request's method in a discovery document, and checks documents against its schemas."""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from lab.loop import Json

_TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


class Discovery:
    def __init__(self, name: str) -> None:
        path = distribution("google-api-python-client").locate_file(
            f"googleapiclient/discovery_cache/documents/{name}.v1.json"
        )
        document = json.loads(Path(str(path)).read_bytes())
        self._schemas: Json = document["schemas"]
        self._common_parameters = set(document["parameters"])
        self._routes = [
            (re.sub(r"\{\w+\}", "([^/:]+)", "/" + document["servicePath"] + method["flatPath"]), method)
            for method in _methods_in(document)
        ]

    def find(self, verb: str, path: str) -> tuple[Json, tuple[str, ...]] | None:
        """The method, and the values in its path."""
        for pattern, method in self._routes:
            if (
                method["httpMethod"] == verb
                and path.count("/") == pattern.count("/") - pattern.count("[^/")
                and (match := re.fullmatch(pattern, path))
            ):
                return method, match.groups()
        return None

    def unknown_parameters(self, method: Json, names: set[str]) -> set[str]:
        return names - self._common_parameters - set(method.get("parameters", {}))

    def departures(self, value: Any, schema: Json, path: str = "") -> Iterator[str]:
        path = path or schema["$ref"]
        schema = self._schemas[schema["$ref"]] if "$ref" in schema else schema
        if value is None or schema["type"] == "any":
            return
        if type(value) not in _TYPES[schema["type"]]:
            yield f"{path} is no {schema['type']}"
        elif value not in schema.get("enum", [value]):
            yield f"{path} cannot be {value!r}"
        elif isinstance(value, list):
            for item in value:
                yield from self.departures(item, schema["items"], path + "[]")
        elif isinstance(value, dict):
            for key, item in value.items():
                inner = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
                yield from (
                    self.departures(item, inner, f"{path}.{key}") if inner else [f"{path} has no field {key}"]
                )


def _methods_in(resource: Json) -> Iterator[Json]:
    yield from resource.get("methods", {}).values()
    for inner in resource.get("resources", {}).values():
        yield from _methods_in(inner)


@cache
def discovery(name: str) -> Discovery:
    return Discovery(name)


def without_zeros(value: Any) -> Any:
    """As Google's APIs write it."""
    if isinstance(value, dict):
        return {key: without_zeros(item) for key, item in value.items() if item not in (None, False, "", [])}
    return [without_zeros(item) for item in value] if isinstance(value, list) else value
