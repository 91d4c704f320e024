"""A pool of real nodes behind the Exoscale stand-in, with workloads that have no preStop hook."""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import yaml

from lab import workloads
from lab.daemon import start_daemon
from lab.harness import QUICK_ROLLOUT, ControlPlanes, Lab
from lab.kube import path_of
from lab.loop import Json, run, wait_until
from lab.paths import tool
from lab.real import network
from lab.real.guests import PROXY_FLAGS, Guests
from lab.real.traffic import Traffic

BOOT_TIMEOUT = 300
_HOST_NODE = "lab-host"
_SERVER = {
    "image": "example.test/server:1",
    "imagePullPolicy": "Never",
    "args": ["serve"],
    "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2, "timeoutSeconds": 5},
}
SERVING: workloads.PodOptions = {"container": _SERVER, "pod_spec": {"automountServiceAccountToken": False}}


def usual_workloads() -> list[Json]:
    return [
        workloads.deployment("lone", 1, **SERVING),
        workloads.deployment("three", 3, **SERVING),
        workloads.stateful_set("pair", 2, **SERVING),
        *(workloads.service(name) for name in ("lone", "three", "pair")),
    ]


class RealScene:
    """Its stack has one node, and leaves every setting of `rollout` at its default."""

    def __init__(self, lab: Lab, node_ports: bool = False) -> None:
        self.lab = lab
        self.cluster = lab.add_kubernetes(Guests)
        self.sks = lab.cloud.add_cluster(self.cluster, "real", "1.34")
        self.stack = lab.stack(self.sks, size=1, rollout=dict.fromkeys(QUICK_ROLLOUT))
        guests = self.cluster.nodes
        assert isinstance(guests, Guests)
        guests.directory, guests.serve_node_ports = lab.directory, node_ports
        guests.kubeconfig = self._guests_kubeconfig()
        self.cluster.clean_ups.append(guests.power_off_all)
        self._rollouts = 0
        self._relay_api_server()
        self._start_kube_proxy()

    def deploy(self, *items: Json) -> None:
        self.stack.start_up().wait(BOOT_TIMEOUT, ok=True)
        self.cluster.deploy(*items, wait=False)
        self.cluster.wait_until_whole(*items, timeout=BOOT_TIMEOUT)
        self.cluster.tasks.spawn(self._keep_endpoints_changing())
        wait_until(self._answers, "every Service to answer")

    def ask_for_new_nodes(self, **rollout: str | int) -> None:
        self._rollouts += 1
        self.stack.edit(triggers={"image": str(self._rollouts)}, rollout=rollout)

    def traffic(self) -> Traffic:
        """To each Service's cluster address."""
        services = (s for s in self.cluster.kube.list("Service") if s["spec"].get("selector"))
        return Traffic({s["metadata"]["name"]: f"http://{s['spec']['clusterIP']}/" for s in services})

    def _answers(self) -> bool:
        with self.traffic() as seen:
            run(asyncio.sleep(2))
        return not seen.failures

    def _guests_kubeconfig(self) -> str:
        config = yaml.safe_load(self.cluster.kubeconfig("kubelet"))
        server = self.cluster.plane.url.replace("127.0.0.1", network.HOST)
        config["clusters"][0]["cluster"] |= {"server": server, "tls-server-name": "localhost"}
        return yaml.safe_dump(config)

    def _relay_api_server(self) -> None:
        """The control plane listens on loopback, which the guests cannot reach."""
        port = self.cluster.plane.url.rpartition(":")[2]
        relay = f"listen api\n  bind {network.HOST}:{port}\n  server api 127.0.0.1:{port}\n"
        (self.lab.directory / "relay.cfg").write_text(f"global\n  maxconn 200\n{relay}")
        self._start("relay", ["haproxy", "-db", "-f", "relay.cfg"])

    def _start_kube_proxy(self) -> None:
        # It takes its address from a Node of its name. That is never Ready, so it gets no pod.
        status = {"addresses": [{"type": "InternalIP", "address": network.HOST}]}
        metadata = {"name": _HOST_NODE, "labels": {"kubernetes.io/hostname": _HOST_NODE}}
        self.cluster.kube.create({"kind": "Node", "metadata": metadata, "status": status})
        flags = f"--kubeconfig={self.cluster.plane.kubeconfig_path} --hostname-override={_HOST_NODE}"
        self._start("kube-proxy", [str(tool("kube-proxy")), *f"{flags} {PROXY_FLAGS}".split()])

    def _start(self, name: str, command: list[str]) -> None:
        process = start_daemon(command, self.lab.directory / f"{name}.log")

        async def stop() -> None:
            process.kill()
            process.wait()

        self.cluster.clean_ups.append(stop)

    async def _keep_endpoints_changing(self) -> None:
        """An idle kube-proxy syncs at once. In a real cluster it is busy, and syncs once a second."""
        client, ports = self.cluster.client, [{"port": 80}]
        await client.call(
            "POST", path_of("Service"), {"metadata": {"name": "busy"}, "spec": {"ports": ports}}
        )
        metadata = {"name": "busy", "labels": {"kubernetes.io/service-name": "busy"}}
        body = {"metadata": metadata, "addressType": "IPv4", "ports": ports}
        await client.call("POST", path_of("EndpointSlice"), body)
        for number in itertools.cycle((1, 2, 3)):
            endpoints = [{"addresses": [f"10.244.255.{number}"]}]
            await client.call("PATCH", path_of("EndpointSlice", "busy"), {"endpoints": endpoints})
            await asyncio.sleep(0.3)


@contextmanager
def real_scene(directory: Path, node_ports: bool = False) -> Iterator[RealScene]:
    """The namespace's network must be set up."""
    with closing(ControlPlanes(directory)) as planes, closing(Lab(planes, directory)) as lab:
        yield RealScene(lab, node_ports)
    assert not lab.problems(), "\n".join(lab.problems())
