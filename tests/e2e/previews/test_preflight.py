"""What the preview says. One preview meets every kind of trouble, and each test looks for one."""

from dataclasses import dataclass

import pytest

from lab import admission, workloads
from lab.findings import blockers, finding, offered
from lab.harness import ControlPlanes, Lab
from lab.loop import Json, wait_until
from lab.scenario import Scenario, lab_for_module
from lab.storage import disk, mounting
from lab.workloads import bare_pod, budget, deployment, job, service, stateful_set

pytestmark = pytest.mark.xdist_group("preflight")

RECREATE = {"strategy": {"type": "Recreate"}}


def troubles(scenario: Scenario) -> list[Json]:
    pool_label = {"nodeSelector": {"node.exoscale.net/nodepool-id": scenario.old_pool.id}}
    return [
        *(deployment("ask-first"), budget("ask-first", max_unavailable=0)),
        *(deployment("all"), budget("all", min_available="100%")),
        *(stateful_set("quorum", 2), budget("quorum", min_available=2)),
        deployment("twice", 2),
        *(budget("twice", max_unavailable=1, name=name) for name in ("first", "second")),
        deployment("by-pool", pod_spec=pool_label),
        deployment("by-label", pod_spec={"nodeSelector": {"tier": "old"}}),
        deployment("huge", memory="5Gi"),
        *disk("in-a", tied_to=("disks.example.test/zone", "a")),
        stateful_set("zonal", pod_spec=mounting("in-a")),
        *disk("local", tied_to=("kubernetes.io/hostname", scenario.old_nodes[0])),
        stateful_set("local", pod_spec=mounting("local")),
        bare_pod("orphan"),
        deployment("typo", annotations={"safenodepool/move": "teleport"}),
        *(deployment("gate", 1, RECREATE, namespace="policy"), service("gate", namespace="policy")),
        *(*disk("data"), deployment("with-disk", pod_spec=mounting("data"))),
        deployment("slow", pod_spec={"terminationGracePeriodSeconds": 3600}),
        *(deployment("crashing", 2), budget("crashing", max_unavailable=1)),
        job("report", 3600),
    ]


@dataclass
class Refused:
    preview: str
    up: str


@pytest.fixture(scope="module")
def refused(planes: ControlPlanes, tmp_path_factory: pytest.TempPathFactory) -> Refused:
    with lab_for_module(planes, tmp_path_factory) as lab:
        labels = {"tier": "old", "disks.example.test/zone": "a"}
        scenario = Scenario(lab, labels=labels, exoscale={"instanceType": "standard.large"})
        cluster, stack = scenario.cluster, scenario.stack
        cluster.deploy(*troubles(scenario))
        for pod in cluster.placement("crashing"):
            cluster.pods.set_ready(pod, False)
        wait_until(
            lambda: cluster.kube.get("PodDisruptionBudget", "crashing")["status"]["currentHealthy"] == 0,
            "the budget to notice",
        )
        # No pod is made in its namespace from here on, so it is never called.
        backend = {"service": {"namespace": "policy", "name": "gate"}}
        selector = admission.in_namespace("policy")
        scope = {"namespaceSelector": selector, "matchConditions": [{"name": "all", "expression": "true"}]}
        cluster.kube.create(admission.configuration("gate", "pods", backend, **scope))
        scenario.sks.account.instance_quota = 3
        stack.edit(
            labels={"tier": "new", "disks.example.test/zone": "b"},
            exoscale={"instanceType": "standard.medium"},
            rollout={"strategy": "blueGreen"},
        )
        with lab.no_writes():
            return Refused(stack.preview(ok=False).output, stack.up(ok=False).output)


BLOCKERS = {
    "a budget of maxUnavailable 0": (
        "default/ask-first",
        "budget-forbids",
        "maxUnavailable: 0",
    ),
    "a budget of minAvailable 100%": ("default/all", "budget-forbids", "minAvailable: 100%"),
    "a StatefulSet that can spare none": ("default/quorum", "budget-never-allows", "Add a replica"),
    "two budgets": ("default/twice", "two-budgets", "default/first and default/second"),
    "a selector on the pool's id": ("default/by-pool", "no-fit", "nodepool-id", "safenodepool/pool=workers"),
    "a label that the new nodes lack": ("default/by-label", "no-fit", "tier"),
    "a pod larger than a new node": ("default/huge", "no-fit", "5Gi"),
    "a volume in a zone that the pool leaves": ("default/zonal", "no-fit", "in-a"),
    "a local volume": ("default/local", "local-volume", "would die with it"),
    "a pod with no controller": ("default/orphan", "no-controller", "nothing would start it"),
    "the gap of a lone pod with a disk": ("default/with-disk", "gap", "must stop before"),
    "a misspelt annotation": ("default/typo", "bad-annotation", "teleport"),
    "a webhook's last backend": ("policy/gate", "webhook-deadlock", "gate.example.test"),
}
WARNINGS = {
    "a grace period above the timeout": ("default/slow", "long-grace", "1h"),
    "a budget that holds pods which have just turned unready": (
        "default/crashing",
        "waits-for-pod",
        "AlwaysAllow",
    ),
}


@pytest.mark.parametrize("case", BLOCKERS)
def test_the_preview_is_refused_for(refused: Refused, case: str) -> None:
    subject, code, *words = BLOCKERS[case]
    text = finding(blockers(refused.preview), subject, code)
    assert all(word in text for word in words), text


@pytest.mark.parametrize("case", WARNINGS)
def test_the_preview_warns_of(refused: Refused, case: str) -> None:
    subject, code, *words = WARNINGS[case]
    text = finding(refused.preview, subject, code)
    assert all(word in text for word in words), text


def test_no_advice_passes_the_budget_of_a_stateful_set(refused: Refused) -> None:
    offers = {entry["workload"].rpartition("/")[2]: entry for entry in offered(refused.preview)["overrides"]}
    assert offers["ask-first"]["move"] == "surge"
    assert "quorum" not in offers


def test_the_clouds_limits_come_in_the_same_report(refused: Refused) -> None:
    assert "[limit-quota]" in blockers(refused.preview)


def test_up_without_a_preview_is_refused_for_the_same_before_any_write(refused: Refused) -> None:
    for subject, code, *_ in BLOCKERS.values():
        finding(blockers(refused.up), subject, code)


@pytest.mark.slow
def test_a_clean_preview_says_what_will_move_once_its_gap_is_allowed(lab: Lab) -> None:
    scenario = Scenario(lab)
    stack = scenario.stack
    scenario.cluster.deploy(*workloads.small(), stateful_set("db"))
    stack.edit(triggers={"image": "2"})

    with lab.no_writes():
        assert finding(blockers(stack.preview(ok=False).output), "default/db", "gap")
        stack.edit(rollout={"overrides": [{"namespace": "default", "workload": "db", "allowGap": True}]})
        assert "4 pods of 3 workloads will move: 3 by surge, 1 by eviction." in stack.preview().output
