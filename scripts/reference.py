"""Prints docs/reference.md from schema/schema.json."""

from collections.abc import Iterator

from schema_tables import SCHEMA, link, name_of, outputs, table, type_section

_HEAD = """\
# Reference

`make reference` writes this page from [schema.json](../schema/schema.json). Type names start with
`safenodepool:index:`. Terraform has the same fields [in snake_case](terraform.md#names). A duration is
written as `90s`, `1h30m`, `10 min` or `1d`.
"""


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
        yield from type_section(token, type_)


if __name__ == "__main__":
    print("\n".join(page()).rstrip())
