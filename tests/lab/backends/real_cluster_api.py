"""Cluster API's real controllers. Simulated is an infrastructure provider that manages the control plane."""

import asyncio
import base64
import uuid
from urllib.parse import urlsplit

from lab.backends import cluster_api
from lab.backends.cluster_api import BOOTSTRAP, CONTROL_PLANE, INFRASTRUCTURE, TEMPLATES
from lab.kube import path_of
from lab.loop import Json, wait_until
from lab.machine import Machine
from lab.management import definitions, real_cluster_api
from lab.management.controller import CLUSTER, UNINITIALIZED

_INFRASTRUCTURE = f"{INFRASTRUCTURE}/v1beta2"
_CLUSTER_LABEL = {"cluster.x-k8s.io/cluster-name": CLUSTER}
_FINALIZER = "lab.test/machine"


class Adapter(cluster_api.Adapter):
    control_plane_kind = "DevControlPlane"

    def set_up(self) -> None:
        self._version = "v1beta2"
        kube, control_plane = self.cluster.kube, f"{CONTROL_PLANE}/v1beta2"
        kinds = dict.fromkeys(("DevMachine", "DevMachineTemplate"), _INFRASTRUCTURE)
        definitions.install(
            kube, kinds | {self.control_plane_kind: control_plane}, real_cluster_api.CONTRACT_LABEL
        )
        self.cluster.faults.bystander = "cluster.x-k8s.io/"
        self._processes = real_cluster_api.start(self.cluster, self.kubeconfig.with_suffix(".controllers"))
        for name in TEMPLATES:
            self.create(
                _INFRASTRUCTURE, "DevMachineTemplate", name, spec={"template": {"spec": {"size": name}}}
            )
        join = {"joinConfiguration": {"nodeRegistration": {"name": "{{ hostname }}"}}}
        self.create(
            f"{BOOTSTRAP}/v1beta2", "KubeadmConfigTemplate", "workers", spec={"template": {"spec": join}}
        )
        version = {"version": self.control_plane_version}
        ready = {"initialization": {"controlPlaneInitialized": True}, "externalManagedControlPlane": True}
        self.create(control_plane, self.control_plane_kind, CLUSTER, spec=version, status=version | ready)
        self._publish("kubeconfig", {"value": self.cluster.kubeconfig()})
        authority = self.cluster.plane.authority
        # The bootstrap provider wants a key there, but signs nothing for a worker.
        self._publish("ca", {"tls.crt": authority.certificate, "tls.key": authority.server().key})
        spec = {
            "controlPlaneRef": self.reference(CONTROL_PLANE, self.control_plane_kind, CLUSTER),
            "controlPlaneEndpoint": {"host": "127.0.0.1", "port": urlsplit(self.cluster.url).port},
        }
        self.create(self.api_version, "Cluster", CLUSTER, spec=spec)
        path = path_of("Cluster", CLUSTER, self.namespace, self.api_version)
        wait_until(
            lambda: kube.call("GET", path).get("status", {}).get("phase") == "Provisioned",
            lambda: f"the Cluster: {kube.call('GET', path)}",
        )

    def _publish(self, purpose: str, files: dict[str, str]) -> None:
        meta = {"name": f"{CLUSTER}-{purpose}", "namespace": self.namespace, "labels": _CLUSTER_LABEL}
        data = {key: base64.b64encode(text.encode()).decode() for key, text in files.items()}
        self.cluster.kube.create({"kind": "Secret", "metadata": meta, "data": data})

    def problems(self) -> list[str]:
        sets = self.cluster.kube.call("GET", path_of("MachineSet", "", self.namespace, self.api_version))[
            "items"
        ]
        owners = [item["metadata"]["ownerReferences"][0]["uid"] for item in sets]
        rolled = ["the controller started a rollout of its own"] if len(set(owners)) < len(owners) else []
        ended = [f"{process.args!r} has ended" for process in self._processes if process.poll() is not None]
        return super().problems() + rolled + ended

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
        super().close()

    async def _work(self) -> None:
        """Does the infrastructure provider's part of the contract, in place of the simulated controller."""
        while True:
            await asyncio.sleep(0.3)
            owners = (await self._client.call("GET", self._machine_path()))["items"]
            by_name = {owner["spec"]["infrastructureRef"]["name"]: owner for owner in owners}
            for item in (await self._client.call("GET", self._own_path()))["items"]:
                meta = item["metadata"]
                owner = by_name.get(meta["name"])
                if "deletionTimestamp" in meta:
                    await self._stop(meta["name"])
                elif (
                    owner
                    and "dataSecretName" in owner["spec"]["bootstrap"]
                    and "providerID" not in item["spec"]
                ):
                    await self._provision(meta["name"], owner)

    def _own_path(self, name: str = "") -> str:
        return path_of("DevMachine", name, self.namespace, _INFRASTRUCTURE)

    async def _provision(self, name: str, owner: Json) -> None:
        id_, address = str(uuid.uuid4()), f"192.0.2.{next(self._serial) % 250}"
        machine = Machine(id_, name, f"lab://{id_}", owner["spec"]["version"], 2, 4 << 30, address)
        machine.taints = [UNINITIALIZED]  # the kubeadm bootstrap provider asks for it
        claim = {"metadata": {"finalizers": [_FINALIZER]}, "spec": {"providerID": machine.provider_id}}
        if not await self._client.call("PATCH", self._own_path(name), claim, tolerate=(404, 422)):
            return
        pool = owner["metadata"]["labels"]["cluster.x-k8s.io/deployment-name"]
        self._members.setdefault(pool, []).append(machine)
        self.cluster.nodes.start(machine)
        status = {"status": {"initialization": {"provisioned": True}}}
        await self._client.call("PATCH", self._own_path(name) + "/status", status)

    async def _stop(self, name: str) -> None:
        for members in self._members.values():
            for machine in [machine for machine in members if machine.name == name]:
                members.remove(machine)
                self.cluster.nodes.stop(name, remove_node=False)
        await self._client.call(
            "PATCH", self._own_path(name), {"metadata": {"finalizers": None}}, tolerate=(404,)
        )
