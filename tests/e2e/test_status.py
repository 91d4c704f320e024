"""`safenodepool status`: a rollout can be followed from elsewhere."""

import json

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.machine import PodFault


@pytest.mark.slow
def test_status_follows_a_rollout_and_shows_a_dead_run_as_stalled(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    kubeconfig = ("--kubeconfig", str(cluster.plane.kubeconfig_path))
    stack = lab.stack(sks)
    stack.up()
    cluster.deploy(workloads.deployment("single"))
    (pod,) = cluster.placement()
    cluster.nodes.new_machines.pod_faults = [PodFault("single", stuck="ImagePullBackOff")]
    stack.edit(triggers={"image": "2"})
    watch = lab.command("status", "--watch", *kubeconfig)
    watch.wait_for_output("Finished")

    run = stack.start_up()
    watch.wait_for_output("ImagePullBackOff")
    run.stop()
    watch.wait_for_output("Stalled")
    watch.interrupt()

    assert "Progressing" in watch.wait(ok=True).output
    (pool,) = json.loads(lab.command("status", "--json", *kubeconfig).wait(ok=True).output)["pools"]
    assert (pool["name"], pool["state"], pool["detachedPods"]) == ("workers", "Stalled", [f"default/{pod}"])
    assert "safenodepool undo" in pool["detail"]
