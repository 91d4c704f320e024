"""Rollouts under the real Argo Rollouts controller."""

import pytest

from lab.argo_rollouts import ArgoRollouts, rollout
from lab.harness import Lab
from lab.paths import EXAMPLES
from lab.scenario import Scenario
from lab.timeline import NEVER
from lab.workloads import budget, deployment, service

pytestmark = pytest.mark.slow

UNDER_THE_ROLE = {"kubeconfigGroups": ["safenodepool"]}


def canary(pause):
    return {"canary": {"steps": [{"setWeight": 25}, {"pause": pause}]}}


def test_a_rollout_surges_unless_a_service_selects_on_its_hash(lab: Lab):
    scenario = Scenario(lab)
    argo = ArgoRollouts(lab, scenario.cluster)
    for role in "rollout.yaml", "rehearse.yaml":
        assert scenario.cluster.kubectl("apply", "-f", str(EXAMPLES / "rbac" / role)).returncode == 0
    argo.deploy(
        *map(service, ("lone", "web", "live")),
        rollout("lone", 1, canary({})),
        rollout("web", 4, canary({})),
        budget("web", max_unavailable=1),
        rollout("live", 3, {"blueGreen": {"activeService": "live"}}),
    )
    selector = scenario.cluster.kube.get("Service", "live")["spec"]["selector"]
    assert "rollouts-pod-template-hash" in selector
    specs = [item["spec"] for item in scenario.cluster.kube.list("Rollout")]

    scenario.replace(exoscale=UNDER_THE_ROLE)

    scenario.assert_replaced()
    scenario.assert_surged("lone")
    scenario.assert_surged("web")
    assert scenario.timeline.most_pods["web"] == 5
    scenario.assert_evicted_one_at_a_time("live")
    scenario.seen.assert_no_failed_request()
    assert scenario.cluster.kube.get("Service", "live")["spec"]["selector"] == selector
    for name in "lone", "web", "live":
        argo.wait_for(name, "Healthy")
    assert [item["spec"] for item in scenario.cluster.kube.list("Rollout")] == specs


def test_a_canary_that_waits_for_a_person_blocks_the_preview(lab: Lab):
    scenario = Scenario(lab)
    argo = ArgoRollouts(lab, scenario.cluster)
    argo.deploy(service("web"), rollout("web", 4, canary({})))
    argo.update("web")
    scenario.stack.edit(triggers={"image": "2"})

    output = scenario.stack.up(ok=False).output

    assert "canary-in-progress" in output
    assert scenario.sks.pools == [scenario.old_pool]


def test_the_pods_of_a_canary_stay_until_it_is_promoted(lab: Lab):
    scenario = Scenario(lab)
    argo = ArgoRollouts(lab, scenario.cluster)
    # The pods that the promotion deletes are not ours to withdraw, so they have a hook.
    web = rollout("web", 4, canary({"duration": "1h"}), stop_after=2)
    argo.deploy(service("web"), web, deployment("other", 2))
    argo.update("web")
    before = scenario.cluster.placement("web")

    with scenario.replacing():
        scenario.wait_until_moved("other")
        scenario.run.wait_for_output("the canary of Rollout default/web to end")
        assert scenario.cluster.placement("web") == before
        assert all(pod.detached == NEVER for pod in scenario.timeline.old("web"))
        argo.promote("web")

    scenario.assert_replaced()
    scenario.seen.assert_no_failed_request()
    argo.wait_for("web", "Healthy")
    assert set(scenario.cluster.placement("web").values()) <= set(scenario.new_nodes)
