"""The real Argo Rollouts controller, which scripts/tools.sh builds."""

from typing import Unpack

from lab import workloads
from lab.cluster import Cluster
from lab.harness import Lab
from lab.kube import path_of
from lab.loop import Json, wait_until
from lab.paths import ROOT
from lab.process import Run
from lab.pulumi import sealed_environment

_FOLDER = ROOT / ".tools" / "argo-rollouts"


def rollout(name: str, replicas: int, strategy: Json, **options: Unpack[workloads.PodOptions]) -> Json:
    return workloads.deployment(name, replicas, {"strategy": strategy}, **options) | {"kind": "Rollout"}


class ArgoRollouts:
    """Runs until the lab closes."""

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        assert _FOLDER.exists(), "Argo Rollouts is not built: run `scripts/tools.sh argo_rollouts`"
        self._cluster = cluster
        for command in ("create",), ("wait", "--for=condition=Established"):
            done = cluster.kubectl(*command, "-f", str(_FOLDER / "crds"))
            assert done.returncode == 0, done.stderr
        flags = [
            f"--kubeconfig={cluster.plane.kubeconfig_path}",
            *("--leader-elect=false", "--loglevel=warn", "--metricsPort=0", "--healthzPort=0"),
        ]
        home = lab.directory / "home"
        lab.watch(Run([str(_FOLDER / "rollouts-controller"), *flags], home, sealed_environment(home)))

    def deploy(self, *items: Json) -> None:
        self._cluster.deploy(*items, wait=False)
        for item in items:
            if item["kind"] == "Rollout":
                self.wait_for(item["metadata"]["name"], "Healthy")
        self._cluster.wait_until_whole(*items)

    def update(self, name: str) -> None:
        """Starts a canary, and waits for its first pause."""
        change = {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}}
        self._cluster.kube.call("PATCH", path_of("Rollout", name), change)
        self.wait_for(name, "Paused")

    def promote(self, name: str) -> None:
        """As `kubectl argo rollouts promote` does."""
        patch = '--patch={"status":{"pauseConditions":null}}'
        done = self._cluster.kubectl("patch", "rollout", name, "--subresource=status", "--type=merge", patch)
        assert done.returncode == 0, done.stderr

    def status(self, name: str) -> Json:
        return dict(self._cluster.kube.get("Rollout", name).get("status", {}))

    def wait_for(self, name: str, phase: str) -> None:
        wait_until(
            lambda: self.status(name).get("phase") == phase, lambda: f"{phase}: {self.status(name)}", 120
        )
