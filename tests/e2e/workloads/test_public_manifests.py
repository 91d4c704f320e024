"""A rollout under the install manifests of a dozen well-known projects, which are not part of this one."""

import pytest

from lab import manifests
from lab.findings import offered
from lab.plans import checked, planned_shortfall, workloads_behind
from lab.scenario import Scenario

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(
        not manifests.FOLDER.is_dir(), reason="there is no folder shared/manifests beside the project"
    ),
]

FAILED_REQUESTS = {
    *("last-endpoint", "local-traffic", "stops-with-machine"),
    *("cannot-withdraw", "short-withdrawal", "short-grace", "resets-connections"),
}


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
    with cluster.witness() as seen:
        scenario.stack.start_up().wait(600, ok=True)

    failed = set(seen.failed) - without_pods
    print(f"{len(spared - without_pods)} Services have no consenting workload; failed: {sorted(failed)}")
    assert not failed & spared, refusal
    assert planned.keys() == seen.shortfall.keys()
