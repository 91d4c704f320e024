"""What both simulated controllers do: keep as many Machines as a pool object asks for."""

import asyncio
import base64
import itertools
import re
import uuid
from abc import ABC, abstractmethod

from lab.backends.contract import PoolView
from lab.cluster import Cluster
from lab.faults import Call
from lab.harness import Lab
from lab.kube import Client, Informer, path_of
from lab.loop import Json, Tasks, run, wait_until
from lab.machine import Machine

CLUSTER = "dev"
UNINITIALIZED = {"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"}
_FINALIZER = "lab.test/machines"


class Controller(ABC):
    """The workload cluster is its own management cluster, which saves a second control plane."""

    kind: str
    api_version: str
    namespace: str
    machine_namespace: str
    machine_version = "cluster.x-k8s.io/v1beta2"
    shrinks_in_place = False

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        self.cluster = cluster
        self.kubeconfig = lab.directory / f"management-{uuid.uuid4().hex[:8]}.kubeconfig"
        self.label_delay = 0.0  # from a node joining to its labels and taints
        self._proxy = cluster.faults
        self.kubeconfig.write_text(cluster.kubeconfig())
        self._client = Client(cluster.plane)
        self._tasks = Tasks()
        self._members: dict[str, list[Machine]] = {}
        self._templates: dict[str, Json] = {}
        self._misdeeds: set[str] = set()
        self._serial = itertools.count(1)
        self._woken = asyncio.Event()
        for name in {self.namespace, self.machine_namespace}:
            cluster.kube.create({"kind": "Namespace", "metadata": {"name": name}})
        self.set_up()
        informer = Informer(self._client, self.kind, self.api_version)
        informer.listeners.append(lambda item, gone: self._woken.set())
        self._tasks.spawn(informer.follow())
        self._tasks.spawn(self._work())

    @abstractmethod
    def set_up(self) -> None:
        """Installs the definitions, and creates the objects that describe the cluster."""

    @abstractmethod
    def stamps(self, pool: Json) -> Json:
        """A merge patch with what the real webhooks and controller add. It keeps a machine's template."""

    @abstractmethod
    def template(self, pool: Json) -> Json:
        """All that makes the real controller replace machines when it changes."""

    @abstractmethod
    def describe_machine(self, pool: Json) -> tuple[Json, str]:
        """A Machine's labels and annotations, and its kubelet's version."""

    @abstractmethod
    def node_settings(self, pool: Json) -> tuple[dict[str, str], list[Json]]:
        """The labels and taints that a Node is given after it has joined."""

    def makes_machines(self, pool: Json) -> bool:
        """False where the real controller would wait, or its machines would never start."""
        return True

    def path(self, name: str = "") -> str:
        return path_of(self.kind, name, self.namespace, self.api_version)

    def objects(self) -> list[Json]:
        items: list[Json] = self.cluster.kube.call("GET", self.path())["items"]
        return [item for item in items if item["spec"]["clusterName"] == CLUSTER]

    def create(self, api_version: str, kind: str, name: str, **body: Json) -> None:
        meta = {"name": name, "namespace": self.namespace}
        self.cluster.kube.create({"apiVersion": api_version, "kind": kind, "metadata": meta, **body})
        if "status" in body:
            path = path_of(kind, name, self.namespace, api_version) + "/status"
            self.cluster.kube.call("PATCH", path, {"status": body["status"]})

    def publish_kubeconfig(self, secret: str, key: str) -> None:
        data = {key: base64.b64encode(self.cluster.kubeconfig().encode()).decode()}
        self.create("v1", "Secret", secret, data=data)

    def add_pool(self, name: str, spec: Json) -> None:
        self.create(self.api_version, self.kind, name, spec=spec | {"clusterName": CLUSTER})
        wait_until(lambda: len(self._members.get(name, ())) == spec["replicas"], f"the machines of {name}")

    def environment(self) -> dict[str, str]:
        return {"KUBECONFIG": str(self.kubeconfig)}

    def pools(self) -> list[PoolView]:
        views = []
        for meta in (item["metadata"] for item in self.objects()):
            nodes = sorted(machine.name for machine in self._members.get(meta["name"], ()))
            views.append(PoolView(meta["name"], nodes, "deletionTimestamp" not in meta))
        return views

    def writes(self) -> list[Call]:
        return [call for call in self._proxy.writes() if re.search(r"x-k8s\.io|hypershift", call.path)]

    def problems(self) -> list[str]:
        return sorted(self._misdeeds) + self._tasks.crashes

    def close(self) -> None:
        run(self._tasks.cancel())
        run(self._client.session.close())

    async def _work(self) -> None:
        while True:
            await self._woken.wait()
            self._woken.clear()
            for pool in (await self._client.call("GET", self.path()))["items"]:
                if pool["spec"]["clusterName"] == CLUSTER:
                    await self._reconcile(pool)

    async def _reconcile(self, pool: Json) -> None:
        meta, spec = pool["metadata"], pool["spec"]
        name = meta["name"]
        members = self._members.setdefault(name, [])
        if "deletionTimestamp" in meta:
            while members:
                await self._remove(members.pop())
            await self._client.call(
                "PATCH", self.path(name), {"metadata": {"finalizers": None}}, tolerate=(404,)
            )
            return
        patch = self.stamps(pool)
        patch["metadata"] |= {"finalizers": [_FINALIZER], "resourceVersion": meta["resourceVersion"]}
        if not await self._client.call("PATCH", self.path(name), patch, tolerate=(404, 409)):
            return  # whoever wrote first has woken us again
        if self._templates.setdefault(meta["uid"], self.template(pool)) != self.template(pool):
            self._misdeeds.add(f"a write to {name} would start the controller's own rollout")
        wanted = (
            max(len(members), spec["autoScaling"]["min"])
            if "autoScaling" in spec
            else spec.get("replicas", 0)
        )
        if wanted < len(members):
            self._misdeeds.add(f"{name} was scaled down, so the controller would choose which machines go")
        while len(members) < wanted and self.makes_machines(pool):
            members.append(await self._add(pool))

    def _machine_path(self, name: str = "") -> str:
        return path_of("Machine", name, self.machine_namespace, self.machine_version)

    async def _add(self, pool: Json) -> Machine:
        number, id_ = next(self._serial), str(uuid.uuid4())
        name = f"{pool['metadata']['name']}-m{number}"
        meta, version = self.describe_machine(pool)
        spec = {
            "clusterName": CLUSTER,
            "bootstrap": {"dataSecretName": name},
            "providerID": f"lab://{id_}",
            "infrastructureRef": self.reference("infrastructure.cluster.x-k8s.io", "LabMachine", name),
        }
        body = {"apiVersion": self.machine_version, "kind": "Machine", "metadata": meta | {"name": name}}
        await self._client.call("POST", self._machine_path(), body | {"spec": spec})
        machine = Machine(
            id_, f"node-{number}", f"lab://{id_}", version, 2, 4 << 30, f"192.0.2.{number % 250}"
        )
        machine.labels = {"lab.test/machine": name}
        machine.taints = [UNINITIALIZED] if self.kind == "MachineDeployment" else []
        self.cluster.nodes.start(machine)
        self._tasks.spawn(self._welcome(machine, pool))
        return machine

    def reference(self, group: str, kind: str, name: str) -> Json:
        old = self.machine_version.endswith("v1beta1")
        return ({"apiVersion": f"{group}/v1beta1"} if old else {"apiGroup": group}) | {
            "kind": kind,
            "name": name,
        }

    async def _welcome(self, machine: Machine, pool: Json) -> None:
        while machine.alive and not machine.joined:
            await asyncio.sleep(0.1)
        status = {"status": {"nodeRef": {"name": machine.name}}}
        path = self._machine_path(machine.labels["lab.test/machine"]) + "/status"
        await self._client.call("PATCH", path, status, tolerate=(404,))
        await asyncio.sleep(self.label_delay)
        labels, taints = self.node_settings(pool)
        path = path_of("Node", machine.name)
        while machine.alive and (node := await self._client.call("GET", path, tolerate=(404,))):
            kept = [taint for taint in node["spec"].get("taints", []) if taint != UNINITIALIZED]
            meta = {"labels": labels, "resourceVersion": node["metadata"]["resourceVersion"]}
            patch = {"metadata": meta, "spec": {"taints": kept + taints}}
            if await self._client.call("PATCH", path, patch, tolerate=(404, 409)):
                return

    async def _remove(self, machine: Machine) -> None:
        """The real ones drain first. Leaving that out shows any pod that we failed to move."""
        self.cluster.nodes.stop(machine.name, remove_node=False)
        for path in (path_of("Node", machine.name), self._machine_path(machine.labels["lab.test/machine"])):
            await self._client.call("DELETE", path, tolerate=(404,))
