"""Creates a pool, replaces it under load, rolls it behind a balancer and destroys it."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from acceptance.load import Address, Ask, under_load
from acceptance.report import CREATE, DESTROY, REPLACE, ROLL, Verdict, judge, report
from acceptance.site import RUN_SECONDS
from acceptance.sks import assumptions
from acceptance.sks.site import INSTANCE_TYPE, SksSettings, SksSite
from lab.kube import is_ready
from lab.pulumi import POOL_TYPE, Stack


def run_contract(settings: SksSettings, directory: Path, ask: Ask) -> bool:
    """Prints a line for each step and each assumption. True if all of them hold."""
    try:
        site = SksSite(settings, directory)
    except Exception as error:
        print(f"Cannot reach cluster {settings.cluster_id} in {settings.zone}: {error}\nNothing was made.")
        return False
    stack = _stack(site)
    verdicts = chain(assumptions.try_assumptions(site), _steps(site, stack, ask))
    # These need neither the product nor its state, since either may be what failed.
    clean_ups = (stack.project.stop, site.delete_app, site.delete_pools, partial(_delete_record, site))
    return report(site.name, (*assumptions.ALL, CREATE, REPLACE, ROLL, DESTROY), verdicts, clean_ups)


def _stack(site: SksSite) -> Stack:
    settings = site.settings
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
    return site.stack({site.name: {"type": POOL_TYPE, "properties": pool}})


def _steps(site: SksSite, stack: Stack, ask: Ask) -> Iterator[Verdict]:
    stack.start_up().wait(RUN_SECONDS, ok=True)
    nodes = stack.outputs(site.name)["nodes"]
    yield CREATE, len(nodes) == 2, f"its nodes are {', '.join(nodes)}"
    site.deploy_app()
    site.add_service("web", "NodePort", {})
    node_port = int(site.get("service/web")["spec"]["ports"][0]["nodePort"])

    def open_nodes() -> list[Address]:
        usable = [node for node in site.nodes() if is_ready(node) and not node["spec"].get("unschedulable")]
        addresses = (address for node in usable for address in node["status"]["addresses"])
        return [(address["address"], node_port) for address in addresses if address["type"] == "ExternalIP"]

    with under_load(ask, open_nodes) as tally:
        site.replace_nodes(stack, "blueGreen")
    yield judge(REPLACE, tally)

    prefix, instance_pool = (
        "service.beta.kubernetes.io/exoscale-loadbalancer-",
        stack.outputs(site.name)["instancePoolId"],
    )
    balancer = site.add_balancer(
        {prefix + "name": site.name, prefix + "service-instancepool-id": instance_pool}
    )
    with under_load(ask, lambda: [balancer]) as tally:
        site.replace_nodes(stack, "rolling")
    yield judge(ROLL, tally)
    yield judge(assumptions.BALANCER_NOTICES, tally)

    site.delete_app()
    stack.start("destroy", "--yes", "--skip-preview").wait(RUN_SECONDS, ok=True)
    yield DESTROY, not site.pools(), f"{len(site.pools())} pools are left"


def _delete_record(site: SksSite) -> None:
    """The ConfigMap and the Lease share a name, and only the former says which pool it is for."""
    for item in site.get("configmaps", "--namespace=kube-system")["items"]:
        if site.name in item.get("data", {}).get("record.json", ""):
            name = item["metadata"]["name"]
            site.kubectl("delete", "lease,configmap", name, "--namespace=kube-system", "--ignore-not-found")
