"""Joins schema/schema.json and each cloud's part into the package's schema, and prints that if it is run."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
CLOUDS: list[Json] = [
    json.loads(path.read_bytes()) for path in sorted(ROOT.glob("provider/cloud/*/schema.json"))
]
_INDEX = "safenodepool:index:"


def type_name_of(cloud: Json) -> str:
    """Of its block."""
    return str(cloud["key"][0].upper() + cloud["key"][1:])


def _add_to_pool(pool: Json, cloud: Json) -> None:
    key, reference = cloud["key"], {"$ref": f"#/types/{_INDEX}{type_name_of(cloud)}"}
    pool["inputProperties"][key] = reference | {
        "description": f"{cloud['summary']} Import id: `{cloud['importId']}`.",
        "language": {"safenodepool": {"importId": cloud["importId"]}},
    }
    outputs = pool["properties"]
    outputs[key] = reference | {"description": outputs["size"]["description"]}
    outputs |= cloud.get("outputs", {})
    outputs["lastRollout"]["language"]["safenodepool"]["derivedFrom"].append(f"/{key}")
    outputs["nodes"]["language"]["safenodepool"]["derivedFrom"] += cloud.get("namesNodes", [])


def _add_to_stage(stage: Json, cloud: Json) -> None:
    if "stageSummary" in cloud:
        reference = f"#/types/{_INDEX}Fleet{type_name_of(cloud)}"
        stage[cloud["key"]] = {"$ref": reference, "description": cloud["stageSummary"]}
    for key in cloud.get("stageConfig", []):
        stage[key] = cloud["config"][key] | {"description": "In place of the provider's."}


def _whole() -> Json:
    schema: Json = json.loads((ROOT / "schema" / "schema.json").read_bytes())
    config: Json = {}
    for cloud in CLOUDS:
        _add_to_pool(schema["resources"][_INDEX + "SafeNodePool"], cloud)
        _add_to_stage(schema["types"][_INDEX + "FleetStage"]["properties"], cloud)
        schema["keywords"].append(cloud["key"].lower())
        schema["types"] |= cloud["types"]
        config |= cloud.get("config", {})
    schema["config"] = {"variables": config}
    schema["provider"]["inputProperties"] = config
    return schema


SCHEMA = _whole()

if __name__ == "__main__":
    print(json.dumps(SCHEMA, indent=2))
