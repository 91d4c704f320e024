"""A rollout under the install manifests of a dozen well-known projects, which are not part of this one."""

from collections import Counter

import pytest

from lab import manifests
from lab.findings import advised_hook, finding, offered
from lab.longhorn import Longhorn
from lab.loop import wait_until
from lab.manifests import edit_daemon_set
from lab.plans import checked, planned_shortfall, workloads_behind
from lab.scenario import Scenario

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(
        not manifests.FOLDER.is_dir(), reason="there is no folder shared/manifests beside the project"
    ),
]

INGRESS = "ingress-nginx/ingress-nginx-controller"
POD_NAME = "statefulset.kubernetes.io/pod-name"
FAILED_REQUESTS = {
    *("last-endpoint", "local-traffic", "stops-with-machine"),
    *("cannot-withdraw", "short-withdrawal", "short-grace", "resets-connections"),
}


def member_services(cluster):
    """Each leads to one member of a StatefulSet, and is away while that restarts, with no consent."""
    services = cluster.kube.list("Service")
    members = [item["metadata"] for item in services if POD_NAME in item["spec"].get("selector", {})]
    return {f"{meta['namespace']}/{meta['name']}" for meta in members}


def test_few_workloads_are_refused_and_with_the_block_pasted_no_other_suffers(lab):
    scenario = Scenario(lab, size=5, exoscale={"instanceType": "standard.extra-large"})
    cluster = scenario.cluster
    manifests.deploy(cluster)
    without_pods = {name for name in cluster.proxy.services() if not cluster.proxy.targets(name)}
    scenario.stack.edit(triggers={"image": "2"}, rollout={"trafficDelay": None, "readyTimeout": "3m"})

    refusal = scenario.stack.preview(ok=False).output
    report = checked(lab, cluster)
    found = [item for item in report["findings"] if item["severity"] == "blocker"]
    refused = {item["subject"] for item in found if item["code"] not in FAILED_REQUESTS}
    consenting = {item["subject"] for item in found}
    print("\n".join(f"{item['subject']} {item['code']}" for item in found))
    assert len(refused) <= 7, refused
    assert len(offered(refusal)["overrides"]) == len(consenting)
    assert refusal.count("overrides:") == 1, "the engine's shortened error shows no half of the block"

    scenario.stack.edit(rollout=offered(refusal))
    planned = planned_shortfall(cluster, report["plan"])
    spared = {name for name in cluster.proxy.services() if not workloads_behind(cluster, name) & consenting}
    spared -= member_services(cluster)
    with cluster.witness() as seen:
        scenario.stack.start_up().wait(600, ok=True)

    failed = set(seen.failed) - without_pods
    print(f"{len(spared - without_pods)} Services have no consenting workload; failed: {sorted(failed)}")
    assert not failed & spared, refusal
    assert planned.keys() == seen.shortfall.keys()


@pytest.mark.skipif(
    not manifests.ADD_ONS.is_dir(), reason="there is no folder shared/addons beside the project"
)
def test_with_the_add_ons_too_the_printed_fixes_leave_no_failure_that_was_not_accepted(lab):
    scenario = Scenario(lab, size=3, exoscale={"instanceType": "standard.huge"})
    cluster = scenario.cluster
    # The add-ons have an ingress-nginx of their own.
    files = [file for file in manifests.FOLDER.glob("*.yaml") if "ingress-nginx" not in file.name]
    manifests.deploy(cluster, *sorted(files), *sorted(manifests.ADD_ONS.glob("*.yaml")))
    store = Longhorn(cluster, "block-if-contains-last-replica")
    store.add_volume("data", scenario.old_nodes)
    lab.cloud.bind_balancer(scenario.old_pool, INGRESS, check_seconds=5)
    with store.running():
        scenario.stack.edit(
            triggers={"image": "2"}, rollout={"trafficDelay": None, "readyTimeout": "3m", "maxSurge": 3}
        )
        found = {
            (item["code"], item["subject"])
            for item in checked(lab, cluster)["findings"]
            if item["severity"] == "blocker"
        }
        assert Counter(code for code, _ in found) == {
            "copies-stay": 1,
            "resets-connections": 1,
            "local-traffic": 1,
            "gap": 3,
            "local-files": 2,
        }, found

        store.set_policy("block-for-eviction")
        edit_daemon_set(
            cluster, "kube-system/cilium", {"name": "cilium-agent", "image": "example.invalid/cilium:v1.18.5"}
        )
        cluster.proxy.keeps_unlisted = False
        hook = advised_hook(finding(scenario.stack.preview(ok=False).output, INGRESS, "local-traffic"))
        edit_daemon_set(cluster, INGRESS, {"name": "controller"} | hook)
        wait_until(lambda: len(cluster.balancers[0].healthy_nodes()) == 3, "the balancer")
        consent = offered(scenario.stack.preview(ok=False).output)
        scenario.stack.edit(rollout=consent)
        consenting = {f"{item['namespace']}/{item['workload']}" for item in consent["overrides"]}
        served = {name for name in cluster.proxy.services() if cluster.proxy.targets(name)}
        spared = {name for name in served if not workloads_behind(cluster, name) & consenting}
        spared -= member_services(cluster)
        with cluster.witness() as seen:
            scenario.stack.start_up().wait(600, ok=True)

    print(f"{len(spared)} Services spared, {sorted(consenting)} consent; {seen.requests.total()} requests")
    assert len(consenting) == 5
    assert not seen.failed["balancer:" + INGRESS]
    # That one has a single port, for each node's own metrics.
    assert set(seen.failed) & spared <= {"kube-system/cilium-envoy"}
    assert store.fewest_copies == {"data": 3}
