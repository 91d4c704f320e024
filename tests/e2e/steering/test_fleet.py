"""No cluster rolls while any has drifted, and stages take a version in order."""

import json
import re
from contextlib import ExitStack, closing

import pytest

from lab import workloads
from lab.eks.api import Aws
from lab.eks.groups import CLUSTER, SUBNETS
from lab.eks.identity import REGION
from lab.exoscale.model import SksCluster
from lab.harness import QUICK_ROLLOUT, Lab, assert_settled, pool_resource
from lab.pulumi import changes
from lab.scene import error_of
from lab.terraform import Module, said

STAGES = ("dev", "qa", "prod")


def approve(lab: Lab, sks: SksCluster, refusal: str) -> None:
    """Runs the command that the refusal prints."""
    (command,) = set(re.findall(r"`safenodepool (approve [^`]+)`", refusal))
    path = lab.directory / "kubeconfig"
    path.write_text(sks.kubernetes.kubeconfig())
    lab.command(*command.split(), "--kubeconfig", str(path)).wait(ok=True)


@pytest.mark.slow
def test_three_stages_upgrade_in_order_and_only_without_drift(lab: Lab) -> None:
    clusters = {name: lab.add_cluster(name, zone="ch-gva-2") for name in STAGES}
    project = lab.example("fleet-yaml")
    dev, qa, prod = (project.stack(name, clusterId=clusters[name].id, size=1) for name in STAGES)
    dev.edit(rollout=QUICK_ROLLOUT)
    for run in [stack.start_up() for stack in (dev, qa, prod)]:
        run.wait(ok=True)
    for sks in clusters.values():
        sks.kubernetes.deploy(workloads.deployment("web"), workloads.service("web"))
    flags = [f"--stage={{name: {name}, exoscale: {{zone: ch-gva-2, cluster: {name}}}}}" for name in STAGES]

    with ExitStack() as witnesses:
        reports = [witnesses.enter_context(sks.kubernetes.witness()) for sks in clusters.values()]
        for stack in (dev, qa, prod):
            stack.configure(version="v1.34")
        lab.cloud.wait(lab.cloud.update_pool(clusters["prod"].pools[0], {"name": "by-hand"}))
        with lab.no_writes():
            error_of(prod.up(ok=False), 'cluster qa, pool "workers": runs 1.33', "[fleet-order]")
            error_of(dev.up(ok=False), 'cluster prod, pool "workers": name: declared workers, found by-hand')
            table = lab.command("drift", *flags).wait()
        assert table.code == 2
        assert re.search(r"prod +drifted +workers +name +workers +by-hand", table.output)

        prod.configure(version="v1.33", size=2)
        prod.up("--refresh")
        assert (clusters["prod"].pools[0].name, clusters["prod"].pools[0].size) == ("workers", 2)
        lab.command("drift", *flags).wait(ok=True)

        for sks in clusters.values():
            lab.upgrade(sks)
        dev.up()
        error_of(qa.up(ok=False), "this stage waits 1h", "The wait ends at")
        qa.configure(qaWait="1s")
        qa.up()
        prod.configure(version="v1.34")
        approve(lab, clusters["prod"], error_of(prod.up(ok=False), "1 blocker", "[fleet-approval]"))
        prod.up()

    for stack, report in zip((dev, qa, prod), reports, strict=True):
        report.assert_no_failed_request()
        assert_settled(clusters[stack.name])
        assert "1.34" in stack.outputs()["kubeletVersion"]


@pytest.mark.slow
def test_declared_drift_can_be_accepted_and_an_emergency_is_recorded(lab: Lab, sks: SksCluster) -> None:
    rules = [
        {"apiGroups": [""], "resources": ["nodes", "configmaps"], "verbs": ["get", "list"]},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["list"]},
    ]
    reader = sks.kubernetes.restricted_kubeconfig("reader", rules)
    stages = [
        {"name": "dev", "exoscale": {"zone": sks.zone, "cluster": sks.id}, "approval": True},
        {"name": "seen", "kubeconfig": reader},
    ]
    properties = {"version": "v1.33", "stage": "dev", "stages": stages}
    gate = {"type": "safenodepool:index:FleetGate", "properties": properties}
    stack = lab.project({"resources": {"gate": gate, "workers": pool_resource(sks, size=1)}}).stack("dev")
    stack.up()
    assert "client-key-data" in reader
    assert "client-key-data" not in json.dumps(stack.state())

    lab.cloud.wait(lab.cloud.scale_pool(sks.pools[0], 2))
    sks.kubernetes.wait_for_nodes(sks.pools[0].nodes)
    stack.edit(size=2)
    assert not changes(stack.up("--refresh"))
    stack.edit("gate", triggers={"round": "1"})
    refusal = error_of(stack.up(ok=False), 'cluster seen, pool "workers": size: declared 1, found 2')
    approve(lab, sks, refusal.partition("[fleet-approval]")[2])
    error_of(stack.up(ok=False), "1 blocker", "[fleet-approval]")

    stack.env["SAFENODEPOOL_SKIP_GATES"] = "the night's outage"
    stack.up()
    log = sks.kubernetes.kube.get("ConfigMap", "safenodepool.gates", "kube-system")["data"]
    (skip,) = (text for key, text in log.items() if key.startswith("skip."))
    assert skip.endswith("skipped fleet-approval: the night's outage")
    status = lab.command("status", "--json", "--kubeconfig", str(lab.directory / "kubeconfig")).wait(ok=True)
    assert [pool["name"] for pool in json.loads(status.output)["pools"]] == ["workers"]


def test_the_gate_and_the_data_source_work_in_terraform(lab: Lab, sks: SksCluster) -> None:
    stages = [
        {"name": "dev", "kubeconfig": sks.kubernetes.kubeconfig(), "approval": True},
        {"name": "prod", "exoscale": {"zone": sks.zone, "cluster": "not-yet"}},
    ]
    module = Module(lab)
    module.change(
        {
            "resource": {"safenodepool_gate": {"it": {"version": "1.33", "stage": "dev", "stages": stages}}},
            "data": {"safenodepool_drift": {"it": {"stages": stages}}},
        }
    )
    with lab.no_writes():
        module.apply()
        module.edit("safenodepool_gate.it", version="1.34")
        refusal = said(module.plan(ok=False))
    clusters = module.attributes("safenodepool_drift.it")["clusters"]
    assert [cluster["state"] for cluster in clusters] == ["empty", "absent"]

    approve(lab, sks, refusal)
    module.apply()
    assert module.attributes("safenodepool_gate.it")["version"] == "1.34"
    module.assert_no_change()


@pytest.mark.slow
def test_the_function_and_the_command_report_on_eks(lab: Lab) -> None:
    with closing(Aws(lab.add_kubernetes())) as aws:
        network = {"nodeRoleArn": aws.groups.node_role, "subnetIds": list(SUBNETS)}
        stack = lab.example("eks-yaml").stack("dev", clusterName=CLUSTER, size=1, **network)
        stack.env = aws.environment()
        stack.up()
        stage = {"name": "dev", "eks": {"region": REGION, "cluster": CLUSTER}}
        call = {"function": "safenodepool:index:getDrift", "arguments": {"stages": [stage]}}
        stack.project.program = stack.project.program | {
            "variables": {"report": {"fn::invoke": call}},
            "outputs": {"clusters": "${report.clusters}"},
        }
        stack.up()
        (cluster,) = stack.resources("pulumi:pulumi:Stack")[0]["outputs"]["clusters"]
        assert (cluster["state"], cluster["drift"]) == ("clean", [])

        flags = [f"--stage={json.dumps(stage)}", "--stage={name: qa, kubeconfig: no-such-file}", "--json"]
        run = lab.command("drift", *flags, env=aws.environment()).wait()
    (report,) = (json.loads(line) for line in run.output.splitlines() if line.startswith("{"))
    assert (run.code, report["complete"], report["drifted"]) == (1, False, False)
    assert [cluster["state"] for cluster in report["clusters"]] == ["clean", "unreadable"]


def test_drift_on_a_mistyped_cluster_fails_and_is_not_complete(lab, sks):
    stage = {"name": "dev", "exoscale": {"zone": sks.zone, "cluster": "dve"}}

    run = lab.command("drift", f"--stage={json.dumps(stage)}", "--json").wait()

    (report,) = (json.loads(line) for line in run.output.splitlines() if line.startswith("{"))
    assert (run.code, report["complete"]) == (1, False)


@pytest.mark.slow
def test_renaming_a_gate_does_not_skip_its_approval(lab, sks):
    stages = [
        {"name": "dev", "exoscale": {"zone": sks.zone, "cluster": sks.id}, "approval": True},
        {"name": "prod", "exoscale": {"zone": sks.zone, "cluster": "not-yet"}},
    ]

    def program(name, version):
        properties = {"version": version, "stage": "dev", "stages": stages}
        gate = {"type": "safenodepool:index:FleetGate", "properties": properties}
        return {"resources": {name: gate, "workers": pool_resource(sks, size=1)}}

    stack = lab.project(program("gate", "v1.33")).stack("dev")
    stack.up()
    stack.project.program = program("renamed", "v1.34")

    refusal = stack.up(ok=False).output

    assert "[fleet-approval]" in refusal and "[fleet-absent]" in refusal
