"""Traefik behind HAProxy, as a Deployment and as a DaemonSet, on two real nodes. The tests run in order."""

from contextlib import contextmanager

import pytest

from lab import manifests, workloads
from lab.findings import advised_hook, blockers, finding
from lab.loop import wait_until
from lab.real import traefik
from lab.real.haproxy import HaProxy
from lab.real.scene import backend, real_scene
from lab.real.traffic import Traffic


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with real_scene(tmp_path_factory.mktemp("real"), node_ports=True, size=2) as scene:
        scene.deploy(
            backend(),
            workloads.service("web"),
            traefik.config_map(),
            traefik.ingress_to("web"),
            *traefik.as_deployment("deployment"),
            *traefik.as_daemon_set("daemon-set"),
            busy=False,
        )
        scene.ask_for_new_nodes(deregisterDelay="15s")
        # The one hook in the cluster is the one that the preview asks for.
        refusal = blockers(scene.stack.preview(ok=False).output)
        hook = advised_hook(finding(refusal, "default/daemon-set", "local-traffic"))
        manifests.edit_daemon_set(scene.cluster, "default/daemon-set", {"name": "main"} | hook)
        yield scene


@pytest.fixture(scope="module")
def balancers(scene):
    balancers = {
        name: HaProxy(
            scene.cluster, scene.cluster.kube.get("Service", name), scene.lab.directory, port, check_seconds=3
        )
        for name, port in {"deployment": 8000, "daemon-set": 8002}.items()
    }
    wait_until(lambda: all(len(balancer.members()) == 2 for balancer in balancers.values()), "the balancers")
    return balancers


@contextmanager
def traffic_through(balancers):
    # Four guests on two cores can stall for seconds.
    urls = {name: balancer.url for name, balancer in balancers.items()}
    with Traffic(urls, per_second=1, timeout=30) as seen:
        yield seen
    print(f"{dict(seen.failed)} failed of {seen.requests.total()} in {seen.seconds:.0f} s")
    print(*seen.failures[:20], sep="\n")


@pytest.mark.parametrize("rollout", range(3))
def test_a_rollout_loses_no_request(scene, balancers, rollout):
    scene.ask_for_new_nodes(soak="5s")
    with traffic_through(balancers) as seen:
        scene.roll_out()
    seen.assert_no_failed_request()


def test_a_rollback_loses_no_request(scene, balancers):
    scene.ask_for_new_nodes(soak="5m", readyTimeout="2m")
    with traffic_through(balancers) as seen:
        scene.roll_back()
    seen.assert_no_failed_request()


def test_kubectl_drain_and_a_delete_lose_requests(scene, balancers):
    (old,) = scene.sks.pools
    old_nodes = scene.add_pool_by_hand()
    with traffic_through(balancers) as seen:
        scene.drain_by_hand(old_nodes)
        # A drain leaves a DaemonSet's pods to die with their machines.
        scene.lab.cloud.wait(scene.lab.cloud.delete_pool(old))
        wait_until(lambda: len(balancers["daemon-set"].members()) == 2, "the balancer to drop the old nodes")
    for name in balancers:
        assert seen.failed[name] + seen.failed[f"{name} (kept alive)"]
