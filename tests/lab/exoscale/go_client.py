"""Reads JSON schemas off the types of Exoscale's Go client, which ships no OpenAPI document."""

import re
from functools import cache

from lab.loop import Json
from lab.paths import ROOT

_SCALARS: dict[str, Json] = {
    "string": {"type": "string"},
    "UUID": {"type": "string", "format": "uuid"},
    "int64": {"type": "integer"},
    "bool": {"type": "boolean"},
}
_FIELD = re.compile(r'^\t\w+ +(\S+) +`json:"([\w-]+)(,omitempty)?"(?: validate:"([^"]*)")?`', re.MULTILINE)


@cache
def _source() -> str:
    folder = ROOT / ".tools" / "egoscale"
    assert folder.exists(), f"{folder} is missing: run `make tools`"
    return (folder / "schemas.go").read_text() + (folder / "operations.go").read_text()


def fields_of(struct: str, known: Json) -> Json:
    """The schemas of the struct's fields, other than the known ones."""
    fields = {}
    for type_, key, omitted_if_empty, rules in _FIELD.findall(_body_of(struct)):
        if key in known:
            continue
        fields[key] = _schema_of(type_.removeprefix("*"))
        # The client sends such a field as null when it is not set.
        if type_.startswith("*") and not omitted_if_empty and "required" not in rules:
            fields[key]["nullable"] = True
    return fields


def _body_of(struct: str) -> str:
    found = re.search(rf"^type {struct} struct {{\n(.*?)^}}", _source(), re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


def _schema_of(type_: str) -> Json:
    if type_ in _SCALARS:
        return dict(_SCALARS[type_])
    if type_.startswith("[]"):
        return {"type": "array", "items": _schema_of(type_[2:])}
    if body := _body_of(type_):
        required = [key for _, key, _, rules in _FIELD.findall(body) if "required" in rules]
        return {"type": "object", "properties": fields_of(type_, {})} | (
            {"required": required} if required else {}
        )
    return {"type": "string", "enum": re.findall(rf' {type_} = "(.*)"', _source())}
