"""Workloads that care about zones. An SKS pool has one zone, so `safenodepool move` empties these nodes."""

from collections import Counter
from dataclasses import dataclass

import pytest

from lab.harness import ControlPlanes
from lab.scenario import lab_for_module
from lab.storage import Attacher, disk, mounting
from lab.timeline import NEVER, Timeline
from lab.witness import Report
from lab.workloads import budget, deployment, one_per, service, spread, stateful_set

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("workloads_zones")]

ZONE = "topology.kubernetes.io/zone"


@dataclass
class Moved:
    timeline: Timeline
    seen: Report

    def final_nodes(self, workload: str) -> Counter[str]:
        return Counter(pod.node for pod in self.timeline.pods(workload) if pod.told_to_stop == NEVER)


@pytest.fixture(scope="module")
def moved(planes: ControlPlanes, tmp_path_factory: pytest.TempPathFactory) -> Moved:
    with lab_for_module(planes, tmp_path_factory) as lab:
        cluster = lab.add_cluster().kubernetes

        def add_nodes(age: str) -> None:
            machines = [cluster.nodes.add(f"{age}-{zone}", {"age": age, ZONE: zone}) for zone in "abc"]
            cluster.wait_for_nodes([machine.name for machine in machines])

        add_nodes("old")
        Attacher(cluster)
        cluster.deploy(
            deployment("apart", 3, pod_spec=one_per("apart", ZONE)),
            *(budget("apart", max_unavailable=1), service("apart")),
            *(deployment("even", 3, pod_spec=spread("even", ZONE)), service("even")),
            *(deployment("more", 6, pod_spec=spread("more", ZONE)), service("more")),
            *(*disk("in-b", tied_to=(ZONE, "b")), stateful_set("search", pod_spec=mounting("in-b"))),
        )
        add_nodes("new")
        timeline = Timeline(cluster)
        flags = ("--kubeconfig", str(cluster.plane.kubeconfig_path), "--soak", "1s", "--settle", "1s")
        flags += ("--override", "{workload: search, allowGap: true}")
        with cluster.witness() as seen:
            lab.command("move", "--from", "age=old", "--to", "age=new", *flags).wait(ok=True)
        return Moved(timeline, seen)


def test_with_no_free_zone_pods_are_evicted_first_and_one_at_a_time(moved: Moved) -> None:
    assert all(pod.evicted and pod.detached == NEVER for pod in moved.timeline.old("apart"))
    assert moved.final_nodes("apart") == {"new-a": 1, "new-b": 1, "new-c": 1}
    assert moved.seen.shortfall["apart"] == 1
    moved.seen.assert_no_failed_request()


@pytest.mark.parametrize(("workload", "each"), [("even", 1), ("more", 2)])
def test_a_hard_zone_spread_ends_even_and_loses_no_pod(moved: Moved, workload: str, each: int) -> None:
    assert moved.final_nodes(workload) == {"new-a": each, "new-b": each, "new-c": each}
    assert workload not in moved.seen.shortfall


def test_a_pod_follows_its_volumes_zone(moved: Moved) -> None:
    assert moved.final_nodes("search") == {"new-b": 1}
