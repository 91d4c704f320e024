"""What is particular to pools in a management cluster. The contract suite has the rest."""

import json
from collections.abc import Iterator
from contextlib import closing

import pytest

from lab import admission, workloads
from lab.backends import cluster_api, hypershift
from lab.faults import Match
from lab.findings import finding
from lab.harness import QUICK_ROLLOUT, Lab
from lab.kube import path_of
from lab.loop import Json
from lab.management.controller import CLUSTER, Controller
from lab.pulumi import Stack, changes

pytestmark = pytest.mark.slow

ADAPTERS = {
    "cluster_api": cluster_api.Adapter,
    "cluster_api_v1beta1": cluster_api.V1beta1Adapter,
    "hypershift": hypershift.Adapter,
}
Adapter = cluster_api.Adapter | hypershift.Adapter
LABEL = "node.cluster.x-k8s.io/team"
TAINT = {"key": "dedicated", "value": "shop", "effect": "PreferNoSchedule"}


def on(*names: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("backend", names, indirect=True)


@pytest.fixture
def backend(request: pytest.FixtureRequest, lab: Lab) -> Iterator[Controller]:
    with closing(ADAPTERS[request.param](lab, lab.add_kubernetes())) as adapter:
        yield adapter
    assert not adapter.problems()


@pytest.fixture
def stack(lab: Lab, backend: Adapter) -> Stack:
    dev = lab.example(backend.example).stack("dev", **backend.config(), size=1)
    dev.env = backend.environment()
    dev.edit(rollout=QUICK_ROLLOUT)
    return dev


def in_block(backend: Adapter, **fields: object) -> Json:
    return {"hypershift" if backend.kind == "NodePool" else "clusterApi": fields}


def drain_timeout(backend: Adapter, minutes: int) -> Json:
    if backend.kind == "NodePool":
        return in_block(backend, nodeDrainTimeout=f"{minutes}m")
    return in_block(backend, deletion={"nodeDrainTimeoutSeconds": minutes * 60})


@on(*ADAPTERS)
def test_ten_refreshes_and_applies_write_nothing(backend: Adapter, stack: Stack) -> None:
    stack.edit(labels={LABEL: "shop"}, taints=[TAINT], **drain_timeout(backend, 10))
    if backend.kind == "NodePool":
        groups = [{"id": "sg-b"}, {"id": "sg-a"}]
        aws = {"resourceTags": {"example.com/team": "shop"}, "securityGroups": groups}
        stack.edit(hypershift={"platform": {"aws": aws}})
    else:
        stack.edit(clusterApi={"machineLabels": {"health-check": "workers"}})
    stack.up()
    (node,) = backend.cluster.live_nodes()
    assert node["metadata"]["labels"][LABEL] == "shop"
    assert TAINT in node["spec"]["taints"]
    assert "safenodepool/lineage" not in json.dumps(backend.objects()[0]["spec"])
    mark = len(backend.cluster.faults.calls)

    for _ in range(10):
        assert not changes(stack.up("--refresh"))

    assert not backend.cluster.faults.writes(mark)


@on(*ADAPTERS)
def test_timeouts_and_autoscaling_change_in_place(backend: Adapter, stack: Stack) -> None:
    stack.edit(maxSize=3, **drain_timeout(backend, 10))
    stack.up()
    pools, (created,) = backend.pools(), backend.objects()
    if backend.kind == "NodePool":
        assert created["spec"]["autoScaling"] == {"min": 1, "max": 3}
    else:
        key = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
        assert created["metadata"]["annotations"][key] == "3"

    stack.edit(maxSize=None, **in_block(backend, deletion=None, nodeDrainTimeout=None))
    stack.up()

    assert backend.pools() == pools
    (changed,) = backend.objects()
    del changed["metadata"]["managedFields"]
    assert changed["spec"]["replicas"] == 1
    assert not any(word in json.dumps(changed) for word in ("nodeDrain", "autoScaling", "autoscaler"))


@on("cluster_api_v1beta1")
def test_new_machines_follow_the_control_plane(backend: cluster_api.Adapter, stack: Stack) -> None:
    stack.up()
    backend.cluster.deploy(*workloads.small())
    stack.configure(version="v1.34")
    assert "above the control plane's 1.33.4" in finding(
        stack.up(ok=False).output, "version", "version-ahead"
    )
    backend.upgrade_control_plane("v1.34.3+lab1")

    with backend.cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    (pool,) = backend.objects()
    assert pool["spec"]["template"]["spec"]["version"] == "v1.34.3+lab1"
    assert stack.outputs()["kubeletVersion"] == "1.34.3"


@on("cluster_api")
def test_what_cluster_api_cannot_do_is_refused(backend: Adapter, stack: Stack) -> None:
    stack.up()
    before = backend.writes()

    stack.edit(labels={"team": "shop"})
    assert "would not pass this label on" in stack.up(ok=False).output
    stack.edit(labels=None, rollout={"strategy": "rolling"})
    stack.configure(machineTemplate="mistyped")
    assert "[cannot-roll]" in stack.up(ok=False).output
    stack.edit(rollout={"strategy": "auto"})
    assert finding(stack.up(ok=False).output, "DevMachineTemplate mistyped", "template-missing")

    assert backend.writes() == before


@on("hypershift")
def test_no_pod_moves_before_its_node_has_the_pools_labels(backend: Adapter, stack: Stack) -> None:
    cluster = backend.cluster
    stack.up()
    cluster.deploy(*workloads.small())
    backend.label_delay = 8
    stack.edit(labels={"team": "shop"})
    seen: list[Json] = []

    def look() -> None:
        seen.extend(node["metadata"]["labels"] for node in cluster.live_nodes())

    cluster.faults.on(Match("PATCH", "/pods/", body="safenodepool/detached"), look, applied=False)

    stack.up()

    assert [labels.get("team") for labels in seen] == [None, "shop"]


@on("cluster_api")
def test_a_preview_passes_before_the_cluster_exists(backend: Adapter, stack: Stack) -> None:
    stack.configure(clusterName="unborn")

    assert "does not have it" in stack.preview().output
    stack.up(ok=False)

    assert not backend.writes()


@on("hypershift")
def test_a_kubevirt_pool_is_not_drifted_by_its_defaults(backend: Adapter, stack: Stack) -> None:
    platform = {"type": "KubeVirt", "aws": None, "kubevirt": {"compute": {"memory": "16384Mi"}}}
    stack.edit(hypershift={"platform": platform})
    stack.up()

    assert not changes(stack.up("--refresh"))
    compute = backend.objects()[0]["spec"]["platform"]["kubevirt"]["compute"]
    assert (compute["cores"], compute["memory"]) == (2, "16Gi")


@on("hypershift")
def test_a_name_of_another_cluster_and_a_lost_reply_make_one_pool(backend: Adapter, stack: Stack) -> None:
    spec = backend.native_spec(1) | {"clusterName": "other"}
    backend.create(backend.api_version, backend.kind, "workers", spec=spec)
    foreign = backend.cluster.kube.call("GET", backend.path("workers"))
    lost = backend.cluster.faults.lose_reply(Match("POST", r"nodepools\?field", body='"workers-'))

    stack.up()

    assert lost.hits == 1
    (pool,) = backend.pools()
    assert pool.id.startswith("workers-")
    assert not changes(stack.up("--refresh"))
    assert backend.cluster.kube.call("GET", backend.path("workers")) == foreign


@on("cluster_api")
def test_the_blocks_kubeconfig_is_secret_and_wins(backend: Adapter, stack: Stack) -> None:
    stack.env = {}
    stack.edit(clusterApi={"kubeconfig": backend.kubeconfig.read_text()})

    stack.up()

    assert len(backend.pools()) == 1
    assert "client-key-data" not in json.dumps(stack.state())
    assert not changes(stack.up("--refresh"))


@on("cluster_api")
def test_another_management_cluster_is_never_read_as_deleted(
    lab: Lab, backend: Adapter, stack: Stack
) -> None:
    stack.up()
    pools = backend.pools()

    with closing(cluster_api.Adapter(lab, lab.add_kubernetes())) as other:
        stack.env = other.environment()
        assert "is not the management cluster" in stack.refresh(ok=False).output
        assert "is not the management cluster" in stack.destroy(ok=False).output

    assert stack.resources()
    assert backend.pools() == pools


@on("cluster_api")
def test_a_version_below_the_control_planes_minor_still_gets_machines(
    backend: cluster_api.Adapter, stack: Stack
) -> None:
    backend.upgrade_control_plane("v1.34.3")
    stack.configure(version="v1.33.4")

    stack.up()

    assert stack.outputs()["kubeletVersion"] == "1.34.3"


@on("hypershift")
def test_a_pool_with_no_instance_profile_is_warned_of(backend: Adapter, stack: Stack) -> None:
    assert "no-instance-profile" not in stack.preview().output
    stack.configure(instanceProfile="")
    assert finding(stack.preview().output, "pool workers", "no-instance-profile")


@on("cluster_api")
def test_what_the_management_cluster_would_not_do_is_refused(backend, stack):
    cluster, kube = backend.cluster, backend.cluster.kube
    cluster_path = path_of("Cluster", backend.config()["clusterName"], backend.namespace, backend.api_version)
    kube.call("PATCH", cluster_path, {"spec": {"paused": True}})
    assert "[cluster-paused]" in stack.up(ok=False).output
    kube.call("PATCH", cluster_path, {"spec": {"paused": False}})

    reading = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    stack.edit(clusterApi={"kubeconfig": cluster.restricted_kubeconfig("reader", reading)})
    assert "[management-permissions]" in stack.up(ok=False).output
    stack.edit(clusterApi={"kubeconfig": None})

    creation = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"]}
    cluster.deploy(*admission.policy("frozen", creation | {"resources": ["machinedeployments"]}, "true"))
    sample = {"apiVersion": backend.api_version, "kind": backend.kind, "metadata": {"name": "sample"}}
    admission.wait_until_refused(cluster, "POST", backend.path(), sample | {"spec": backend.native_spec(1)})
    assert "[management-refuses]" in stack.up(ok=False).output

    assert not backend.pools()


@on("cluster_api", "cluster_api_v1beta1")
def test_a_kind_is_found_outside_its_groups_preferred_version(backend: Adapter, stack: Stack) -> None:
    stack.edit(clusterApi={"bootstrap": {"configRef": {"kind": "TalosConfigTemplate"}}})

    stack.up()

    reference = backend.objects()[0]["spec"]["template"]["spec"]["bootstrap"]["configRef"]
    assert "apiGroup" in reference or reference["apiVersion"].endswith("/v1alpha3")


@on("cluster_api")
def test_it_waits_for_the_control_planes_upgrade(backend: cluster_api.Adapter, stack: Stack) -> None:
    backend.upgrade_control_plane("v1.34.3", finishes=False)
    stack.configure(version="v1.34")
    assert "version-ahead" not in stack.preview().output
    polls = backend.cluster.faults.on(Match("GET", "kubeadmcontrolplanes/", skip=5), lambda: None)

    run = stack.start_up()
    polls.wait()
    assert not backend.objects()
    backend.upgrade_control_plane("v1.34.3")

    run.wait(ok=True)
    assert stack.outputs()["kubeletVersion"] == "1.34.3"


@on("cluster_api")
def test_a_health_check_that_would_lose_the_pool_blocks(backend: Adapter, stack: Stack) -> None:
    stack.up()
    spec = {
        "clusterName": CLUSTER,
        "selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": "workers"}},
    }
    backend.create(backend.api_version, "MachineHealthCheck", "repairs", spec=spec)
    stack.configure(**backend.other_machines(0))

    assert "no repairs" in finding(stack.preview(ok=False).output, "repairs", "health-check-lost")

    path = path_of("MachineHealthCheck", "repairs", backend.namespace, backend.api_version)
    by_role = {"cluster.x-k8s.io/deployment-name": None, "role": "workers"}
    backend.cluster.kube.call("PATCH", path, {"spec": {"selector": {"matchLabels": by_role}}})
    stack.edit(clusterApi={"machineLabels": {"role": "workers"}})
    stack.preview()


@on("hypershift")
def test_a_release_above_the_clusters_is_refused(backend: Adapter, stack: Stack) -> None:
    stack.edit(hypershift={"release": {"image": "example.test/ocp-release:5.0.1-multi"}})

    assert "above the cluster's 4." in finding(stack.up(ok=False).output, "pool workers", "release-ahead")
    assert not backend.objects()
