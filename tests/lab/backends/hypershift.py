"""HyperShift's NodePool controller, simulated."""

import re

from lab.loop import Json
from lab.management import definitions
from lab.management.controller import CLUSTER, Controller

RELEASE = "registry.example.com/ocp-release:{}-multi"
_NODE_POOL = "hypershift.openshift.io/nodePool"
_TYPES = ("m6i.large", "m6i.xlarge", "m7i.large", "m7i.xlarge")
_SUBNET = "subnet-0123456789abcdef0"
_INFRA_ID = f"{CLUSTER}-x7k2p"
_PROFILE = f"{_INFRA_ID}-worker"  # the only one that `hypershift create` makes
_OWNED = {"key": f"kubernetes.io/cluster/{_INFRA_ID}", "value": "owned"}


class Adapter(Controller):
    example = "hypershift-yaml"
    kind = "NodePool"
    api_version = "hypershift.openshift.io/v1beta1"
    namespace = "clusters"
    machine_namespace = f"clusters-{CLUSTER}"

    def set_up(self) -> None:
        kinds = dict.fromkeys(("HostedCluster", "NodePool"), self.api_version)
        definitions.install(self.cluster.kube, kinds | {"Machine": self.machine_version})
        secret = f"{CLUSTER}-admin-kubeconfig"
        status = {"kubeconfig": {"name": secret}, "version": {"desired": {"version": "4.21.2"}}}
        self.create(self.api_version, "HostedCluster", CLUSTER, status=status)
        self.publish_kubeconfig(secret, "kubeconfig")

    def stamps(self, pool: Json) -> Json:
        spec = pool["spec"]
        replace = {"strategy": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        added: Json = {
            "arch": spec.get("arch", "amd64"),
            "management": {"autoRepair": False, "replace": replace} | spec["management"],
        }
        if drain := re.fullmatch(r"\d+m", spec.get("nodeDrainTimeout", "")):
            added["nodeDrainTimeout"] = drain[0] + "0s"  # as Go spells it
        if "aws" in spec["platform"]:
            added["platform"] = {"aws": {"resourceTags": [*_declared_tags(spec), _OWNED]}}
        return {"metadata": {"annotations": {_NODE_POOL + "CurrentConfig": "5d41402a"}}, "spec": added}

    def makes_machines(self, pool: Json) -> bool:
        aws = pool["spec"]["platform"].get("aws")
        return aws is None or aws.get("instanceProfile", f"{_INFRA_ID}-worker-profile") == _PROFILE

    def template(self, pool: Json) -> Json:
        spec = pool["spec"]
        aws = spec["platform"].get("aws", {}) | {"resourceTags": _declared_tags(spec)}
        kept = {key: spec.get(key) for key in ("release", "config", "tuningConfig")}
        return kept | {"platform": spec["platform"] | {"aws": aws}}

    def describe_machine(self, pool: Json) -> tuple[Json, str]:
        minor = int(pool["spec"]["release"]["image"].rpartition(":")[2].split(".")[1])
        owner = f"{self.namespace}/{pool['metadata']['name']}"
        return {"annotations": {_NODE_POOL: owner}}, f"v1.{minor + 13}.2"

    def node_settings(self, pool: Json) -> tuple[dict[str, str], list[Json]]:
        spec = pool["spec"]
        return spec.get("nodeLabels", {}) | {_NODE_POOL: pool["metadata"]["name"]}, spec.get("taints", [])

    def config(self) -> Json:
        image = RELEASE.format("4.20.8")
        aws = {"subnetId": _SUBNET, "instanceType": _TYPES[0], "instanceProfile": _PROFILE}
        return {"clusterName": CLUSTER, "releaseImage": image, **aws}

    def other_machines(self, turn: int) -> Json:
        return {"instanceType": _TYPES[turn + 1]}

    def native_spec(self, size: int) -> Json:
        aws = {"instanceType": _TYPES[0], "subnet": {"id": _SUBNET}, "instanceProfile": _PROFILE}
        return {
            "replicas": size,
            "release": {"image": self.config()["releaseImage"]},
            "management": {"upgradeType": "Replace"},
            "platform": {"type": "AWS", "aws": aws},
        }

    def add_native_pool(self, name: str, size: int) -> str:
        self.add_pool(name, self.native_spec(size))
        return f"{self.namespace}/{CLUSTER}/{name}@hypershift"


def _declared_tags(spec: Json) -> list[Json]:
    return [tag for tag in spec["platform"].get("aws", {}).get("resourceTags", []) if tag != _OWNED]
