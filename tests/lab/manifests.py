"""The install manifests of a dozen well-known projects, which are not part of this one."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import yaml

from lab.cluster import Cluster
from lab.loop import Json
from lab.paths import ROOT

FOLDER = ROOT.parent / "shared" / "manifests"
ADD_ONS = FOLDER.with_name("addons")


def deploy(cluster: Cluster, *files: Path) -> None:
    """By default, all that are in FOLDER."""
    for file in files or sorted(FOLDER.glob("*.yaml")):
        items = filter(None, yaml.safe_load_all(file.read_text()))
        for namespace in {item["metadata"].get("namespace", "default") for item in items}:
            cluster.kubectl("create", "namespace", namespace)
        applied = cluster.kubectl("apply", "--server-side", "-f", str(file))
        assert applied.returncode == 0, applied.stderr
    cluster.wait_until_whole(timeout=240)
    _add_config(cluster)


def edit_daemon_set(cluster: Cluster, key: str, container: Json) -> None:
    """Patches one container, and waits until every pod has been replaced."""
    namespace, name = key.split("/")
    cluster.kube.patch(
        "DaemonSet", name, {"spec": {"template": {"spec": {"containers": [container]}}}}, namespace
    )
    updated = cluster.kubectl("rollout", "status", "--namespace", namespace, f"daemonset/{name}")
    assert updated.returncode == 0, updated.stderr
    cluster.wait_until_whole()


def _add_config(cluster: Cluster) -> None:
    """Makes the ConfigMaps and Secrets that installers and operators would. The lab's pods start without."""
    keys: defaultdict[tuple[str, str, str], set[str]] = defaultdict(set)
    for pod in cluster.kube.list("Pod"):
        for kind, name, needed in _config_of(pod["spec"]):
            keys[kind, pod["metadata"]["namespace"], name].update(needed)
    for (kind, namespace, name), wanted in keys.items():
        present = {item["metadata"]["name"]: item for item in cluster.kube.list(kind, namespace=namespace)}
        if name not in present:
            present[name] = cluster.kube.create(
                {"kind": kind, "metadata": {"name": name, "namespace": namespace}}
            )
        if lacking := wanted - present[name].get("data", {}).keys():
            cluster.kube.patch(kind, name, {"data": dict.fromkeys(lacking, "")}, namespace)


def _config_of(spec: Json) -> Iterator[tuple[str, str, list[str]]]:
    """The kind, the name and the keys of each object that a pod cannot start without."""
    sources = list(spec.get("volumes", []))
    for volume in spec.get("volumes", []):
        sources += volume.get("projected", {}).get("sources", [])
    for container in spec["containers"] + spec.get("initContainers", []):
        sources += container.get("envFrom", [])
        sources += [variable.get("valueFrom", {}) for variable in container.get("env", [])]
    for source in sources:
        for field, reference in source.items():
            if field.startswith(("configMap", "secret")) and not reference.get("optional"):
                keys = [item["key"] for item in reference.get("items", [reference]) if "key" in item]
                kind = "Secret" if field.startswith("secret") else "ConfigMap"
                yield kind, reference.get("secretName") or reference["name"], keys
