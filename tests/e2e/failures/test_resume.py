"""However a run ends, the next one finishes it, undoes it, or clears it away."""

import shutil
import socket
import threading

import pytest

from lab import scene as steps
from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.loop import wait_until
from lab.machine import Behaviour, PodFault
from lab.process import Run
from lab.pulumi import STOP_PODS, Stack, changes
from lab.scene import Scene, Step, Victim, error_of

SLOW_PODS = [PodFault(extra_delay=600)]


def test_a_kill_in_each_phase_ends_with_the_same_new_pool(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.deploy()
    scene.ask_for("large")
    kills: list[tuple[Victim, Step]] = [
        ("plugin", steps.LABEL),
        ("both", steps.CREATE),
        ("engine", steps.CORDON),
        ("plugin", steps.DETACH),
        ("both", steps.EVICT),
        ("plugin", steps.SOAK),
        ("both", steps.DELETE),
        ("plugin", steps.FINISH),
    ]

    with scene.serving():
        for victim, step in kills:
            scene.kill(victim, step)
            scene.shorten_leases()
        scene.stack.up()

    assert scene.settled("large").name == "workers"
    assert scene.pools_made() == 2


@pytest.mark.slow
def test_a_kill_in_each_phase_of_rolling_leaks_no_machine(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"strategy": "rolling"})
    pool = scene.deploy()
    scene.ask_for("large")

    with scene.serving():
        for step in (steps.LABEL, steps.GROW, steps.DETACH, steps.REMOVE_MACHINE, steps.GROW):
            scene.kill("plugin", step)
            scene.shorten_leases()
        scene.stack.up()

    assert scene.settled("large") is pool
    assert pool.size == 2
    assert len(scene.cluster.nodes.machines) == 4, "each machine was replaced once"


@pytest.mark.slow
def test_the_old_config_waits_out_a_dead_lease_and_undoes(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large")

    with scene.serving():
        scene.kill("both", steps.EVICT)
        assert scene.own("Lease")[0]["spec"]["holderIdentity"]
        scene.ask_for("medium")
        assert changes(scene.stack.preview()) == {"update": 1}, "the state knows nothing of the killed run"
        scene.stack.up()

    assert scene.settled() is old
    assert not changes(scene.stack.up())


@pytest.mark.slow
def test_ctrl_c_reattaches_and_a_third_config_ends_with_just_its_pool(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.deploy()
    scene.cluster.nodes.new_machines.pod_faults = SLOW_PODS
    scene.ask_for("large")
    scene.at(steps.DETACH, Run.interrupt)

    with scene.serving():
        error_of(scene.stack.up(ok=False), "cancelled", "are kept", "Apply again")
        assert len(sks.pools) == 2
        assert not scene.detached()
        scene.cluster.nodes.new_machines = Behaviour()
        scene.ask_for("extra-large")
        scene.stack.up()

    scene.settled("extra-large")


@pytest.mark.slow
def test_both_timeouts_force_nothing_and_destroy_leaves_no_pool(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    placement = scene.cluster.placement()
    scene.cluster.nodes.new_machines.pod_faults = SLOW_PODS

    with scene.serving():
        scene.ask_for("large", rollout={"timeout": "5s"})
        error_of(scene.stack.up(ok=False), "rollout.timeout", "are kept")
        assert not scene.detached()
        scene.stack.edit(options={"customTimeouts": {"update": "10s"}}, rollout={"timeout": "2m"})
        error_of(scene.stack.up(ok=False), "customTimeouts", "are kept")
        assert not scene.detached()

    assert placement.items() <= scene.cluster.placement().items()
    assert (sks.pools[0], len(sks.pools), scene.pools_made()) == (old, 2, 2)
    scene.stack.stop_and_destroy()
    scene.assert_nothing_remains()


@pytest.mark.slow
def test_an_orphaned_plugin_reattaches_and_exits_and_a_killed_destroy_goes_on(
    lab: Lab, sks: SksCluster
) -> None:
    scene = Scene(lab, sks)
    scene.deploy()
    scene.cluster.nodes.new_machines.pod_faults = SLOW_PODS
    scene.ask_for("large")

    with scene.serving():
        scene.kill("engine", steps.DETACH)

    assert not scene.detached()
    assert not scene.own("Lease")[0]["spec"].get("holderIdentity")
    assert len(sks.pools) == 2
    scene.stack.env |= STOP_PODS
    scene.kill("both", steps.DELETE, "destroy")
    scene.shorten_leases()
    scene.stack.destroy()
    scene.assert_nothing_remains()


@pytest.mark.slow
@pytest.mark.parametrize(("victim", "then"), [("both", "medium"), ("plugin", "large")])
def test_a_killed_first_create_leaks_no_pool(lab: Lab, sks: SksCluster, victim: Victim, then: str) -> None:
    scene = Scene(lab, sks)
    scene.kill(victim, steps.CREATE)
    scene.shorten_leases()
    (leftover,) = sks.pools
    assert scene.stack.resources() == []

    scene.ask_for(then)
    assert leftover.id in scene.stack.up().output

    assert (scene.settled(then) is leftover) == (then == "medium")
    assert len(scene.own("ConfigMap")) == len(scene.own("Lease")) == 1


@pytest.mark.slow
def test_ctrl_c_in_a_first_create_stores_the_pool_for_destroy(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.cluster.nodes.new_machines = Behaviour(joins=False)
    scene.at(steps.CREATE, Run.interrupt)

    scene.stack.up(ok=False)

    assert scene.stack.outputs()["poolId"] == sks.pools[0].id
    scene.stack.destroy()
    scene.assert_nothing_remains()


@pytest.mark.slow
def test_a_second_run_names_the_live_holder_and_writes_nothing(lab: Lab, sks: SksCluster) -> None:
    """The second run has a copy of the state, so Pulumi's own lock does not stop it."""
    scene = Scene(lab, sks)
    scene.deploy()
    scene.ask_for("large")
    copy = shutil.copytree(scene.stack.project.backend, lab.directory / "copy")
    second = Stack(scene.stack.project, "dev")
    second.env["PULUMI_BACKEND_URL"] = copy.as_uri()
    go_on = threading.Event()
    held = scene.at(steps.CORDON, lambda _: go_on.wait(120))

    with scene.serving():
        first = scene.stack.start_up()
        wait_until(lambda: held.hits, "the first run to cordon", 120)
        calls = len(lab.cloud.faults.calls)
        refused = second.up(ok=False)
        assert not lab.cloud.faults.writes(calls)
        error_of(refused, "another run", socket.gethostname(), f"process {first.plugins()[0].pid}")
        go_on.set()
        first.wait(ok=True)

    scene.settled("large")
    assert scene.pools_made() == 2
