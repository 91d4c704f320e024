"""What an earlier release's own binary left, this one opens, finishes and undoes."""

from pathlib import Path

import pytest

from lab import scene as steps
from lab import workloads
from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled
from lab.loop import wait_until
from lab.paths import product_dir
from lab.process import Run
from lab.pulumi import changes
from lab.releases import VERSIONS, release_dir
from lab.scene import Scene, Step
from lab.terraform import Module

pytestmark = pytest.mark.slow
each_release = pytest.mark.parametrize("version", VERSIONS)

OVERRIDES = [{"namespace": "default", "workload": "absent", "move": "evict"}]
# Release 0.1 has no trafficDelay, so its programs leave that out, and its pods need a hook.
HOOK_SECONDS = 2


class Pulumi:
    def __init__(self, scene: Scene, strategy: str) -> None:
        self.scene = scene
        rollout = {"strategy": strategy, "overrides": OVERRIDES, "trafficDelay": None}
        scene.stack.edit(triggers={"image": "1"}, rollout=rollout)

    def use(self, folder: Path) -> None:
        self.scene.stack.project.use_product(folder)

    def ask_for(self, type_: str, **rollout) -> None:
        self.scene.ask_for(type_, rollout=rollout)

    def start(self) -> Run:
        return self.scene.stack.start_up()

    def assert_no_change(self) -> None:
        assert not changes(self.scene.stack.up())
        assert not changes(self.scene.stack.up("--refresh"))


class OpenTofu:
    def __init__(self, scene: Scene, strategy: str) -> None:
        rollout = {"strategy": strategy, "overrides": OVERRIDES, "traffic_delay": None}
        self.module = Module.of_pool(scene.lab, scene.sks, triggers={"image": "1"}, rollout=rollout)

    def use(self, folder: Path) -> None:
        self.module.use_product(folder)

    def ask_for(self, type_: str, **rollout) -> None:
        self.module.edit(exoscale={"instance_type": "standard." + type_}, rollout=rollout)

    def start(self) -> Run:
        return self.module.start("apply", "-auto-approve")

    def assert_no_change(self) -> None:
        self.module.assert_no_change()
        if self.module.has_sensitive("notify"):
            self.module.assert_no_change("-refresh=false")
        else:
            self.module.assert_only_sensitivity_changes()


Engine = Pulumi | OpenTofu


def deployed(scene: Scene, kind: type[Engine], version: str, strategy: str = "auto") -> Engine:
    engine = kind(scene, strategy)
    engine.use(release_dir(version))
    engine.start().wait(ok=True)
    scene.cluster.deploy(*workloads.small(stop_after=HOOK_SECONDS))
    return engine


def kill_at(scene: Scene, engine: Engine, step: Step, folder: Path) -> None:
    def kill(run: Run) -> None:
        assert {Path(plugin.exe()).parent for plugin in run.plugins()} == {folder}
        run.kill_plugin()

    rule = scene.at(step, kill)
    run = engine.start().wait(ok=False)
    assert rule.hits, run.output
    wait_until(lambda: not run.plugins(), "the plugin to exit")
    assert "safenodepool/stage" in scene.sks.pools[0].settings["labels"]
    scene.shorten_leases()


@each_release
@pytest.mark.parametrize("kind", [Pulumi, OpenTofu])
def test_a_stack_at_rest_shows_no_change(lab: Lab, sks: SksCluster, kind: type[Engine], version: str) -> None:
    engine = deployed(Scene(lab, sks), kind, version)
    engine.use(product_dir())

    with lab.no_writes():
        engine.assert_no_change()


@each_release
@pytest.mark.parametrize("strategy", ["blueGreen", "rolling"])
@pytest.mark.parametrize("then", ["finished", "undone"])
@pytest.mark.parametrize("kind", [Pulumi, OpenTofu])
def test_a_killed_rollout_is_taken_over(
    lab: Lab, sks: SksCluster, kind: type[Engine], then: str, strategy: str, version: str
) -> None:
    scene = Scene(lab, sks)
    engine = deployed(scene, kind, version, strategy)
    old_nodes = set(sks.pools[0].nodes)
    engine.ask_for("large")

    with scene.serving():
        kill_at(scene, engine, steps.EVICT, release_dir(version))
        engine.use(product_dir())
        if then == "undone":
            engine.ask_for("medium")
        engine.start().wait(ok=True)

    nodes = set(assert_settled(sks).nodes)
    assert nodes == old_nodes if then == "undone" else len(nodes - old_nodes) == 2
    assert set(scene.cluster.placement().values()) <= nodes
    assert scene.pools_made() == (2 if strategy == "blueGreen" else 1)
    engine.assert_no_change()


@each_release
def test_the_undo_command_takes_a_killed_rollout_back(lab: Lab, sks: SksCluster, version: str) -> None:
    scene = Scene(lab, sks)
    engine = deployed(scene, Pulumi, version)
    (old,) = sks.pools
    engine.ask_for("large")
    kubeconfig = lab.directory / "kubeconfig"
    kubeconfig.write_text(scene.cluster.kubeconfig())

    with scene.serving():
        kill_at(scene, engine, steps.EVICT, release_dir(version))
        lab.command("undo", "--settle", "1s", "--kubeconfig", str(kubeconfig)).wait(ok=True)

    assert scene.settled() is old


@pytest.mark.parametrize("kind", [Pulumi, OpenTofu])
def test_a_held_rollout_shows_no_change_and_can_be_promoted(lab, sks, kind):
    scene = Scene(lab, sks)
    engine = deployed(scene, kind, "0.1-steering")
    (old,) = sks.pools
    engine.ask_for("large", hold="beforeRemoval")
    engine.start().wait(ok=True)
    assert len(sks.pools) == 2

    engine.use(product_dir())
    with scene.serving():
        with lab.no_writes():
            engine.assert_no_change()
        lab.command("promote", "--kubeconfig", str(scene.cluster.plane.kubeconfig_path)).wait(ok=True)
        engine.start().wait(ok=True)

    assert assert_settled(sks) is not old
    assert scene.pools_made() == 2


@pytest.mark.parametrize("kind", [Pulumi, OpenTofu])
def test_a_url_that_has_become_a_secret_starts_no_rollout(lab, sks, kind):
    engine = deployed(Scene(lab, sks), kind, "0.1-steering")
    engine.ask_for("medium", checks=[{"name": "up", "http": {"url": "http://127.0.0.1:1/up"}}])
    engine.start().wait(ok=True)

    engine.use(product_dir())

    with lab.no_writes():
        if kind is Pulumi:
            engine.assert_no_change()
        else:
            engine.module.assert_no_change()
            engine.module.assert_only_sensitivity_changes()
        engine.start().wait(ok=True)
