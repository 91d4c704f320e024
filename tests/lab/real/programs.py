"""Runs a program from the guests' disk in a pod. An image would take a guest minutes to unpack."""

from lab.loop import Json
from lab.workloads import PodOptions


def running(program: str, arguments: list[str], probe: Json, container: Json | None = None) -> PodOptions:
    """`probe` is the `httpGet` of its readiness probe. /etc/kubeconfig is the guest's own."""
    container = container or {}
    from_guest = {"program": f"/opt/{program}", "kubeconfig": "/etc/kubeconfig"}
    volumes = [
        {"name": name, "hostPath": {"path": path, "type": "File"}} for name, path in from_guest.items()
    ]
    mounts = [{"name": name, "mountPath": path, "readOnly": True} for name, path in from_guest.items()]
    return {
        "pod_spec": {"automountServiceAccountToken": False, "volumes": volumes},
        "container": container
        | {
            "image": "example.test/server:1",
            "imagePullPolicy": "Never",
            "command": [from_guest["program"], *arguments],
            "readinessProbe": {"httpGet": probe, "periodSeconds": 10, "timeoutSeconds": 10},
            "volumeMounts": mounts + container.get("volumeMounts", []),
        },
    }
