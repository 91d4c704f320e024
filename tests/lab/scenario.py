"""One pool and one replacement of it, on which many tests can then assert."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import pytest

from lab.harness import ControlPlanes, Lab
from lab.loop import Json, wait_until
from lab.timeline import NEVER, Timeline


@contextmanager
def lab_for_module(planes: ControlPlanes, folders: pytest.TempPathFactory) -> Iterator[Lab]:
    with closing(Lab(planes, folders.mktemp("scenario"))) as lab:
        yield lab
    assert not lab.problems(), "\n".join(lab.problems())


class Scenario:
    """Deploys the pool `workers`. What `replacing` records can be read after the lab has closed."""

    def __init__(self, lab: Lab, **properties: Any) -> None:
        self.sks = lab.add_cluster()
        self.cluster = self.sks.kubernetes
        self.stack = lab.stack(self.sks, **properties)
        self.stack.up()
        self.old_pool = self.sks.pools[0]
        self.old_nodes = self.old_pool.nodes
        self.cluster.wait_for_nodes(self.old_nodes)

    def operator_resource(self, name: str, namespace: str = "default") -> Json:
        """Stands for a custom resource that has no /scale."""
        return self.cluster.kube.create(
            {"kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}}
        )

    @contextmanager
    def replacing(self, **properties: Any) -> Iterator[None]:
        """Runs the block beside a `pulumi up` that replaces the pool, and then waits for its end."""
        self.stack.edit(triggers={"image": "2"}, **properties)
        self.timeline = Timeline(self.cluster)
        with self.cluster.witness() as self.seen:
            self.run = self.stack.start_up()
            yield
            self.run.wait()
        self.pools = list(self.sks.pools)
        self.new_nodes = [node for pool in self.pools if pool is not self.old_pool for node in pool.nodes]
        self.leftovers = self.cluster.leftovers()

    def replace(self, **properties: Any) -> None:
        with self.replacing(**properties):
            pass

    def wait_for(self, what: str, check: Callable[[], object]) -> None:
        wait_until(lambda: check() or self.run.code is not None, lambda: f"{what}:\n{self.run.output}", 240)
        assert check(), f"the run ended before {what}:\n{self.run.output}"

    def wait_until_detached(self, workload: str) -> None:
        self.wait_for(
            f"{workload} surges", lambda: any(p.detached < NEVER for p in self.timeline.old(workload))
        )

    def wait_until_moved(self, workload: str) -> None:
        self.wait_for(
            f"{workload} has moved", lambda: all(p.gone < NEVER for p in self.timeline.old(workload))
        )

    def assert_replaced(self) -> None:
        assert self.run.code == 0, self.run.output
        assert self.old_pool not in self.pools
        assert not self.leftovers

    def assert_old_pool_kept(self) -> None:
        assert self.run.code != 0, self.run.output
        assert self.old_pool in self.pools
        assert all(self.timeline.stopped(node) == NEVER for node in self.old_nodes)

    def assert_moved(self, workload: str) -> None:
        """Each pod was evicted, and had a ready successor on a new node, before any machine went."""
        old, new = self.timeline.old(workload), self.timeline.new(workload)
        assert old and len(new) == len(old), f"{workload} started {len(new)} pods:\n{self.run.output}"
        assert all(pod.evicted for pod in old)
        assert {pod.node for pod in new} <= set(self.new_nodes)
        end = min(map(self.timeline.stopped, self.old_nodes))
        assert max(*(pod.gone for pod in old), *(pod.ready for pod in new)) < end

    def assert_surged(self, workload: str) -> None:
        self.assert_moved(workload)
        assert all(pod.detached < pod.told_to_stop for pod in self.timeline.old(workload))
        assert workload not in self.seen.shortfall
        assert not self.seen.failed[workload]

    def assert_evicted_one_at_a_time(self, workload: str) -> None:
        self.assert_moved(workload)
        old = self.timeline.old(workload)
        assert all(pod.detached == NEVER for pod in old)
        assert self.timeline.most_pods[workload] == len(old)
        assert self.seen.shortfall[workload] == 1
