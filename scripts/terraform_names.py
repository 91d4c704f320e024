"""The schema as provider/terraform/attributes.cpp gives it to Terraform. A test compares the two."""

import re
from dataclasses import dataclass

from schema import SCHEMA, Json
from schema_tables import TYPES, name_of

_TYPE_NAMES = {"SafeNodePool": "pool", "NodePoolGuard": "guard", "FleetGate": "gate", "getDrift": "drift"}
_POOL_NAME = (
    "The name in the cloud, and the value of the node label `safenodepool/pool`. "
    "Give each resource of a cluster its own."
)
_ID = {"type": "string", "description": "Stays the same for the resource's life."}


def _keys_in(value: object) -> set[str]:
    if not isinstance(value, dict):
        return set()
    own = {*value.get("properties", ()), *value.get("inputProperties", ())}
    return own.union(*map(_keys_in, value.values()))


# In a description, these three usually mean the fields of Kubernetes.
_OUR_KEYS = _keys_in(SCHEMA) - {"maxSurge", "maxUnavailable", "nodeSelector"}


def snake_case(key: str) -> str:
    return re.sub(r"(?<=[^A-Z])(?=[A-Z])", "_", key).lower()


def with_terraform_names(text: str) -> str:
    def renamed(word: re.Match[str]) -> str:
        is_ours = word[0] in _OUR_KEYS or word[0].startswith("rollout.")
        return snake_case(word[0]) if is_ours else word[0]

    return re.sub(r'(?<![-"/\w])(rollout\.)?\w+', renamed, text)


def _described(entry: Json) -> Json:
    return entry | {"description": with_terraform_names(entry["description"])}


def _attribute(field: Json) -> Json:
    # Terraform has no unions, so such a value is a string.
    single = {"oneOf": [{"type": "string"}]} if "oneOf" in field else {}
    return _described(field) | single


def attributes(fields: Json) -> Json:
    return {snake_case(key): _attribute(field) for key, field in fields.items()}


def nested_types(fields: Json) -> Json:
    """The types that these fields refer to, and those that they refer to in turn."""
    found: Json = {}
    for field in fields.values():
        element = field.get("items") or field.get("additionalProperties") or field
        if not (reference := element.get("$ref", "")).startswith(TYPES):
            continue
        token = reference.removeprefix(TYPES)
        type_ = _described(SCHEMA["types"][token])
        members = type_.get("properties", {})
        found[token] = type_ | {
            "properties": attributes(members),
            "required": [*map(snake_case, type_.get("required", []))],
        }
        if "enum" in type_:
            found[token]["enum"] = [*map(_described, type_["enum"])]
        found |= nested_types(members)
    return found


@dataclass(frozen=True)
class Block:
    """A resource or a data source. Its name lacks the provider's prefix."""

    name: str
    description: str
    arguments: Json
    required: list[str]
    results: Json


def _block(token: str, entry: Json, arguments: Json, required: list[str], results: Json) -> Block:
    description = with_terraform_names(entry["description"])
    name = _TYPE_NAMES[name_of(token)]
    return Block(name, description, attributes(arguments), [*map(snake_case, required)], attributes(results))


def resource(token: str) -> Block:
    entry = SCHEMA["resources"][token]
    inputs, required = entry["inputProperties"], entry["requiredInputs"]
    results = {key: field for key, field in entry["properties"].items() if key not in inputs}
    if "name" in inputs:
        # Terraform does not tell a provider what the configuration calls a resource.
        inputs = inputs | {"name": {"type": "string", "description": _POOL_NAME}}
        required = ["name", *required]
    return _block(token, entry, inputs, required, results | {"id": _ID})


def data_source(token: str) -> Block:
    entry = SCHEMA["functions"][token]
    inputs = entry["inputs"]
    return _block(token, entry, inputs["properties"], inputs["required"], entry["outputs"]["properties"])
