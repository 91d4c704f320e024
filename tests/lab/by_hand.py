"""`make lab`: keeps a cluster running, for typing docs/getting-started.md against it."""

import math
import os
import shlex
import signal
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.harness import ControlPlanes, Lab
from lab.paths import ROOT, TOOLS, product_dir, product_version
from lab.pulumi import link_plugin

_COUNT_SECONDS = 5


def set_up(lab: Lab, sks: SksCluster) -> Path:
    """Gives a file that aims a shell at the lab, and keeps it away from the user's own state."""
    sks.default_security_group = None
    group = lab.cloud.add_security_group("nodes")
    group.admit_nodes_of(group)
    lab.cloud.add_pool(sks, "system", 2, fields={"security-groups": [{"id": group.id}]})
    sks.kubernetes.deploy(workloads.deployment("dns", 2), workloads.service("dns"))
    # These wait for the pool that the guide makes.
    pinned = {"nodeSelector": {"safenodepool/pool": "workers"}}
    for name, replicas in ("shop", 3), ("admin", 1):
        sks.kubernetes.deploy(
            workloads.deployment(name, replicas, pod_spec=pinned), workloads.service(name), wait=False
        )

    folder = lab.directory
    (folder / "state").mkdir()
    (folder / "bin").mkdir()
    for name in "safenodepool", "kubectl-safenodepool":
        (folder / "bin" / name).symlink_to(product_dir() / name)
    # Pulumi warns at each run about a plugin that it finds on PATH.
    link_plugin(folder / "pulumi", product_version())
    exo = folder / "bin" / "exo"
    python = shlex.join(["env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable])
    exo.write_text(f'#!/bin/sh\nexec {python} -m lab.exoscale.command "$@"\n')
    exo.chmod(0o755)
    variables = lab.cloud.environment() | {
        "CLUSTER_ID": sks.id,
        "SECURITY_GROUP_ID": group.id,
        "ZONE": sks.zone,
        "KUBECONFIG": str(sks.kubernetes.plane.kubeconfig_path),
        "PULUMI_HOME": str(folder / "pulumi"),
        "PULUMI_BACKEND_URL": (folder / "state").as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "lab",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PULUMI_DISABLE_REGISTRY_RESOLVE": "true",
    }
    programs = os.pathsep.join(map(str, (folder / "bin", TOOLS)))
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    (folder / "env").write_text("\n".join([*lines, f'export PATH={shlex.quote(programs)}:"$PATH"\n']))
    return folder / "env"


def count_requests(cluster: Cluster) -> None:
    """From when the guide's pool runs the pods. Until then, every request would fail."""
    cluster.wait_until_whole(timeout=math.inf)
    print("\nThe pods are ready. From now on, each Service gets up to 100 requests a second.", flush=True)
    with cluster.witness() as seen:
        while True:
            time.sleep(_COUNT_SECONDS)
            counts = f"{seen.requests.total():,} requests, {len(seen.failures):,} failed"
            line = f"{len(cluster.kube.list('Node'))} nodes: {counts}"
            print(f"{line:<60}", end="\r" if sys.stdout.isatty() else "\n", flush=True)


def main() -> None:
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, signal.default_int_handler)
    print("Starting a real Kubernetes control plane, with a simulated cloud and kubelets.", flush=True)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="safenodepool-lab-") as scratch,
        closing(ControlPlanes(Path(scratch))) as planes,
        closing(Lab(planes, Path(scratch))) as lab,
    ):
        sks = lab.add_cluster("dev", "1.33")
        env = shlex.quote(str(set_up(lab, sks)))
        pasted = f"  source {env}\n  cd {shlex.quote(str(ROOT))}\n  kubectl get pods"
        print(f"\nThe lab is running. Paste this into another terminal:\n\n{pasted}\n")
        print('Then follow docs/getting-started.md from "Make a pool". Ctrl-C here ends the lab.', flush=True)
        count_requests(sks.kubernetes)


if __name__ == "__main__":
    main()
