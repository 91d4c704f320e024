"""Markdown tables of the schema's fields, for the reference page and the registries' pages."""

import json
from collections.abc import Iterator

from schema import Json

TYPES = "#/types/"
_FORMATS = {"duration": "duration", "timeout": "duration", "selector": "label selector"}


def name_of(token: str) -> str:
    return token.rpartition(":")[2]


def link(token: str) -> str:
    return f"[{name_of(token)}](#{name_of(token).lower()})"


def rules_of(field: Json) -> Json:
    rules: Json = field.get("language", {}).get("safenodepool", {})
    return rules


def type_of(field: Json) -> str:
    if "oneOf" in field:
        return " or ".join(map(type_of, field["oneOf"]))
    if reference := field.get("$ref"):
        return link(reference) if reference.startswith(TYPES) else "any"
    if "items" in field:
        return f"list of {type_of(field['items'])}"
    if "additionalProperties" in field:
        return f"map of {type_of(field['additionalProperties'])}"
    return str(_FORMATS.get(rules_of(field).get("format", ""), field["type"]))


def default_of(field: Json) -> str:
    default = field.get("default", rules_of(field).get("default"))
    return "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def table(heading: str, fields: Json, required: list[str]) -> Iterator[str]:
    yield row(heading, "type", "default", "meaning")
    yield "|---|---|---|---|"
    for name, field in fields.items():
        kind = type_of(field) + (", secret" if field.get("secret") else "")
        yield row(
            f"`{name}`", kind, "required" if name in required else default_of(field), field["description"]
        )
    yield ""


def outputs(fields: Json) -> Iterator[str]:
    if not fields:
        return
    yield row("output", "type", "meaning")
    yield "|---|---|---|"
    for name, field in fields.items():
        yield row(f"`{name}`", type_of(field), field["description"])
    yield ""


def type_section(token: str, type_: Json) -> Iterator[str]:
    yield f"### {name_of(token)}\n\n{type_['description']}\n"
    if "enum" not in type_:
        yield from table("field", type_["properties"], type_.get("required", []))
        return
    for choice in type_["enum"]:
        yield f"- `{choice['value']}`: {choice['description']}"
    yield ""
