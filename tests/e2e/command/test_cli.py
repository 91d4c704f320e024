"""The `safenodepool` command: check, move and undo."""

import json
import re
import shlex
from pathlib import Path

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.faults import Match
from lab.harness import Lab, assert_settled
from lab.machine import Machine, PodFault
from lab.process import Run

QUICK = ("--soak", "1s", "--settle", "1s", "--ready-timeout", "60s")


class Shell:
    """Runs the command against one cluster, through the lab's proxy."""

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        self.lab = lab
        self.faults = cluster.faults
        self.kubeconfig: Path = lab.directory / "kubeconfig"
        self.kubeconfig.write_text(cluster.kubeconfig())

    def start(self, *arguments: str) -> Run:
        return self.lab.command(*arguments, "--kubeconfig", str(self.kubeconfig))

    def run(self, *arguments: str, code: int = 0) -> str:
        run = self.start(*arguments).wait()
        assert run.code == code, run.output
        return run.output


@pytest.fixture
def shell(lab: Lab, cluster: Cluster) -> Shell:
    return Shell(lab, cluster)


def add_node(cluster: Cluster, pool: str) -> None:
    cluster.nodes.add(f"{pool}-1", {"pool": pool})
    cluster.wait_for_nodes([f"{pool}-1"])


def populate(cluster: Cluster) -> None:
    """Three pods on `old-1`, and one that ran on `new-1` all along."""
    add_node(cluster, "old")
    cluster.deploy(*workloads.small())
    add_node(cluster, "new")
    cluster.deploy(workloads.deployment("native", pod_spec={"nodeSelector": {"pool": "new"}}))


def nodes_of_small(cluster: Cluster) -> set[str]:
    return {*cluster.placement("single").values(), *cluster.placement("pair").values()}


def test_check_tells_clean_blocked_and_failed_apart(lab: Lab, cluster: Cluster, shell: Shell) -> None:
    populate(cluster)
    reading = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    shell.kubeconfig.write_text(cluster.restricted_kubeconfig("reader", reading))

    with lab.no_writes():
        clean = shell.run("check", "--selector", "pool=old")
        assert "3 pods of 2 workloads will move: 3 by surge." in clean
        assert "it may not patch nodes" in clean
        assert "\x1b" not in clean

        assert "pool=old (1 node)" in shell.run("check", "--selector", "pool=odl", code=1)
        assert "pool=old (1 node)" in shell.run("check", code=1)
        assert "--override 1, move" in shell.run(
            "check", "--selector", "pool=old", "--override", "{workload: a, move: fly}", code=1
        )

        cluster.deploy(workloads.bare_pod("debug", pod_spec={"nodeName": "old-1"}))
        output = shell.run("check", "--selector", "pool=old", "--json", code=2)
        report = json.loads(output[output.index("{") :])
        assert (report["format"], report["result"], report["nodes"]) == (1, "blocked", ["old-1"])
        assert (report["counts"]["blockers"], report["counts"]["notes"]) == (1, 2)
        assert [note["code"] for note in report["plan"]["notes"]] == ["in-flight", "permissions"]
        blocker = report["findings"][0]
        assert (blocker["severity"], blocker["subject"]) == ("blocker", "default/debug")
        assert blocker["code"] and blocker["cause"] and blocker["wayOn"]

        (flags,) = re.findall(
            r"^ *--override '.*", shell.run("check", "--selector", "pool=old", code=2), re.M
        )
        shell.run("check", "--selector", "pool=old", *shlex.split(flags))
        assert "default/debug" in shell.run("move", "--from", "pool=old", code=2)


def test_move_lands_only_on_its_targets_and_undo_takes_it_back(cluster: Cluster, shell: Shell) -> None:
    populate(cluster)
    add_node(cluster, "other")
    native = cluster.placement("native")

    with cluster.witness() as seen:
        assert "Emptied 1 node" in shell.run("move", "--from", "pool=old", "--to", "pool=new", *QUICK)
        assert nodes_of_small(cluster) == {"new-1"}
        assert "node old-1 is cordoned" in cluster.leftovers()
        assert all(text.startswith("node old-1") for text in cluster.leftovers())

        shell.run("undo", "--settle", "1s")

    seen.assert_no_failed_request()
    assert not seen.shortfall
    assert nodes_of_small(cluster) == {"old-1"}
    assert cluster.placement("native") == native
    assert not cluster.leftovers()
    assert "Nothing to undo" in shell.run("undo")


@pytest.mark.slow
def test_move_takes_the_names_of_nodes(lab, cluster, shell):
    populate(cluster)
    add_node(cluster, "other")
    add_node(cluster, "twin")
    cluster.kube.patch("Node", "twin-1", {"metadata": {"labels": {"kubernetes.io/hostname": "other-1"}}})

    with lab.no_writes():
        assert 'no node "old-2"' in shell.run("move", "old-1", "old-2", code=1)
        assert "does not tell other-1 from the other nodes" in shell.run("move", "other-1", code=1)
        assert "Give either" in shell.run("move", code=1)
        assert "Give either" in shell.run("move", "old-1", "--from", "pool=old", code=1)

    with cluster.witness() as seen:
        shell.run("move", "old-1", *QUICK)
    seen.assert_no_failed_request()
    assert "old-1" not in nodes_of_small(cluster)

    shell.run("move", "--from", "old-1", *QUICK)
    assert shell.run("status").count("kubernetes.io/hostname=old-1 (move-") == 1


def test_ctrl_c_reattaches_pods_and_a_second_move_resumes(lab: Lab, cluster: Cluster, shell: Shell) -> None:
    populate(cluster)
    add_node(cluster, "other")
    shell.faults.on(Match("PATCH", "/pods/"), lambda: lab.runs()[-1].interrupt())

    with cluster.witness() as seen:
        assert "cancelled" in shell.run("move", "--from", "pool=old", "--to", "pool=new", *QUICK, code=1)
        assert all(text.startswith("node old-1") for text in cluster.leftovers())
        shell.run("move", "--from", "pool=old", *QUICK)

    seen.assert_no_failed_request()
    assert "old-1" not in nodes_of_small(cluster)


@pytest.mark.slow
def test_unhealthy_pods_move_back_unless_told_to_pause(cluster: Cluster, shell: Shell) -> None:
    populate(cluster)
    cluster.nodes.machines["new-1"].behaviour.pod_faults = [PodFault("single", stuck="ImagePullBackOff")]
    move = ("move", "--from", "pool=old", "--ready-timeout", "15s", "--settle", "1s")

    with cluster.witness() as seen:
        assert "ImagePullBackOff" in shell.run(*move, "--on-failure", "pause", code=1)
        assert "node old-1 is cordoned" in cluster.leftovers()
        assert "Moved the pods back" in shell.run(*move, code=1)

    seen.assert_no_failed_request()
    assert nodes_of_small(cluster) == {"old-1"}
    assert not cluster.leftovers()


@pytest.mark.slow
def test_undo_asks_which_and_leaves_the_users_cordon(cluster: Cluster, shell: Shell) -> None:
    for pool in ("a", "b", "c"):
        add_node(cluster, pool)
    cluster.kube.patch("Node", "a-1", {"spec": {"unschedulable": True}})
    shell.run("move", "--from", "pool=a")
    shell.run("move", "--from", "pool=b")
    assert "[no-target]" in shell.run("move", "--from", "pool=c", code=2)

    assert shell.run("undo", code=1).count("--pool move-") == 2
    shell.run("undo", "--pool", "pool=a")
    shell.run("undo", "--keep-pods")

    assert cluster.leftovers() == ["node a-1 is cordoned"]


@pytest.mark.slow
def test_undo_after_a_killed_up_does_what_the_cloud_allows(
    lab: Lab, sks: SksCluster, cluster: Cluster, shell: Shell
) -> None:
    stack = lab.stack(sks)
    stack.up()
    old = assert_settled(sks)
    cluster.deploy(*workloads.small())
    stack.edit(exoscale={"instanceType": "standard.large"})
    kill = shell.faults.on(Match("POST", "/eviction"), lambda: lab.runs()[-1].stop())

    with cluster.witness() as seen:
        run = stack.start_up()
        kill.wait()
        run.wait(ok=False)

        lab.cloud.faults.close(Match(times=None))
        assert "only in part" in shell.run("undo", code=1)
        assert len(sks.pools) == 2
        assert not [text for text in cluster.leftovers() if text.endswith(("cordoned", "detached"))]

        lab.cloud.faults.clear()
        shell.run("undo", "--pool", "workers", "--settle", "1s")

    seen.assert_no_failed_request()
    assert assert_settled(sks) is old
    assert set(cluster.placement().values()) <= set(old.nodes)


@pytest.mark.slow
def test_a_move_leaves_the_nodes_of_a_held_rollout_alone_and_warns_of_an_old_kubelet(
    lab, sks, cluster, shell
):
    stack = lab.stack(sks, size=1)
    stack.up()
    stack.edit(triggers={"image": "2"}, rollout={"hold": "beforeRemoval"})
    stack.up()
    ancient = Machine("id", "ancient", "lab://id", "v1.20.0", 4, 8 << 30, "203.0.113.200", {})
    cluster.nodes.start(ancient)
    cluster.wait_for_nodes(["ancient"])

    refusal = shell.run("move", "--from", "safenodepool/pool=workers", code=2)

    assert "[node-in-use]" in refusal and "[version-skew]" in refusal
