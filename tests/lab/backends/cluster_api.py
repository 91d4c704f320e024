"""Cluster API's MachineDeployment controller and webhook, simulated."""

import re

from lab.kube import path_of
from lab.loop import Json
from lab.management import definitions
from lab.management.controller import CLUSTER, Controller

INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"
BOOTSTRAP = "bootstrap.cluster.x-k8s.io"
CONTROL_PLANE = "controlplane.cluster.x-k8s.io"
TEMPLATES = ("workers-small", "workers-medium", "workers-large", "workers-huge")
_REACHES_NODES = re.compile(
    r"(node-role\.kubernetes\.io|(.*\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io))(/|$)"
)


class Adapter(Controller):
    example = "cluster-api-yaml"
    kind = "MachineDeployment"
    api_version = "cluster.x-k8s.io/v1beta2"
    namespace = machine_namespace = "fleet"
    control_plane_kind = "KubeadmControlPlane"
    control_plane_version = "v1.33.4"

    def set_up(self) -> None:
        self._version = version = self.api_version.split("/")[1]
        definitions.install(
            self.cluster.kube,
            dict.fromkeys(("Cluster", "MachineDeployment", "Machine", "MachineHealthCheck"), self.api_version)
            | {
                "DevMachineTemplate": f"{INFRASTRUCTURE}/{version}",
                "KubeadmConfigTemplate": f"{BOOTSTRAP}/{version}",
                "KubeadmControlPlane": f"{CONTROL_PLANE}/{version}",
                "TalosConfigTemplate": f"{BOOTSTRAP}/v1alpha3",
            },
        )
        for name in TEMPLATES:
            self.create(f"{INFRASTRUCTURE}/{version}", "DevMachineTemplate", name)
        self.create(f"{BOOTSTRAP}/{version}", "KubeadmConfigTemplate", "workers")
        self.create(f"{BOOTSTRAP}/v1alpha3", "TalosConfigTemplate", "workers")
        self.create(
            f"{CONTROL_PLANE}/{version}", "KubeadmControlPlane", CLUSTER, status={"version": "v1.33.4"}
        )
        plane = self.reference(CONTROL_PLANE, "KubeadmControlPlane", CLUSTER)
        self.create(self.api_version, "Cluster", CLUSTER, spec={"controlPlaneRef": plane})
        self.publish_kubeconfig(f"{CLUSTER}-kubeconfig", "value")

    def upgrade_control_plane(self, version: str, finishes: bool = True) -> None:
        self.control_plane_version = version if finishes else "upgrading"
        path = path_of(self.control_plane_kind, CLUSTER, self.namespace, f"{CONTROL_PLANE}/{self._version}")
        self.cluster.kube.call("PATCH", path, {"spec": {"version": version}})
        if finishes:
            self.cluster.kube.call("PATCH", path + "/status", {"status": {"version": version}})

    def makes_machines(self, pool: Json) -> bool:
        """The MachineSet's preflight: kubeadm joins only with the control plane's minor version."""
        version: str = pool["spec"]["template"]["spec"]["version"]
        return version.split(".")[:2] == self.control_plane_version.split(".")[:2]

    def stamps(self, pool: Json) -> Json:
        ours = {"cluster.x-k8s.io/cluster-name": CLUSTER}
        members = dict(ours)
        if not pool["spec"]["selector"]:
            members["cluster.x-k8s.io/deployment-name"] = pool["metadata"]["name"]
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        spec: Json = {"selector": {"matchLabels": members}, "template": {"metadata": {"labels": members}}}
        if self._version == "v1beta2":
            spec["rollout"] = {"strategy": strategy}
        else:
            spec |= {"strategy": strategy, "minReadySeconds": 0, "progressDeadlineSeconds": 600}
            machine: Json = {"infrastructureRef": {"namespace": self.namespace}}
            spec["template"]["spec"] = machine
            if drain := re.fullmatch(r"(\d+)s", pool["spec"]["template"]["spec"].get("nodeDrainTimeout", "")):
                machine["nodeDrainTimeout"] = "{}m{}s".format(*divmod(int(drain[1]), 60))  # as Go spells it
        revision = {"machinedeployment.clusters.x-k8s.io/revision": "1"}
        return {"metadata": {"labels": ours, "annotations": revision}, "spec": spec}

    def template(self, pool: Json) -> Json:
        spec = pool["spec"]["template"]["spec"]
        kept = {key: spec.get(key) for key in ("version", "bootstrap", "failureDomain")}
        return kept | {"infrastructure": spec["infrastructureRef"]["name"]}

    def describe_machine(self, pool: Json) -> tuple[Json, str]:
        template = pool["spec"]["template"]
        labels = template.get("metadata", {}).get("labels", {}) | {
            "cluster.x-k8s.io/cluster-name": CLUSTER,
            "cluster.x-k8s.io/deployment-name": pool["metadata"]["name"],
        }
        return {"labels": labels}, template["spec"]["version"]

    def node_settings(self, pool: Json) -> tuple[dict[str, str], list[Json]]:
        template = pool["spec"]["template"]
        labels = template.get("metadata", {}).get("labels", {})
        taints = [
            {key: value for key, value in taint.items() if key != "propagation"}
            for taint in template["spec"].get("taints", [])
        ]
        return {key: value for key, value in labels.items() if _REACHES_NODES.match(key)}, taints

    def config(self) -> Json:
        return {"namespace": self.namespace, "clusterName": CLUSTER, "machineTemplate": TEMPLATES[0]}

    def other_machines(self, turn: int) -> Json:
        return {"machineTemplate": TEMPLATES[turn + 1]}

    def native_spec(self, size: int) -> Json:
        machine = {
            "clusterName": CLUSTER,
            "version": "v1.33.4",
            "bootstrap": {"configRef": self.reference(BOOTSTRAP, "KubeadmConfigTemplate", "workers")},
            "infrastructureRef": self.reference(INFRASTRUCTURE, "DevMachineTemplate", TEMPLATES[0]),
        }
        return {"replicas": size, "selector": {}, "template": {"spec": machine}}

    def add_native_pool(self, name: str, size: int) -> str:
        self.add_pool(name, self.native_spec(size))
        return f"{self.namespace}/{CLUSTER}/{name}@clusterApi"


class V1beta1Adapter(Adapter):
    api_version = machine_version = "cluster.x-k8s.io/v1beta1"
