"""A roll of real nodes behind HAProxy, which the provider knows of only by a NodePort Service."""

import pytest

from lab import workloads
from lab.harness import assert_settled
from lab.real.haproxy import HaProxy
from lab.real.scene import ROLLOUT_TIMEOUT, SERVING, real_scene
from lab.real.traffic import Traffic


# These are Exoscale's nodes, so under Local a hook has to last all of deregisterDelay.
@pytest.mark.parametrize(("policy", "hook_seconds"), [("Cluster", 0), ("Local", 10)])
def test_a_roll_behind_haproxy_loses_no_request(tmp_path, policy, hook_seconds):
    service = workloads.service("web", traffic_policy=policy)
    if policy == "Cluster":
        service["spec"]["type"] = "NodePort"
    with real_scene(tmp_path, node_ports=True) as scene:
        scene.deploy(workloads.deployment("web", 2, stop_after=hook_seconds, **SERVING), service)
        balancer = HaProxy(scene.cluster, scene.cluster.kube.get("Service", "web"), tmp_path)
        old_members = balancer.members()
        scene.ask_for_new_nodes(strategy="rolling", soak="0s", deregisterDelay="10s")
        with Traffic({"web": balancer.url}) as seen:
            scene.stack.start_up().wait(ROLLOUT_TIMEOUT, ok=True)
        print(f"{policy}: {dict(seen.failed)} failed of {seen.requests.total()} in {seen.seconds:.0f} s")
        print(*seen.failures, sep="\n")
        seen.assert_no_failed_request()
        assert_settled(scene.sks)
        assert balancer.members() and not set(balancer.members()) & set(old_members)
