"""Checks a document against one of Azure's typed models."""

import enum
import types
import typing
from collections.abc import Iterator
from functools import cache
from typing import Any

from azure.mgmt.containerservice import models


@cache
def _fields_of(model: type) -> dict[str, Any]:
    """Their types, by their names on the wire."""
    fields = model({})._attr_to_rest_field
    found = {}
    for base in model.__mro__:
        for name, hint in vars(base).get("__annotations__", {}).items():
            if name in fields:
                holder = types.SimpleNamespace(__annotations__={name: hint})
                found[fields[name]._rest_name] = typing.get_type_hints(holder, {"_models": models})[name]
    return found


def _departures(value: Any, hint: Any, path: str) -> Iterator[str]:
    choices = [choice for choice in typing.get_args(hint) if choice is not type(None)]
    origin = typing.get_origin(hint)
    if value is None or hint is Any:
        return
    if origin is typing.Union:
        yield from _departures(value, choices[-1], path)
    elif origin in (list, dict):
        if not isinstance(value, origin):
            yield f"{path} is no {origin.__name__}"
            return
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _departures(item, choices[-1], f"{path}.{key}")
    elif issubclass(hint, enum.Enum):
        # azurerm sends an unset choice as empty text.
        if value != "" and str(value).lower() not in {member.value.lower() for member in hint}:
            yield f"{path} cannot be {value!r}"
    elif hint in (str, int, float, bool):
        if type(value) is not hint and (hint, type(value)) != (float, int):
            yield f"{path} is no {hint.__name__}"
    else:
        for key, item in value.items():
            if key in _fields_of(hint):
                yield from _departures(item, _fields_of(hint)[key], f"{path}.{key}")
            else:
                yield f"{path} has no field {key}"


def departures(document: Any, model: str) -> list[str]:
    return list(_departures(document, getattr(models, model), model))
