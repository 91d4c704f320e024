"""OpenKruise's CloneSet. Its controller is not run: each test plays its part."""

import pytest

from lab.harness import Lab
from lab.kube import path_of
from lab.management.definitions import install
from lab.paths import EXAMPLES
from lab.scenario import Scenario
from lab.timeline import NEVER
from lab.workloads import bare_pod, deployment, owned_by, service

pytestmark = pytest.mark.slow


class CloneSet:
    def __init__(self, cluster, update_strategy, **status):
        self.cluster = cluster
        install(cluster.kube, {"CloneSet": "apps.kruise.io/v1alpha1"})
        wanted = deployment("web", 2, {"updateStrategy": update_strategy}) | {"kind": "CloneSet"}
        self.owner = cluster.kube.create(wanted)
        at_rest = {"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "expectedUpdatedReplicas": 2}
        status = at_rest | {"currentRevision": "web-a", "updateRevision": "web-a"} | status
        cluster.kube.call("PUT", path_of("CloneSet", "web") + "/status", self.owner | {"status": status})
        cluster.deploy(service("web"))
        self.start_pod("aaaaa")
        self.start_pod("bbbbb")

    def start_pod(self, instance_id):
        self.cluster.deploy(owned_by(self.owner, bare_pod(f"web-{instance_id}", labels={"app": "web"})))


def test_a_clone_set_loses_one_pod_at_a_time_however_late_the_replacement_comes(lab: Lab):
    scenario = Scenario(lab)
    assert scenario.cluster.kubectl("apply", "-f", str(EXAMPLES / "rbac")).returncode == 0
    clone_set = CloneSet(scenario.cluster, {})

    with scenario.replacing(exoscale={"kubeconfigGroups": ["safenodepool"]}):
        scenario.wait_for("a pod has gone", lambda: scenario.timeline.old("web")[0].gone < NEVER)
        clone_set.start_pod("ccccc")
        scenario.wait_until_moved("web")
        clone_set.start_pod("ddddd")

    scenario.assert_replaced()
    scenario.assert_evicted_one_at_a_time("web")
    scenario.seen.assert_no_failed_request()
    assert "may not list" not in scenario.run.output


def test_a_clone_set_that_rests_at_its_partition_blocks_the_preview(lab: Lab):
    scenario = Scenario(lab)
    half_updated = {"updateRevision": "web-b", "updatedReplicas": 1, "expectedUpdatedReplicas": 1}
    CloneSet(scenario.cluster, {"partition": 1}, **half_updated)
    scenario.stack.edit(triggers={"image": "2"})

    output = scenario.stack.up(ok=False).output

    assert "canary-in-progress" in output
    assert scenario.sks.pools == [scenario.old_pool]
