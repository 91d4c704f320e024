"""`make demo-real`: replaces a real node under real traffic with SafeNodePool, then with `kubectl drain`."""

import sys
import tempfile
from pathlib import Path

from lab.demo import print_table, say
from lab.real import network
from lab.real.scene import ROLLOUT_TIMEOUT, RealScene, real_scene, usual_workloads
from lab.witness import Report


def replace_safely(scene: RealScene) -> Report:
    say("Running `pulumi up` for new nodes, with default settings")
    scene.ask_for_new_nodes()
    with scene.traffic() as seen:
        scene.stack.start("up", "--yes").wait(ROLLOUT_TIMEOUT, ok=True)
    return seen


def drain(scene: RealScene) -> Report:
    say("The usual way: add a pool, and `kubectl drain` the old node")
    old_nodes = scene.add_pool_by_hand()
    with scene.traffic() as seen:
        scene.drain_by_hand(old_nodes)
    return seen


def main() -> int:
    network.set_up()
    with (
        tempfile.TemporaryDirectory(prefix="safenodepool-demo-") as scratch,
        real_scene(Path(scratch)) as scene,
    ):
        say("Booting a real node, and starting six pods that have no preStop hook")
        scene.stack.echo = True
        scene.deploy(*usual_workloads())
        safe = replace_safely(scene)
        print_table({"SafeNodePool": safe, "kubectl drain": drain(scene)})
    return 1 if safe.failures else 0


if __name__ == "__main__":
    sys.exit(main())
