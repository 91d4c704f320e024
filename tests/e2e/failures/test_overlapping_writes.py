"""A step's writes overlap, within a bound."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from lab import scene as steps
from lab import workloads
from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.scene import Scene, error_of

MOST_AT_ONCE = 32


def deploy_many(lab: Lab, sks: SksCluster, count: int) -> Scene:
    scene = Scene(lab, sks, size=3)
    names = [f"app-{number}" for number in range(count)]
    scene.deploy(*map(workloads.deployment, names), workloads.service(names[0]))
    scene.ask_for("large")
    return scene


def test_pods_are_detached_side_by_side_up_to_the_bound(lab: Lab, sks: SksCluster) -> None:
    scene = deploy_many(lab, sks, MOST_AT_ONCE + 8)
    open_now, most_open = 0, 0
    bound_reached = asyncio.Event()

    async def hold_until_the_bound(request, forward):
        nonlocal open_now, most_open
        open_now += 1
        most_open = max(most_open, open_now)
        if open_now == MOST_AT_ONCE:
            bound_reached.set()
        # On a busy machine, some of a step's writes go stale and are not sent.
        with suppress(TimeoutError):
            await asyncio.wait_for(bound_reached.wait(), 4)
        await asyncio.sleep(0.5)  # time for one more to arrive, if it is on its way
        open_now -= 1
        return await forward()

    scene.faults["cluster"].add(replace(steps.DETACH.match, times=None), hold_until_the_bound)

    with scene.serving():
        scene.stack.up()

    assert MOST_AT_ONCE / 4 < most_open <= MOST_AT_ONCE
    scene.settled("large")


def test_one_refused_write_among_many_leaves_no_pod_detached(lab: Lab, sks: SksCluster) -> None:
    scene = deploy_many(lab, sks, 8)
    scene.faults["cluster"].fail(replace(steps.DETACH.match, skip=4), 403)

    with scene.serving():
        error_of(scene.stack.start_up().wait(ok=False), "Forbidden")
        assert scene.detached() == []
        assert len(sks.pools) == 2
        scene.stack.up()

    scene.settled("large")
