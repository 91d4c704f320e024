"""The user's cluster as kubectl sees it, and the workload that a run puts there."""

import json
import secrets
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from acceptance.load import Address
from lab import workloads
from lab.loop import Json
from lab.paths import tool
from lab.pulumi import Project, Stack

PATIENCE_SECONDS = 900
RUN_SECONDS = 3600


@dataclass(kw_only=True)
class Settings:
    image: str
    environment: dict[str, str]  # the cloud's credentials
    rollout: Json = field(default_factory=dict)


def seconds_until(check: Callable[[], object], what: str) -> float:
    """Asks once a second, to stay within the cloud's rate limits."""
    began = time.monotonic()
    while not check():
        assert time.monotonic() - began < PATIENCE_SECONDS, f"timed out waiting for {what}"
        time.sleep(1)
    return time.monotonic() - began


class Site:
    def __init__(self, settings: Settings, directory: Path, kubeconfig: Path) -> None:
        # It starts the name of all that this run makes, and fits AKS's 12 characters with a suffix.
        self.name = "snp" + secrets.token_hex(3)
        # It keeps the cluster's own workloads off our machines.
        self.taint = {"key": self.name, "value": "true", "effect": "NoSchedule"}
        self._settings = settings
        self._directory = directory
        self._kubeconfig = kubeconfig

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        files = [f"--kubeconfig={self._kubeconfig}", f"--cache-dir={self._directory}/cache"]
        command = [str(tool("kubectl")), *files, f"--namespace={self.name}", *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, f"kubectl {arguments[0]} failed: {done.stderr}"
        return done.stdout

    def get(self, *arguments: str) -> Json:
        return dict(json.loads(self.kubectl("get", *arguments, "--output=json")))

    def create(self, api_version: str, item: Json) -> None:
        self.kubectl("create", "--filename=-", stdin=json.dumps(item | {"apiVersion": api_version}))

    def nodes(self) -> list[Json]:
        """Those of the run's pool."""
        return list(self.get("nodes", f"--selector=safenodepool/pool={self.name}")["items"])

    def stack(self, resources: Json) -> Stack:
        (self._directory / "project").mkdir()
        project = Project(self._directory / "project", self._directory / "home", self._settings.environment)
        project.program = {"resources": resources}
        return project.stack("acceptance")

    def deploy_app(self) -> None:
        """Two replicas with no preStop hook."""
        self.create("v1", {"kind": "Namespace", "metadata": {"name": self.name}})
        container = {
            "image": self._settings.image,
            "readinessProbe": {"httpGet": {"port": 80}, "periodSeconds": 1},
        }
        placing = {"nodeSelector": {"safenodepool/pool": self.name}, "tolerations": [self.taint]}
        self.create(
            "apps/v1",
            workloads.deployment("web", 2, namespace=self.name, container=container, pod_spec=placing),
        )
        self.kubectl("rollout", "status", "deployment/web", f"--timeout={PATIENCE_SECONDS}s")

    def add_service(self, name: str, type_: str, annotations: Json) -> None:
        meta = {"name": name, "namespace": self.name, "annotations": annotations}
        spec = {"type": type_, "selector": {"app": "web"}, "ports": [{"port": 80}]}
        self.create("v1", {"kind": "Service", "metadata": meta, "spec": spec})

    def add_balancer(self, annotations: Json) -> Address:
        self.add_service("balanced", "LoadBalancer", annotations)

        def entries() -> list[Json]:
            return list(self.get("service/balanced")["status"]["loadBalancer"].get("ingress", []))

        seconds_until(entries, "the balancer's address")
        return entries()[0].get("ip") or entries()[0]["hostname"], 80

    def delete_app(self) -> None:
        """The cloud's controller then deletes the balancer."""
        self.kubectl("delete", "namespace", self.name, "--ignore-not-found", f"--timeout={PATIENCE_SECONDS}s")

    def replace_nodes(self, stack: Stack, strategy: str) -> None:
        """By a trigger, which takes an upgrade's path and leaves the user's control plane as it is."""
        before = set(stack.outputs(self.name)["nodes"])
        stack.edit(self.name, triggers={"turn": strategy}, rollout={"strategy": strategy})
        stack.start_up().wait(RUN_SECONDS, ok=True)
        assert not before & set(stack.outputs(self.name)["nodes"]), "old nodes are left"
