"""The install manifests of a dozen well-known projects, which are not part of this one."""

import yaml

from lab.cluster import Cluster
from lab.paths import ROOT

FOLDER = ROOT.parent / "shared" / "manifests"


def deploy(cluster: Cluster) -> None:
    for file in sorted(FOLDER.glob("*.yaml")):
        items = filter(None, yaml.safe_load_all(file.read_text()))
        for namespace in {item["metadata"].get("namespace", "default") for item in items}:
            cluster.kubectl("create", "namespace", namespace)
        applied = cluster.kubectl("apply", "--server-side", "-f", str(file))
        assert applied.returncode == 0, applied.stderr
    cluster.wait_until_whole(timeout=240)
