"""NodePoolGuard under the real engine, beside a native pool that is deleted with no drain."""

from collections.abc import Iterator
from contextlib import closing

import pytest
import yaml

from lab import workloads
from lab.cluster import Cluster
from lab.faults import Match
from lab.harness import QUICK_ROLLOUT, Lab
from lab.machine import Behaviour, PodFault
from lab.monitoring import Receiver
from lab.native_provider import POOL_LABEL, NativeProvider
from lab.pulumi import Stack, changes
from lab.scene import error_of


@pytest.fixture
def native(cluster: Cluster) -> Iterator[NativeProvider]:
    with closing(NativeProvider(cluster)) as provider:
        yield provider


def deployed(lab: Lab, cluster: Cluster, native: NativeProvider) -> Stack:
    """The example, with two nodes and a few pods."""
    kubeconfig = lab.directory / "kubeconfig"
    kubeconfig.write_text(cluster.kubeconfig())
    stack = lab.example("guard-gke-yaml").stack(
        "dev", cluster="lab", kubeconfig=str(kubeconfig), size=2, soak="1s"
    )
    stack.env |= native.environment()
    stack.up()
    cluster.deploy(*workloads.small())
    return stack


def assert_all_on_one_pool(cluster: Cluster, native: NativeProvider) -> str:
    ((name, nodes),) = native.pools.items()
    assert set(cluster.placement().values()) <= set(nodes)
    assert not cluster.leftovers()
    return name


def test_pods_move_before_the_native_pool_is_deleted(
    lab: Lab, cluster: Cluster, native: NativeProvider
) -> None:
    stack = deployed(lab, cluster, native)
    old = assert_all_on_one_pool(cluster, native)
    stack.configure(machineType="e2-standard-4")
    assert "3 pods of 2 workloads will move" in stack.preview().output

    with cluster.witness() as seen:
        run = stack.up()

    seen.assert_no_failed_request()
    assert not seen.shortfall
    assert changes(run) == {"replace": 1, "update": 1}
    assert assert_all_on_one_pool(cluster, native) != old
    assert not changes(stack.up())
    cluster.kubectl("delete", "deployments", "--all")
    stack.destroy()
    for kind in ("ConfigMap", "Lease"):
        assert not [item for item in cluster.kube.list(kind) if "safenodepool" in item["metadata"]["name"]]


@pytest.mark.slow
def test_a_failed_guard_keeps_the_old_pool_and_runs_again(
    lab: Lab, cluster: Cluster, native: NativeProvider
) -> None:
    stack = deployed(lab, cluster, native)
    ((old, old_nodes),) = native.pools.items()
    cluster.nodes.new_machines.pod_faults = [PodFault("single", stuck="ImagePullBackOff")]
    stack.configure(machineType="e2-standard-4")
    stack.edit("guard", rollout={"readyTimeout": "20s"})

    with cluster.witness() as seen:
        output = stack.up(ok=False).output
        assert "Moved the pods back" in output
        assert "ImagePullBackOff" in output
        assert len(native.pools) == 2
        assert set(cluster.placement().values()) <= set(old_nodes)
        assert not cluster.leftovers()

        cluster.nodes.fix()
        stack.edit("guard", rollout=QUICK_ROLLOUT)
        stack.up()

    seen.assert_no_failed_request()
    assert assert_all_on_one_pool(cluster, native) != old


@pytest.mark.slow
def test_nothing_is_drained_onto_a_pool_with_no_nodes(
    lab: Lab, cluster: Cluster, native: NativeProvider
) -> None:
    stack = deployed(lab, cluster, native)
    before = cluster.placement()
    cluster.nodes.new_machines = Behaviour(joins=False)
    stack.configure(machineType="e2-standard-4")
    stack.edit("guard", rollout={"readyTimeout": "2s"})

    for _ in range(2):  # the second run has no change but the failure
        assert f"a schedulable node that matches {POOL_LABEL}" in stack.up(ok=False).output
        assert len(native.pools) == 2
        assert cluster.placement() == before
        assert not cluster.leftovers()


@pytest.mark.slow
def test_a_blocker_fails_the_preview(lab: Lab, cluster: Cluster, native: NativeProvider) -> None:
    cluster.faults.clear()
    stack = deployed(lab, cluster, native)
    cluster.deploy(workloads.bare_pod("debug"))
    stack.configure(machineType="e2-standard-4")

    with lab.no_writes():
        assert "default/debug" in stack.preview(ok=False).output


@pytest.mark.slow
def test_the_old_selector_undoes_a_killed_run_and_only_a_forced_delete_needs_no_cluster(
    lab: Lab, cluster: Cluster
) -> None:
    kill = cluster.faults.on(Match("POST", "/eviction"), lambda: lab.runs()[-1].stop())
    cluster.nodes.add("blue-1", {"pool": "blue"})
    kubeconfig = lab.directory / "kubeconfig"
    kubeconfig.write_text(cluster.kubeconfig())
    properties = {"kubeconfig": str(kubeconfig), "nodeSelector": {"pool": "blue"}, "rollout": QUICK_ROLLOUT}
    guard = {"type": "safenodepool:index:NodePoolGuard", "properties": properties}
    stack = lab.project({"resources": {"guard": guard}}).stack("dev")
    stack.up()
    cluster.deploy(*workloads.small())
    cluster.nodes.add("green-1", {"pool": "green"})

    with cluster.witness() as seen:
        stack.edit("guard", nodeSelector={"pool": "green"})
        run = stack.start_up()
        kill.wait()
        run.wait(ok=False)
        stack.unlock()
        stack.edit("guard", nodeSelector={"pool": "blue"})
        stack.up()

    seen.assert_no_failed_request()
    assert set(cluster.placement().values()) == {"blue-1"}
    assert all(text.startswith("node green-1") for text in cluster.leftovers())
    cluster.faults.close(Match(times=None))
    assert "Cannot tell whether" in stack.destroy(ok=False).output
    stack.env |= {"SAFENODEPOOL_FORCE_DELETE": "1"}
    assert "was not tidied" in stack.destroy().output


@pytest.mark.slow
def test_a_guard_that_is_removed_with_its_pool_refuses_or_drains_it(lab, cluster, native):
    stack = deployed(lab, cluster, native)
    cluster.wait_for_nodes([cluster.nodes.add("other").name])
    program = stack.project.program
    without_both = program | {"resources": {}}

    with cluster.witness() as seen:
        stack.project.program = without_both
        error_of(stack.up(ok=False), "default/pair", "onDelete")
        assert native.pools and not cluster.leftovers()

        stack.project.program = program
        stack.edit("guard", onDelete="drain")
        stack.up()
        stack.project.program = without_both
        stack.up()

    seen.assert_no_failed_request()
    assert not native.pools
    assert set(cluster.placement().values()) == {"other"}


@pytest.mark.slow
def test_on_delete_force_drops_only_the_guard(lab, cluster, native):
    stack = deployed(lab, cluster, native)
    before = cluster.placement()
    stack.edit("guard", onDelete="force")
    stack.up()

    program = stack.project.program
    del program["resources"]["guard"]
    stack.project.program = program
    stack.up()

    assert cluster.placement() == before
    assert_all_on_one_pool(cluster, native)


def test_a_guard_names_its_cluster_and_observes_its_whole_drain(lab, cluster, native):
    stack = deployed(lab, cluster, native)
    with closing(Receiver()) as slack:
        stack.edit("guard", rollout={"notify": [slack.url], "soak": "8s"})
        stack.configure(machineType="e2-standard-4")
        stack.up()

    finish = slack.calls[-1].body
    assert finish["cluster"] == yaml.safe_load(cluster.kubeconfig())["clusters"][0]["name"]
    assert finish["receipt"]["secondsNotObserved"] < 4
