"""Three etcd members on two real nodes, with volumes that move. The tests run in order."""

from contextlib import contextmanager

import pytest

from lab.real import etcd
from lab.real.scene import real_scene

LONGEST_ELECTION_SECONDS = 10  # twice the members' election timeout


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with real_scene(tmp_path_factory.mktemp("real"), node_ports=True, size=2) as scene:
        scene.deploy(*etcd.members(), busy=False)
        yield scene


@contextmanager
def writes_to(scene):
    with etcd.Writer(scene.cluster) as writer:
        yield writer
    print(
        f"{len(writer.acknowledged)} writes acknowledged, {len(writer.failures)} failed,"
        f" longest pause {writer.longest_pause:.1f} s, fewest members {writer.fewest_members}"
    )
    print(*writer.failures[:20], sep="\n")


def assert_unharmed(writer):
    assert writer.acknowledged and not writer.lost()
    assert writer.fewest_members >= etcd.QUORUM
    assert writer.longest_pause < LONGEST_ELECTION_SECONDS


@pytest.mark.parametrize("rollout", range(3))
def test_a_rollout_loses_no_write_and_keeps_the_quorum(scene, rollout):
    scene.ask_for_new_nodes(soak="5s")
    with writes_to(scene) as writer:
        scene.roll_out()
    assert_unharmed(writer)


def test_a_rollback_loses_no_write_and_keeps_the_quorum(scene):
    scene.ask_for_new_nodes(soak="5m", readyTimeout="2m")
    with writes_to(scene) as writer:
        scene.roll_back()
    assert_unharmed(writer)


def test_kubectl_drain_loses_the_quorum(scene):
    old_nodes = scene.add_pool_by_hand()
    with writes_to(scene) as writer:
        scene.drain_by_hand(old_nodes)
    assert writer.fewest_members < etcd.QUORUM
