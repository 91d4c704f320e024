"""Prints docs/reference.md from schema/schema.json."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SCHEMA: Json = json.loads((Path(__file__).resolve().parents[1] / "schema" / "schema.json").read_text())
_TYPES = "#/types/"
_HEAD = """\
# Reference

`make reference` writes this page from [schema.json](../schema/schema.json). Type names start with
`safenodepool:index:`. Terraform has the same fields [in snake_case](terraform.md#names). A duration is
written as `90s`, `1h30m`, `10 min` or `1d`.
"""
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
        return link(reference) if reference.startswith(_TYPES) else "any"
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


def page() -> Iterator[str]:
    yield _HEAD
    yield ", ".join(map(link, [*SCHEMA["resources"], *SCHEMA["functions"], "Provider", "Types"])) + "\n"
    for token, resource in SCHEMA["resources"].items():
        inputs = resource["inputProperties"]
        yield f"## {name_of(token)}\n\n{resource['description']}\n"
        yield from table("input", inputs, resource["requiredInputs"])
        unstored = "".join(f", except `{name}`" for name in inputs if name not in resource["properties"])
        yield f"Each input is an output too{unstored}.\n"
        yield from outputs(
            {name: field for name, field in resource["properties"].items() if name not in inputs}
        )
    for token, function in SCHEMA["functions"].items():
        yield f"## {name_of(token)}\n\n{function['description']}\n"
        yield from table("argument", function["inputs"]["properties"], function["inputs"]["required"])
        yield from outputs(function["outputs"]["properties"])
    yield f"## Provider\n\n{SCHEMA['provider']['description']}\n"
    yield from table("setting", SCHEMA["provider"]["inputProperties"], [])
    yield "## Types\n"
    for token, type_ in sorted(SCHEMA["types"].items()):
        yield f"### {name_of(token)}\n\n{type_['description']}\n"
        if "enum" not in type_:
            yield from table("field", type_["properties"], type_.get("required", []))
            continue
        for choice in type_["enum"]:
            yield f"- `{choice['value']}`: {choice['description']}"
        yield ""


if __name__ == "__main__":
    print("\n".join(page()).rstrip())
