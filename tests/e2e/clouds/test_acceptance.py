"""`make acceptance`, against the stand-ins."""

import itertools
import os
import re
import subprocess
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from acceptance import by_nodes
from acceptance.load import ask_over_http
from acceptance.sks import assumptions
from acceptance.sks.contract import run_contract
from acceptance.sks.site import SksSettings
from lab import witness
from lab.backends import contract
from lab.faults import Match
from lab.harness import QUICK_ROLLOUT
from lab.http_server import serving
from lab.kube import path_of
from lab.loop import on_loop
from lab.paths import ROOT
from lab.reconciler import reconciling

IMAGE = "example.test/web:1"
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def accept(lab, sks):
    """Runs it beside a stand-in for the cloud's controller. Requests go through the lab's witness."""
    cluster, cloud, turns = sks.kubernetes, lab.cloud, itertools.count()

    def keep_balancer():
        wanted = [s["metadata"] for s in cluster.kube.list("Service") if s["spec"]["type"] == "LoadBalancer"]
        if wanted and not cloud.balancers:
            cloud.bind_balancer(sks.pools[-1], f"{wanted[0]['namespace']}/{wanted[0]['name']}")
        elif cloud.balancers and not wanted:
            cloud.wait(cloud.delete_balancer(cloud.balancers[0]))

    @on_loop
    def ask(address):
        for balancer in cloud.balancers:
            if balancer.address == address[0]:
                return not witness.ask_through(cluster, balancer, next(turns))
        (machine,) = (m for m in cluster.nodes.machines.values() if m.address == address[0])
        services = [name for name in cluster.proxy.services() if name.endswith("/web")]
        return (
            machine.alive
            and bool(services)
            and not witness.ask(cluster, services[0], next(turns), machine.name)
        )

    group = cloud.add_security_group("nodes")
    rollout = QUICK_ROLLOUT | {"soak": "3s"}
    settings = SksSettings(
        zone=sks.zone,
        cluster_id=sks.id,
        security_groups=[group.id],
        image=IMAGE,
        environment=cloud.environment(),
        rollout=rollout,
    )
    with reconciling(keep_balancer):
        return run_contract(settings, lab.directory, ask)


def assert_only_left(sks, users_pool):
    assert sks.pools == [users_pool]
    kinds = ("Namespace", "ConfigMap", "Lease")
    names = [item["metadata"]["name"] for kind in kinds for item in sks.kubernetes.kube.list(kind)]
    assert not [name for name in names if name.startswith("snp") or "safenodepool" in name]


def test_it_reports_on_each_assumption_and_costs_what_it_says(lab, sks, capsys):
    users_pool = lab.cloud.add_pool(sks, "users", 1)

    with sks.kubernetes.witness() as seen:
        passed = accept(lab, sks)

    said = capsys.readouterr().out
    assert passed, said
    table = (ROOT / "docs/exoscale.md").read_text().partition("| assumption |")[2].partition("\n\n")[0]
    assert re.findall(r"^\| (.*?) \|", table, re.MULTILINE) == list(assumptions.ALL)
    assert all(f"ok        {text}" in said for text in assumptions.ALL)
    assert len(sks.kubernetes.nodes.machines) - 1 == 8 and seen.most_machines - 1 == 4
    assert not lab.cloud.balancers
    assert_only_left(sks, users_pool)


def test_it_names_a_broken_assumption_and_cleans_up_after_a_failure(lab, sks, capsys):
    users_pool = lab.cloud.add_pool(sks, "users", 1)
    lab.cloud.stamped_labels = {"safenodepool/probe": "true"}  # as if an update merged labels
    lab.cloud.account.forbidden = {"scale-sks-nodepool"}

    passed = accept(lab, sks)

    said = capsys.readouterr().out
    assert not passed
    assert f"FAILED    {assumptions.UPDATE_REPLACES}: a label stayed" in said
    assert "not tried Roll it behind a balancer" in said
    assert not lab.cloud.balancers
    assert_only_left(sks, users_pool)


def accept_by_nodes(lab, cluster, backend, name):
    turns = itertools.count()

    def give_addresses():
        for service in cluster.kube.list("Service"):
            if service["spec"]["type"] == "LoadBalancer" and not service["status"]["loadBalancer"]:
                path = path_of("Service", "balanced", service["metadata"]["namespace"]) + "/status"
                cluster.kube.call(
                    "PATCH", path, {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}
                )

    @on_loop
    def ask(_):
        services = [name for name in cluster.proxy.services() if name.endswith("/balanced")]
        sender = next(name for name, machine in cluster.nodes.machines.items() if machine.alive)
        return bool(services) and not witness.ask(cluster, services[0], next(turns), sender)

    config = backend.config()
    if name == "eks":
        block = {"instanceTypes": [config.pop("instanceType")]} | config
    else:
        block = backend.location() | {"instanceType": config["instanceType"]}
    settings = by_nodes.BlockSettings(
        cloud=name,
        block=block,
        kubeconfig=cluster.plane.kubeconfig_path,
        image=IMAGE,
        environment=backend.environment(),
        rollout=QUICK_ROLLOUT,
        grace_seconds=6,
    )
    with reconciling(give_addresses):
        return by_nodes.run_contract(settings, lab.directory, ask)


@pytest.mark.parametrize("name", ["aks", "eks", "gke", "scaleway"])
def test_it_serves_each_other_managed_cloud(lab, name, capsys):
    cluster = lab.add_kubernetes()
    with closing(contract.start(name, lab, cluster)) as backend:
        with cluster.witness() as seen:
            passed = accept_by_nodes(lab, cluster, backend, name)

        said = capsys.readouterr().out
        assert passed, said
        assert all(f"ok        {text}" in said for text in by_nodes.ASSUMPTIONS)
        assert len(cluster.nodes.machines) <= 9 and seen.most_machines <= 5
        assert not backend.pools() and not backend.problems()


def test_it_names_what_a_managed_cloud_does_otherwise_and_cleans_up(scaleway, capsys):
    cloud = scaleway.cloud
    start = cloud.start_machine
    cloud.start_machine = lambda *given: start(*given[:-1], [])  # as if no taint reached a node
    cloud.faults.fail(Match("PATCH", body='"size"'), 400)

    passed = accept_by_nodes(scaleway.lab, scaleway.cluster, cloud, "scaleway")

    said = capsys.readouterr().out
    assert not passed
    assert f"FAILED    {by_nodes.LABELS_REACH_NODES}: 0 of 2" in said and "not tried Destroy it" in said
    assert not cloud.pools()


def test_without_the_opt_in_it_says_the_cost_and_sends_nothing(lab, sks):
    env = lab.cloud.environment() | {"CLOUD": "exoscale", "ZONE": sks.zone, "CLUSTER": sks.id}
    env |= {"PYTHONPATH": str(ROOT / "tests"), "PATH": os.defpath}

    done = subprocess.run([sys.executable, "-m", "acceptance"], env=env, capture_output=True, text=True)

    assert done.returncode == 2 and "ACCEPT_COST=yes" in done.stderr
    assert "8 standard.small machines in all, at most 4 at a time" in done.stdout
    assert not lab.cloud.faults.calls


def test_a_request_counts_only_if_it_is_answered_with_200():
    statuses = [200, 502]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.end_headers()

    with serving(HTTPServer(("127.0.0.1", 0), Handler)) as server:
        answers = [ask_over_http(server.server_address) for _ in range(2)]
    assert [*answers, ask_over_http(server.server_address)] == [True, False, False]
