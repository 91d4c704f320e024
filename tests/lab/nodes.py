"""The node half of the simulated kubelets: registration, heartbeats, and the end of a machine."""

import asyncio
import copy
import time
import uuid
from datetime import UTC, datetime

from lab.kube import STRATEGIC, Client, path_of
from lab.loop import Json, Tasks, on_loop, timestamp
from lab.machine import Behaviour, Machine

KUBELET_HEARTBEAT_SECONDS = 10  # the default, a quarter of nodeLeaseDurationSeconds


class Nodes:
    simulated = True  # and so are their pods

    def __init__(self, client: Client, heartbeat_client: Client, tasks: Tasks) -> None:
        self.machines: dict[str, Machine] = {}
        self.new_machines = Behaviour()  # copied to each machine started from now on
        self.node_removal_seconds = 5.0
        self.heartbeat_seconds: float = KUBELET_HEARTBEAT_SECONDS
        self._client = client
        self._heartbeat_client = heartbeat_client
        self._tasks = tasks

    @on_loop
    def start(self, machine: Machine) -> None:
        machine.behaviour = copy.deepcopy(self.new_machines)
        machine.started_at = time.monotonic()
        self.machines[machine.name] = machine
        self._tasks.spawn(self._run(machine))

    @on_loop
    def stop(self, name: str, remove_node: bool = True) -> None:
        """Stops a machine at once. The cloud's controller notices later, and deletes its Node."""
        self.machines[name].alive = False
        self.machines[name].stopped_at = time.monotonic()
        if remove_node:
            self._tasks.spawn(self._remove_node(name))

    def add(self, name: str, labels: dict[str, str] | None = None, cpus: int = 4, gib: int = 8) -> Machine:
        """Starts a machine that belongs to no pool."""
        id_, address = str(uuid.uuid4()), f"203.0.113.{len(self.machines) % 254 + 1}"
        machine = Machine(id_, name, f"lab://{id_}", "v1.33.4", cpus, gib << 30, address, labels or {})
        self.start(machine)
        return machine

    @on_loop
    def set_ready(self, name: str, ready: bool) -> None:
        status = {"status": {"conditions": [_ready_condition(ready)]}}

        async def report() -> None:
            await self._client.call("PATCH", path_of("Node", name) + "/status", status, STRATEGIC, (404,))

        self._tasks.spawn(report())

    @on_loop
    def fix(self, workload: str = "*") -> None:
        """Takes a workload's faults, or all, off every machine, present and future."""
        for behaviour in (self.new_machines, *(machine.behaviour for machine in self.machines.values())):
            behaviour.pod_faults = [f for f in behaviour.pod_faults if workload not in ("*", f.workload)]

    async def _run(self, machine: Machine) -> None:
        await asyncio.sleep(machine.behaviour.boot_seconds)
        if not (machine.behaviour.joins and machine.alive):
            return
        await self._client.call("POST", path_of("Node"), _node(machine), tolerate=(409,))
        machine.joined = True
        lease = path_of("Lease", machine.name, "kube-node-lease") + "?fieldManager=kubelet"
        while machine.alive:
            await self._heartbeat_client.call("PATCH", lease, _lease(machine), "application/apply-patch+yaml")
            await asyncio.sleep(self.heartbeat_seconds)

    async def _remove_node(self, name: str) -> None:
        await asyncio.sleep(self.node_removal_seconds)
        for path in (path_of("Node", name), path_of("Lease", name, "kube-node-lease")):
            await self._client.call("DELETE", path, tolerate=(404,))


def _condition(kind: str, holds: bool, reason: str) -> Json:
    times = {"lastHeartbeatTime": timestamp(), "lastTransitionTime": timestamp()}
    return {"type": kind, "status": str(holds), "reason": reason, **times}


def _ready_condition(ready: bool) -> Json:
    message = "kubelet is posting ready status" if ready else "container runtime network not ready"
    return _condition("Ready", ready, "KubeletReady" if ready else "KubeletNotReady") | {"message": message}


def _lease(machine: Machine) -> Json:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": machine.name},
        "spec": {"holderIdentity": machine.name, "leaseDurationSeconds": 40, "renewTime": now},
    }


def _node(machine: Machine) -> Json:
    kib = machine.memory // 1024
    capacity = {
        "cpu": str(machine.cpus),
        "memory": f"{kib}Ki",
        "pods": str(machine.max_pods),
        "ephemeral-storage": f"{machine.disk_gib}Gi",
    }
    reserved = {"cpu": f"{machine.cpus * 1000 - 100}m", "memory": f"{kib - 400 * 1024}Ki"}
    labels = {
        "kubernetes.io/hostname": machine.name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/arch": "amd64",
    }
    return {
        "metadata": {
            "name": machine.name,
            "labels": labels | machine.labels,
            "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
        },
        "spec": {"providerID": machine.provider_id, "taints": machine.taints + machine.behaviour.taints},
        "status": {
            "capacity": capacity,
            "allocatable": capacity | reserved,
            "addresses": [
                {"type": "ExternalIP", "address": machine.address},
                {"type": "Hostname", "address": machine.name},
            ],
            "conditions": [
                _condition("MemoryPressure", False, "KubeletHasSufficientMemory"),
                _condition("DiskPressure", False, "KubeletHasNoDiskPressure"),
                _condition("PIDPressure", False, "KubeletHasSufficientPID"),
                _ready_condition(machine.behaviour.turns_ready),
            ],
            "nodeInfo": {
                "systemUUID": machine.id,
                "bootID": str(uuid.uuid4()),
                "kubeletVersion": machine.kubelet_version,
                "operatingSystem": "linux",
                "architecture": "amd64",
                "containerRuntimeVersion": "containerd://2.1.4",
            },
        },
    }
