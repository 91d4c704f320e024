"""A pool of real nodes behind the Exoscale stand-in, with workloads that have no preStop hook."""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import yaml

from lab import workloads
from lab.daemon import start_daemon
from lab.harness import QUICK_ROLLOUT, ControlPlanes, Lab, assert_settled
from lab.kube import path_of
from lab.loop import Json, run, wait_until
from lab.paths import tool
from lab.real import network
from lab.real.guests import PROXY_FLAGS, Guests
from lab.real.traffic import Traffic

BOOT_TIMEOUT = 300
ROLLOUT_TIMEOUT = 3 * BOOT_TIMEOUT
_HOST_NODE = "lab-host"
_SERVER = {
    "image": "example.test/server:1",
    "imagePullPolicy": "Never",
    "args": ["serve"],
    "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2, "timeoutSeconds": 5},
}
SERVING: workloads.PodOptions = {"container": _SERVER, "pod_spec": {"automountServiceAccountToken": False}}


def _canary() -> Json:
    """It has no Service, and no probe to keep its guest busy."""
    return workloads.deployment("canary", **SERVING | {"container": _SERVER | {"readinessProbe": None}})


def backend() -> Json:
    """Two web servers that are seldom probed, for guests that have an ingress to run too."""
    probe = {"tcpSocket": {"port": 8080}, "periodSeconds": 10, "timeoutSeconds": 10}
    return workloads.deployment("web", 2, **SERVING | {"container": _SERVER | {"readinessProbe": probe}})


def usual_workloads() -> list[Json]:
    return [
        workloads.deployment("lone", 1, **SERVING),
        workloads.deployment("three", 3, **SERVING),
        workloads.stateful_set("pair", 2, **SERVING),
        *(workloads.service(name) for name in ("lone", "three", "pair")),
    ]


def _is_web(service: Json) -> bool:
    return "selector" in service["spec"] and service["spec"]["ports"][0]["port"] == 80


class RealScene:
    """Its stack leaves every setting of `rollout` at its default."""

    def __init__(self, lab: Lab, node_ports: bool = False, size: int = 1) -> None:
        self.lab = lab
        self.cluster = lab.add_kubernetes(Guests)
        self.sks = lab.cloud.add_cluster(self.cluster, "real", "1.34")
        self.stack = lab.stack(self.sks, size=size, rollout=dict.fromkeys(QUICK_ROLLOUT))
        guests = self.cluster.nodes
        assert isinstance(guests, Guests)
        guests.directory, guests.serve_node_ports = lab.directory, node_ports
        guests.kubeconfig = self._guests_kubeconfig()
        self.cluster.clean_ups.append(guests.power_off_all)
        self._rollouts = 0
        self._relay_api_server()
        self._start_kube_proxy()

    def deploy(self, *items: Json, busy: bool = True) -> None:
        """With `busy`, some endpoints always change. More than two guests cannot keep up with that."""
        self.stack.start_up().wait(BOOT_TIMEOUT, ok=True)
        self.cluster.wait_for_nodes(self.sks.pools[0].nodes)
        self.cluster.deploy(*items, wait=False)
        self.cluster.wait_until_whole(*items, timeout=BOOT_TIMEOUT)
        if busy:
            self.cluster.tasks.spawn(self._keep_endpoints_changing())
        wait_until(self._answers, "every Service to answer")

    def ask_for_new_nodes(self, **rollout: str | int) -> None:
        self._rollouts += 1
        self.stack.edit(triggers={"image": str(self._rollouts)}, rollout=rollout)

    def roll_out(self) -> None:
        old = assert_settled(self.sks)
        self.stack.start_up().wait(ROLLOUT_TIMEOUT, ok=True)
        assert assert_settled(self.sks) is not old

    def roll_back(self) -> None:
        """Stops one moved pod for good during the soak, so that all the others have to return."""
        old = assert_settled(self.sks)
        self.cluster.deploy(_canary(), wait=False)
        self.cluster.wait_until_whole(timeout=BOOT_TIMEOUT)
        up = self.stack.start_up()
        up.wait_for_output("Soaking", ROLLOUT_TIMEOUT)
        (pod,) = self.cluster.placement("canary")
        broken = {"name": "main", "image": "example.test/missing:1"}
        self.cluster.kube.patch("Pod", pod, {"spec": {"containers": [broken]}})
        up.wait(ROLLOUT_TIMEOUT, ok=False)
        assert "Rolled back" in up.output, up.output
        assert assert_settled(self.sks) is old

    def add_pool_by_hand(self) -> list[str]:
        """Gives the old pool's nodes."""
        (old,) = self.sks.pools
        self.lab.cloud.add_pool(self.sks, "by-hand", len(old.nodes))
        self.cluster.wait_until_whole(timeout=BOOT_TIMEOUT)
        return list(old.nodes)

    def drain_by_hand(self, nodes: list[str]) -> None:
        drained = self.cluster.kubectl("drain", "--ignore-daemonsets", *nodes)
        assert drained.returncode == 0, drained.stderr
        self.cluster.wait_until_whole(timeout=BOOT_TIMEOUT)

    def traffic(self) -> Traffic:
        """To the cluster address of each Service that leads to a web server."""
        services = (s for s in self.cluster.kube.list("Service") if _is_web(s))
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
        # It takes its address from a Node of its name. A taint keeps all pods off that Node.
        status = {"addresses": [{"type": "InternalIP", "address": network.HOST}]}
        metadata = {"name": _HOST_NODE, "labels": {"kubernetes.io/hostname": _HOST_NODE}}
        spec = {"taints": [{"key": _HOST_NODE, "effect": "NoSchedule"}]}
        self.cluster.kube.create({"kind": "Node", "metadata": metadata, "spec": spec, "status": status})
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
def real_scene(directory: Path, node_ports: bool = False, size: int = 1) -> Iterator[RealScene]:
    """The namespace's network must be set up."""
    with closing(ControlPlanes(directory)) as planes, closing(Lab(planes, directory)) as lab:
        yield RealScene(lab, node_ports, size)
    assert not lab.problems(), "\n".join(lab.problems())
