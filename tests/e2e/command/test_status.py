"""`safenodepool status` and `report`: a rollout can be followed from elsewhere."""

import json
from pathlib import Path

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.kube import Json
from lab.machine import PodFault


@pytest.mark.slow
def test_status_follows_a_rollout_and_shows_a_dead_run_as_stalled(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    kubeconfig = ("--kubeconfig", str(cluster.plane.kubeconfig_path))
    stack = lab.stack(sks)
    stack.up()
    cluster.deploy(workloads.deployment("single"))
    ((pod, node),) = cluster.placement().items()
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
    stalled = lab.command("status", "--json", *kubeconfig).wait()
    assert stalled.code == 2
    (pool,) = json.loads(stalled.output)["pools"]
    assert (pool["name"], pool["state"], pool["detachedPods"]) == ("workers", "Stalled", [f"default/{pod}"])
    assert "safenodepool undo" in pool["detail"]
    assert [(c["type"], c["status"]) for c in pool["conditions"]] == [
        ("Available", "True"),
        ("Degraded", "True"),
        ("Progressing", "False"),
    ]
    assert "[--------------------] 0 of 1 pod moved" in watch.output
    for kind, name, reason in ("pod", pod, "Surging"), ("node", node, "Cordoned"):
        assert reason in cluster.kubectl("describe", kind, name).stdout.partition("Events:")[2]
    assert "\x1b" not in watch.output


@pytest.mark.slow
def test_a_rollout_shows_in_the_record_in_events_and_in_a_report(
    lab: Lab, sks: SksCluster, cluster: Cluster, tmp_path: Path
) -> None:
    def stored() -> Json:
        (found,) = [
            c
            for c in cluster.kube.list("ConfigMap", namespace="kube-system")
            if "record.json" in c.get("data", {})
        ]
        return found

    kubeconfig = ("--kubeconfig", str(cluster.plane.kubeconfig_path))
    stack = lab.stack(sks)
    stack.up()
    cluster.deploy(workloads.deployment("single"), workloads.stateful_set("db"))
    ((pod, node),) = cluster.placement("single").items()
    before = stored()["metadata"]
    stack.edit(triggers={"image": "2"}, rollout={"requireZeroDowntime": False})
    stack.up()

    def changes(path: str) -> list[Json]:
        """The API server replays every write since the rollout's start."""
        query = f"watch=1&timeoutSeconds=2&resourceVersion={before['resourceVersion']}"
        lines = cluster.kubectl("get", "--raw", f"/api/v1/{path}?{query}").stdout.splitlines()
        return [json.loads(line)["object"] for line in lines]

    opened = next(
        c for c in changes("namespaces/kube-system/configmaps") if c["metadata"]["uid"] == before["uid"]
    )
    marked = next(n for n in changes("nodes") if "safenodepool/run" in n["metadata"].get("annotations", {}))
    conditions = {c["type"]: c["status"] for c in json.loads(opened["data"]["record.json"])["conditions"]}
    assert conditions["Progressing"] == "True"
    assert int(opened["metadata"]["resourceVersion"]) < int(marked["metadata"]["resourceVersion"])
    run = json.loads(stored()["data"]["record.json"])["history"][-1]
    assert run["outcome"] == "Finished"
    assert run["startedAt"] <= run["phases"][0]["at"] < run["endedAt"]

    # The old pod and node are gone, and with them what `kubectl describe` would start from.
    events = cluster.kubectl("describe", "events").stdout.split("\n\n\n")
    for name, reason in (pod, "Surging"), ("db-0", "Evicted"), (node, "Cordoned"):
        assert any(name in event and reason in event for event in events)
    assert not any(pod in event and "Evicted" in event for event in events)

    stack.edit(size=1)
    stack.up()
    page = tmp_path / "page.html"
    lab.command("report", "--pool", "workers", "--output", str(page), *kubeconfig).wait(ok=True)
    for part in "Finished", "Creating pool", node, "default/single", "1 of 1":
        assert part in page.read_text()
    assert "workers (" in lab.command("report", "--pool", "other", *kubeconfig).wait(ok=False).output
    assert (
        "cannot write" in lab.command("report", "--output", str(tmp_path), *kubeconfig).wait(ok=False).output
    )
