"""The preview names what the run would have met. One preview meets it all; each test looks for one thing."""

import re
from dataclasses import dataclass

import pytest

from lab import admission
from lab.admission import policy, rule
from lab.cluster import Cluster
from lab.faults import Call
from lab.findings import blockers, finding, findings, plan_line, warnings
from lab.kube import path_of
from lab.loop import wait_until
from lab.scenario import Scenario, lab_for_module
from lab.storage import disk, mounting
from lab.workloads import bare_pod, budget, daemon_set, deployment, job, owned_by, service, stateful_set

pytestmark = pytest.mark.xdist_group("rehearsal")

HOSTNAME = "kubernetes.io/hostname"
SECRETS = [{"name": "present"}, {"name": "gone"}, {"name": "unneeded", "optional": True}]
RECREATE = {"strategy": {"type": "Recreate"}}


def on(**labels):
    return {"nodeSelector": labels}


def beside(app):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOSTNAME}
    return {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def cron_job(name, pod_spec):
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job(name, 1, pod_spec=pod_spec)["spec"]}}
    return {"kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def pod_of(cluster: Cluster, app):
    return next(iter(cluster.placement(app)))


def deploy_before_the_policies(scenario):
    cluster, node = scenario.cluster, scenario.old_nodes[0]
    cluster.kube.patch("Node", node, {"metadata": {"labels": {"by-hand": "yes"}}})
    for name in scenario.old_nodes:
        cluster.kube.patch("Node", name, {"metadata": {"labels": {"on-all": "yes"}}})
    cluster.deploy(
        deployment("lone", 1, RECREATE, namespace="hardened"),
        daemon_set("agent", namespace="hardened"),
        deployment("classy", pod_spec={"serviceAccountName": "leaver"}),
        {"kind": "ServiceAccount", "metadata": {"name": "leaver"}},
        *(deployment("shared", 2), job("migration", 0, labels={"app": "shared"})),
        *(deployment("limitless", 2), budget("limitless")),
        deployment("by-hand", pod_spec=on(**{"by-hand": "yes"})),
        deployment("on-all", pod_spec=on(**{"on-all": "yes"})),
        deployment("parked", 0, pod_spec=on(tier="old")),
        cron_job("nightly", on(tier="old")),
        daemon_set("tiered", pod_spec=on(tier="old")),
        deployment("by-name", pod_spec={"nodeName": node}),
        *(deployment("kept", 2), service("kept"), stateful_set("unmarked", 2), service("unmarked")),
        deployment("tolerant", pod_spec={"tolerations": [{"operator": "Exists"}]}),
        deployment("huddle", 2, pod_spec=beside("huddle")),
        deployment("many", 6),
        {"kind": "Secret", "metadata": {"name": "present"}},
        deployment("configured", container={"envFrom": [{"secretRef": ref} for ref in SECRETS]}),
        *(stateful_set("db"), service("db"), stateful_set("cache")),
        owned_by(scenario.operator_resource("flink"), bare_pod("task", pod_spec={"restartPolicy": "Never"})),
    )
    cluster.deploy(budget("shared", max_unavailable=1))


def add_odd_pods(scenario):
    cluster = scenario.cluster
    other_scheduler = mounting("in-a") | {"schedulerName": "packer"}
    gated = {"schedulingGates": [{"name": "example.test/queue"}]}
    cluster.deploy(
        *disk("in-a", tied_to=("disks.example.test/zone", "a")),
        stateful_set("packed", pod_spec=other_scheduler),
        deployment("gated", pod_spec=gated),
        wait=False,
    )
    wait_until(lambda: cluster.placement("packed"), "the pod of the other scheduler")
    binding = {"metadata": {"name": "packed-0"}, "target": {"kind": "Node", "name": scenario.old_nodes[0]}}
    cluster.kube.call("POST", path_of("Pod", "packed-0") + "/binding", binding)
    cluster.deploy(deployment("typha"), budget("typha", max_unavailable=1))
    cluster.pods.set_ready(pod_of(cluster, "typha"), False)
    wait_until(
        lambda: cluster.kube.get("PodDisruptionBudget", "typha")["status"]["currentHealthy"] == 0,
        "the budget",
    )


def tighten_the_policies(cluster):
    enforce = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.kube.patch("Namespace", "hardened", {"metadata": {"labels": enforce}})
    cluster.kube.delete("ServiceAccount", "leaver")
    cluster.deploy(
        *policy("no-placeholders", rule("pods", "CREATE"), "object.metadata.name.startsWith('safenodepool')"),
        *policy(
            "kubelets-only",
            rule("pods/status", "UPDATE"),
            "object.metadata.name.startsWith('unmarked') && request.userInfo.username != 'lab'",
        ),
        *policy("no-evictions", rule("pods/eviction", "CREATE"), "object.metadata.name.startsWith('kept')"),
    )
    name = pod_of(cluster, "kept")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    admission.wait_until_refused(cluster, "POST", path_of("Pod", name) + "/eviction", eviction)


@dataclass
class Preview:
    text: str
    brief: str
    dry_runs: list[Call]
    changed: set[str]


def versions(cluster):
    kinds = ("Pod", "PodDisruptionBudget")
    items = [item["metadata"] for kind in kinds for item in cluster.kube.list(kind)]
    return {f"{item['name']} {item['resourceVersion']}" for item in items}


@pytest.fixture(scope="module")
def preview(planes, tmp_path_factory):
    with lab_for_module(planes, tmp_path_factory) as lab:
        scenario = Scenario(lab, labels={"tier": "old", "disks.example.test/zone": "a"})
        cluster, stack = scenario.cluster, scenario.stack
        deploy_before_the_policies(scenario)
        add_odd_pods(scenario)
        tighten_the_policies(cluster)
        overrides = [
            {"workload": "sts/db", "allowGap": True},
            {"workload": "statefulset.apps/cache", "allowGap": True},
            {"namespace": "default", "workload": "limitles", "move": "evict"},
        ]
        stack.edit(labels={"tier": "new", "disks.example.test/zone": "b"}, rollout={"overrides": overrides})
        calls, before = cluster.faults.calls, versions(cluster)
        with lab.no_writes():
            stack.env["SAFENODEPOOL_PLAN"] = "table"
            text = stack.preview(ok=False).output
            dry_runs = [call for call in calls if "dryRun=All" in call.path]
            del stack.env["SAFENODEPOOL_PLAN"]
            return Preview(text, stack.preview(ok=False).output, dry_runs, versions(cluster) ^ before)


BLOCKERS = {
    "a pod that Pod Security would not admit again": (
        "hardened/lone",
        "replacement-refused",
        "restricted:latest",
    ),
    "a DaemonSet that cannot start on new nodes": (
        "hardened/agent",
        "replacement-refused",
        "violates PodSecurity",
    ),
    "a service account that has gone": ("default/classy", "replacement-refused", '"leaver" not found'),
    "a budget that selects a finished Job's pod": ("default/shared", "budget-never-allows", "Job migration"),
    "a budget with neither field": ("default/limitless", "budget-never-allows", "neither"),
    "a label that someone gave one node": ("default/by-hand", "no-fit", "by-hand=yes"),
    "a template that names an old node": ("default/by-name", "no-fit", "metadata.name"),
    "a volume out of reach under another scheduler": ("default/packed", "no-fit", "in-a"),
    "a policy against evictions": ("default/kept", "eviction-refused", "no-evictions says no"),
    "a policy against the placeholder": (
        "default/tolerant",
        "placeholder-refused",
        "no-placeholders says no",
    ),
    "pods that must share a node": ("default/huddle", "no-order", "one at a time"),
    "a Secret that has gone": ("default/configured", "config-missing", "without Secret gone."),
    "a Deployment at zero that selects a lost label": ("default/parked", "no-fit", "tier=old"),
    "a CronJob that selects a lost label": ("default/nightly", "no-fit", "CronJob", "tier=old"),
    "a DaemonSet that selects a lost label": ("default/tiered", "no-fit", "DaemonSet", "tier=old"),
    "a policy against withdrawals": ("default/unmarked", "withdrawal-refused", "kubelets-only says no"),
}

WARNINGS = {
    "a label that someone gave every node": ("default/on-all", "undeclared-label", "on-all"),
    "an operator's pod that may never end": ("default/flink", "may-not-end", "may never end"),
    "an unready pod whose budget wants none": ("default/typha", "waits-for-pod", "AlwaysAllow"),
    "an override that matches nothing": ("workload: limitles}", "unused-override", "workload: limitless}"),
}


@pytest.mark.parametrize("case", BLOCKERS)
def test_the_preview_is_refused_for(preview, case):
    subject, code, *words = BLOCKERS[case]
    text = finding(blockers(preview.text), subject, code)
    assert all(word in text for word in words), text


@pytest.mark.parametrize("case", WARNINGS)
def test_the_preview_warns_of(preview, case):
    subject, code, *words = WARNINGS[case]
    text = finding(warnings(preview.text), subject, code)
    assert all(word in text for word in words), text


def test_a_gated_pod_is_no_misfit(preview):
    assert not findings(preview.text, "default/gated")


def test_kinds_match_as_in_kubectl_and_an_accepted_gap_does_not_warn(preview):
    assert preview.text.count("it matches no workload") == 1
    assert "Accepted for" in plan_line(preview.text, "default/cache")
    assert "Accepted for" in plan_line(preview.text, "default/db")


def test_the_dry_runs_change_nothing(preview):
    assert len(preview.dry_runs) > 20
    assert not preview.changed


def test_one_pod_stands_for_its_workload(preview):
    named = [call.path for call in preview.dry_runs if "/pods/many-" in call.path]
    assert len({re.findall(r"/pods/([\w-]+)", path)[0] for path in named}) == 1


def test_a_stacks_preview_lists_every_workload_on_request(preview):
    row = r"default/many +Deployment +6 +surge +6 of 6"
    assert re.search(row, preview.text)
    assert not re.search(row, preview.brief)
