"""Prints docs/reference.md from the schema."""

from collections.abc import Iterator

from schema import CLOUDS, SCHEMA, Json, type_name_of
from schema_tables import TYPES, default_of, link, name_of, type_of

_HEAD = """\
# Reference

`make reference` writes this page from [the schema](../schema/README.md). Type names start with
`safenodepool:index:`. Terraform has the same fields [in snake_case](terraform.md#names). A field is a string
unless it says otherwise, and a duration is written as `90s`, `1h30m`, `10 min` or `1d`.

Most programs set only `size`, `version` and one cloud's block, and later `rollout.soak` and
`rollout.overrides`.
"""
_FIRST_INPUTS = ("size", "version", *(cloud["key"] for cloud in CLOUDS), "rollout")
# These follow the pool, each under a heading. Any other type is spelled out where it is first used.
_POOL_SECTIONS = ("Rollout", "Override", "Check", "Hooks", "Window", *map(type_name_of, CLOUDS))
_TYPES = {name_of(token): type_ for token, type_ in SCHEMA["types"].items()}


def _type_name(field: Json) -> str:
    """Of the named type that the field holds, alone or in a list. Empty if it has none."""
    reference = field.get("items", field).get("$ref", "")
    return name_of(reference) if reference.startswith(TYPES) else ""


def _traits(field: Json, is_required: bool) -> str:
    kind = type_of(field)
    if (name := _type_name(field)) and name not in _POOL_SECTIONS:
        kind = "list" if "items" in field else ""
    traits = [
        "" if kind == "string" else kind.replace(" of string", "").replace(" of any", ""),
        "secret" if field.get("secret") else "",
        "required" if is_required else "",
        f"default {default_of(field)}" if default_of(field) else "",
    ]
    return f" ({', '.join(filter(None, traits))})" if any(traits) else ""


class _Page:
    def __init__(self) -> None:
        self._first_use: dict[str, str] = {}  # by type

    def lines(self) -> Iterator[str]:
        yield _HEAD
        pool, *others = SCHEMA["resources"]
        yield from self._resource(pool)
        for name in _POOL_SECTIONS:
            type_ = _TYPES[name]
            yield f"## {name}\n\n{type_['description']}\n"
            yield from self._list(type_["properties"], type_.get("required", []), name)
        for token in others:
            yield from self._resource(token)
        for token, function in SCHEMA["functions"].items():
            name = name_of(token)
            yield f"## {name}\n\n{function['description']}\n"
            yield from self._list(function["inputs"]["properties"], function["inputs"]["required"], name)
            yield "It returns:\n"
            yield from self._list(function["outputs"]["properties"], [], name)
        yield f"## Provider\n\n{SCHEMA['provider']['description']}\n"
        yield from self._list(SCHEMA["provider"]["inputProperties"], [], "Provider")
        unlisted = _TYPES.keys() - self._first_use.keys() - set(_POOL_SECTIONS)
        assert not unlisted, f"no field has the types {sorted(unlisted)}"

    def _resource(self, token: str) -> Iterator[str]:
        name, resource = name_of(token), SCHEMA["resources"][token]
        inputs = resource["inputProperties"]
        in_order = {key: inputs[key] for key in _FIRST_INPUTS if key in inputs and "size" in inputs} | inputs
        yield f"## {name}\n\n{resource['description']}\n"
        yield from self._list(in_order, resource["requiredInputs"], name)
        unstored = "".join(f", except `{key}`" for key in inputs if key not in resource["properties"])
        outputs = {key: field for key, field in resource["properties"].items() if key not in inputs}
        yield f"Each input is an output too{unstored}.{' So are these:' if outputs else ''}\n"
        if outputs:
            yield from self._list(outputs, [], name)

    def _list(self, fields: Json, required: list[str], section: str) -> Iterator[str]:
        yield from self._fields(fields, required, section, "")
        yield ""

    def _fields(self, fields: Json, required: list[str], section: str, indent: str) -> Iterator[str]:
        for key, field in fields.items():
            meaning = " ".join(field["description"].split())
            line = f"{indent}- `{key}`{_traits(field, key in required)}: {meaning}"
            name = _type_name(field)
            if not name or name in _POOL_SECTIONS:
                yield line
            elif name in self._first_use:
                yield f"{line} As {self._first_use[name]}."
            else:
                self._first_use[name] = f"`{key}` in {link(section)}"
                type_ = _TYPES[name]
                # Its first sentence only repeats the field's.
                yield f"{line} {type_['description'].partition('. ')[2]}".rstrip()
                for choice in type_.get("enum", []):
                    yield f"{indent}  - `{choice['value']}`: {choice['description']}"
                yield from self._fields(
                    type_.get("properties", {}), type_.get("required", []), section, indent + "  "
                )


if __name__ == "__main__":
    print("\n".join(_Page().lines()).rstrip())
