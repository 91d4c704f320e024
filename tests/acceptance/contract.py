"""Creates a pool, replaces it under load, rolls it behind a balancer and destroys it."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from acceptance import assumptions
from acceptance.assumptions import Verdict, seconds_until
from acceptance.load import Address, Ask, Tally, under_load
from acceptance.site import INSTANCE_TYPE, PATIENCE_SECONDS, Settings, Site
from lab import workloads
from lab.kube import is_ready
from lab.loop import Json
from lab.pulumi import POOL_TYPE, Project, Stack

CREATE = "Create a pool"
REPLACE = "Replace it under load"
ROLL = "Roll it behind a balancer"
DESTROY = "Destroy it"
_RUN_SECONDS = 3600


def run_contract(settings: Settings, directory: Path, ask: Ask) -> bool:
    """Prints a line for each step and each assumption. True if all of them hold."""
    try:
        site = Site(settings, directory)
    except Exception as error:
        print(f"Cannot reach cluster {settings.cluster_id} in {settings.zone}: {error}\nNothing was made.")
        return False
    print(f"The pools, balancer and workloads that this run makes are named {site.name}.", flush=True)
    stack = _stack(site, directory)
    verdicts: dict[str, bool] = {}
    try:
        for what, holds, seen in chain(assumptions.try_assumptions(site), _steps(site, stack, ask)):
            verdicts[what] = holds
            print(f"{'ok' if holds else 'FAILED':9} {what}: {seen}", flush=True)
    except (Exception, KeyboardInterrupt) as error:
        print(f"The run stopped: {error or 'interrupted'}", flush=True)
    finally:
        is_clean = _clean_up(site, stack)
    untried = [what for what in (*assumptions.ALL, CREATE, REPLACE, ROLL, DESTROY) if what not in verdicts]
    for what in untried:
        print(f"not tried {what}")
    return is_clean and not untried and all(verdicts.values())


def _stack(site: Site, directory: Path) -> Stack:
    settings = site.settings
    (directory / "project").mkdir()
    project = Project(directory / "project", directory / "home", settings.environment)
    block = {
        "zone": settings.zone,
        "clusterId": settings.cluster_id,
        "instanceType": ".".join(INSTANCE_TYPE),
        "diskSize": 20,
        "securityGroupIds": settings.security_groups,
    }
    pool = {
        "size": 2,
        "taints": [site.taint],
        "exoscale": block,
        "rollout": settings.rollout,
    }
    project.program = {"resources": {site.name: {"type": POOL_TYPE, "properties": pool}}}
    return project.stack("acceptance")


def _steps(site: Site, stack: Stack, ask: Ask) -> Iterator[Verdict]:
    stack.start_up().wait(_RUN_SECONDS, ok=True)
    nodes = stack.outputs(site.name)["nodes"]
    yield CREATE, len(nodes) == 2, f"its nodes are {', '.join(nodes)}"
    node_port = _deploy_app(site)

    def open_nodes() -> list[Address]:
        nodes = site.get("nodes", f"--selector=safenodepool/pool={site.name}")["items"]
        usable = [node for node in nodes if is_ready(node) and not node["spec"].get("unschedulable")]
        addresses = (address for node in usable for address in node["status"]["addresses"])
        return [(address["address"], node_port) for address in addresses if address["type"] == "ExternalIP"]

    with under_load(ask, open_nodes) as tally:
        _replace_nodes(site, stack, "blueGreen")
    yield _judge(REPLACE, tally)

    balancer = _add_balancer(site, stack.outputs(site.name)["instancePoolId"])
    with under_load(ask, lambda: [balancer]) as tally:
        _replace_nodes(site, stack, "rolling")
    yield _judge(ROLL, tally)
    yield _judge(assumptions.BALANCER_NOTICES, tally)

    _delete_app(site)
    stack.start("destroy", "--yes", "--skip-preview").wait(_RUN_SECONDS, ok=True)
    yield DESTROY, not site.pools(), f"{len(site.pools())} pools are left"


def _judge(what: str, tally: Tally) -> Verdict:
    return what, tally.failed == 0, f"{tally.failed} of {tally.sent} requests failed"


def _replace_nodes(site: Site, stack: Stack, strategy: str) -> None:
    """By a trigger, which takes an upgrade's path and leaves the user's control plane as it is."""
    before = set(stack.outputs(site.name)["nodes"])
    stack.edit(site.name, triggers={"turn": strategy}, rollout={"strategy": strategy})
    stack.start_up().wait(_RUN_SECONDS, ok=True)
    assert not before & set(stack.outputs(site.name)["nodes"]), "old nodes are left"


def _service(site: Site, name: str, type_: str, annotations: Json) -> Json:
    meta = {"name": name, "namespace": site.name, "annotations": annotations}
    spec = {"type": type_, "selector": {"app": "web"}, "ports": [{"port": 80}]}
    return {"kind": "Service", "metadata": meta, "spec": spec}


def _deploy_app(site: Site) -> int:
    """Two replicas with no preStop hook. Gives their node port."""
    site.create("v1", {"kind": "Namespace", "metadata": {"name": site.name}})
    container = {
        "image": site.settings.image,
        "readinessProbe": {"httpGet": {"port": 80}, "periodSeconds": 1},
    }
    placing = {"nodeSelector": {"safenodepool/pool": site.name}, "tolerations": [site.taint]}
    site.create(
        "apps/v1", workloads.deployment("web", 2, namespace=site.name, container=container, pod_spec=placing)
    )
    site.create("v1", _service(site, "web", "NodePort", {}))
    site.kubectl("rollout", "status", "deployment/web", f"--timeout={PATIENCE_SECONDS}s")
    return int(site.get("service/web")["spec"]["ports"][0]["nodePort"])


def _add_balancer(site: Site, instance_pool: str) -> Address:
    prefix = "service.beta.kubernetes.io/exoscale-loadbalancer-"
    notes = {prefix + "name": site.name, prefix + "service-instancepool-id": instance_pool}
    site.create("v1", _service(site, "balanced", "LoadBalancer", notes))

    def entries() -> list[Json]:
        return list(site.get("service/balanced")["status"]["loadBalancer"].get("ingress", []))

    seconds_until(entries, "the balancer's address")
    return entries()[0]["ip"], 80


def _delete_app(site: Site) -> None:
    """The cloud's controller then deletes the balancer."""
    site.kubectl("delete", "namespace", site.name, "--ignore-not-found", f"--timeout={PATIENCE_SECONDS}s")


def _delete_record(site: Site) -> None:
    """The ConfigMap and the Lease share a name, and only the former says which pool it is for."""
    for item in site.get("configmaps", "--namespace=kube-system")["items"]:
        if site.name in item.get("data", {}).get("record.json", ""):
            name = item["metadata"]["name"]
            site.kubectl("delete", "lease,configmap", name, "--namespace=kube-system", "--ignore-not-found")


def _clean_up(site: Site, stack: Stack) -> bool:
    """Needs neither the product nor its state, since either may be what failed."""
    for run in stack.project.runs:
        run.stop()

    is_clean = True
    for step in (partial(_delete_app, site), site.delete_pools, partial(_delete_record, site)):
        try:
            step()
        except Exception as error:
            is_clean = False
            print(f"Could not clean up: {error}\nRemove by hand all that is named {site.name}.")
    return is_clean
