"""Installs CustomResourceDefinitions: the official ones where they are at hand, else schemaless ones."""

import copy
from functools import cache

import yaml

from lab.kube import ApiError, Kube, path_of
from lab.loop import Json, wait_until
from lab.paths import ROOT

OFFICIAL = ROOT.parent / "shared" / "crds"


@cache
def _official(group: str, plural: str) -> Json | None:
    path = OFFICIAL / f"{group}_{plural}.yaml"
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return dict(yaml.load(path.read_text(), loader)) if path.exists() else None


def _minimal(group: str, version: str, kind: str, plural: str) -> Json:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "schema": schema, "subresources": {"status": {}}}],
        },
    }


def install(kube: Kube, kinds: dict[str, str], labels: dict[str, str] | None = None) -> None:
    """Serves each kind in just the given API version, since the lab has no conversion webhook."""
    for kind, api_version in kinds.items():
        group, version = api_version.split("/")
        plural = kind.lower() + "s"
        definition = copy.deepcopy(_official(group, plural)) or _minimal(group, version, kind, plural)
        (served,) = (entry for entry in definition["spec"]["versions"] if entry["name"] == version)
        definition["spec"]["versions"] = [served | {"served": True, "storage": True}]
        definition["metadata"]["labels"] = labels or {}
        kube.create(definition)

    def discoverable() -> bool:
        try:
            return all(
                kube.call("GET", "/apis/" + api_version.split("/")[0])
                and any(r["kind"] == kind for r in kube.call("GET", f"/apis/{api_version}")["resources"])
                and kube.call("GET", path_of(kind, "", None, api_version))
                for kind, api_version in kinds.items()
            )
        except ApiError:
            return False

    wait_until(discoverable, f"the API server to serve {list(kinds)}", timeout=120)
