"""An administrator's dry run gets the verdict that the workload's controller would get."""

from lab.findings import blockers, finding, findings
from lab.kube import path_of
from lab.loop import wait_until
from lab.open_shift import SecurityConstraints
from lab.scenario import Scenario
from lab.workloads import bare_pod, stateful_set


def test_a_replacement_is_tried_under_the_constraints_of_its_service_account(lab):
    scenario = Scenario(lab)
    cluster = scenario.cluster
    constraints = SecurityConstraints(cluster)
    constraints.granted.add("hostnetwork")

    def is_in_force():
        cluster.kube.call("POST", path_of("Pod") + "?dryRun=All", bare_pod("probe"))
        return constraints.requests

    wait_until(is_in_force, "the constraints")
    cluster.deploy(
        stateful_set("plain", 2, namespace="hardened"),
        stateful_set("on-host", 2, pod_spec={"hostNetwork": True}),
    )
    enforce = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.kube.patch("Namespace", "hardened", {"metadata": {"labels": enforce}})
    constraints.granted.remove("hostnetwork")
    scenario.stack.edit(triggers={"image": "2"})

    text = scenario.stack.preview(ok=False).output

    assert not findings(text, "hardened/plain")
    assert "no security context constraint" in finding(
        blockers(text), "default/on-host", "replacement-refused"
    )
