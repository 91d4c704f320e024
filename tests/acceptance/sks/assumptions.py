"""Tries what docs/exoscale.md assumes of the cloud, with the vendor's client and a pool of its own."""

from collections.abc import Iterator

from acceptance.report import Verdict
from acceptance.site import seconds_until
from acceptance.sks.site import INSTANCE_TYPE, SksSite
from lab.loop import Json

LABELS_REACH_NODES = "A pool's labels, such as `safenodepool/pool`, reach its new nodes"
UPDATE_KEEPS_NODES = "Updating a pool replaces no node"
UPDATE_REPLACES = "An update's labels, taints and lists replace the former ones"
WRITES_SHOW = "A create whose reply was lost shows within 20 s, and an eviction within 10 s"
EVICTION_IS_EXACT = "Evicting removes exactly the named machines, and lowers the size by as many"
BALANCER_NOTICES = "A balancer notices a change within `interval \u00d7 (retries + 1) + timeout`"
ALL = (
    LABELS_REACH_NODES,
    UPDATE_KEEPS_NODES,
    UPDATE_REPLACES,
    WRITES_SHOW,
    EVICTION_IS_EXACT,
    BALANCER_NOTICES,
)


def try_assumptions(site: SksSite) -> Iterator[Verdict]:
    """All but the balancer's, which shows in a rollout."""
    taints = {site.taint["key"]: {"value": site.taint["value"], "effect": site.taint["effect"]}}
    creation = _create_pool(site, taints | {"extra": {"value": "true", "effect": "NoSchedule"}})
    create_shows = seconds_until(site.pools, "the new pool")
    site.finish(creation)
    (pool,) = site.pools()

    def nodes() -> list[Json]:
        return list(site.get("nodes", f"--selector=node.exoscale.net/nodepool-id={pool['id']}")["items"])

    seconds_until(lambda: len(nodes()) == 2, "two nodes")
    labelled = sum(node["metadata"]["labels"].get("safenodepool/probe") == "true" for node in nodes())
    yield LABELS_REACH_NODES, labelled == 2, f"{labelled} of 2 nodes have the label"

    machines = site.machines_of(pool)
    site.finish(
        site.cloud.update_sks_nodepool(
            **site.ids_of(pool), labels={"other": "true"}, taints=taints, security_groups=[]
        )
    )
    (updated,) = site.pools()
    kept = machines & site.machines_of(pool)
    yield UPDATE_KEEPS_NODES, kept == machines, f"{len(kept)} of 2 machines stayed"
    yield _judge_update(site, updated)

    victim = min(machines)
    eviction = site.cloud.evict_sks_nodepool_members(**site.ids_of(pool), instances=[victim])
    eviction_shows = seconds_until(
        lambda: (site.pools()[0]["state"], site.pools()[0]["size"]) != ("running", 2), "the eviction"
    )
    seen = f"after {create_shows:.0f} s and {eviction_shows:.0f} s"
    yield WRITES_SHOW, create_shows <= 20 and eviction_shows <= 10, seen
    site.finish(eviction)
    size, left = site.pools()[0]["size"], site.machines_of(pool)
    yield EVICTION_IS_EXACT, size == 1 and left == machines - {victim}, f"size {size}, with {len(left)} left"
    site.delete_pools()


def _create_pool(site: SksSite, taints: Json) -> Json:
    types = site.cloud.list_instance_types()["instance-types"]
    (type_id,) = (type_["id"] for type_ in types if (type_["family"], type_["size"]) == INSTANCE_TYPE)
    operation: Json = site.cloud.create_sks_nodepool(
        id=site.settings.cluster_id,
        name=site.name + "-probe",
        size=2,
        disk_size=20,
        instance_type={"id": type_id},
        security_groups=[{"id": id_} for id_ in site.settings.security_groups],
        labels={"safenodepool/probe": "true"},
        taints=taints,
    )
    return operation


def _judge_update(site: SksSite, pool: Json) -> Verdict:
    default = site.cloud.get_sks_cluster(id=site.settings.cluster_id).get("default-security-group-id")
    cleared = set(site.settings.security_groups) - {default}
    stayed = {
        "a label": "safenodepool/probe" in pool["labels"],
        "a taint": "extra" in pool["taints"],
        "a security group": any(group["id"] in cleared for group in pool.get("security-groups", [])),
    }
    if kept := [what for what, did_stay in stayed.items() if did_stay]:
        return UPDATE_REPLACES, False, f"{' and '.join(kept)} stayed"
    return UPDATE_REPLACES, True, "all went" if cleared else "a label and a taint went; no list was tried"
