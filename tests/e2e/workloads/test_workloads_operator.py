"""Pods of a custom resource that keeps a count, moved under the example's roles."""

import pytest

from lab.faults import Match
from lab.harness import Lab
from lab.loop import Json, wait_until
from lab.paths import EXAMPLES
from lab.scenario import Scenario
from lab.workloads import bare_pod, owned_by

pytestmark = pytest.mark.slow


def define_caches(scenario: Scenario) -> None:
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {
            "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
        },
    }
    names = {"plural": "caches", "kind": "Cache"}
    spec = {"group": "example.test", "scope": "Namespaced", "names": names, "versions": [version]}
    kube, kind, name = scenario.cluster.kube, "CustomResourceDefinition", "caches.example.test"
    kube.create({"kind": kind, "metadata": {"name": name}, "spec": spec})

    def established() -> bool:
        conditions = kube.get(kind, name)["status"]["conditions"] or []
        return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)

    wait_until(established, "the definition")


def test_an_operators_slow_replacement_is_waited_for(lab: Lab) -> None:
    scenario = Scenario(lab)
    cluster = scenario.cluster
    assert cluster.kubectl("apply", "-f", str(EXAMPLES / "rbac")).returncode == 0
    define_caches(scenario)
    cache = {"apiVersion": "example.test/v1", "kind": "Cache", "metadata": {"name": "cache"}}
    owner = cluster.kube.create(cache | {"spec": {"replicas": 2}})

    def member(number: int) -> Json:
        return owned_by(owner, bare_pod(f"cache-{number}", labels={"app": "cache"}))

    cluster.deploy(member(1), member(2))
    asked = cluster.faults.on(Match("GET", "/caches/cache/scale"), lambda: None)

    with scenario.replacing(exoscale={"kubeconfigGroups": ["safenodepool"]}):
        asked.wait()
        cluster.deploy(member(3))
        scenario.wait_until_moved("cache")
        cluster.deploy(member(4))

    scenario.assert_replaced()
    scenario.assert_evicted_one_at_a_time("cache")
    assert {call.status for call in cluster.faults.calls if call.path.endswith("/scale")} == {200}
