"""Machines that are QEMU guests. A kubelet rewrites kernel settings, so it runs nowhere else."""

import io
import json
import shlex
import subprocess
import tarfile
from pathlib import Path

from lab.daemon import start_daemon
from lab.kube import Client
from lab.loop import Json, Tasks, on_loop
from lab.machine import Machine
from lab.nodes import Nodes
from lab.paths import ROOT
from lab.real import network

_GUEST = ROOT / ".tools" / "guest"
# Nothing here may set what belongs to the whole kernel, since the host runs kube-proxy with these too.
PROXY_FLAGS = (
    f"--proxy-mode=nftables --cluster-cidr={network.PODS} --oom-score-adj=0 --conntrack-max-per-core=0"
    " --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0"
)
# Every guest has them. As with a cloud's disks, only one may mount each at a time.
SHARED_DISKS = ("/dev/nvme0n3", "/dev/nvme0n4", "/dev/nvme0n5")
_KERNEL_FLAGS = (
    "root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 quiet"
    " mitigations=off init_on_alloc=0 apparmor=0 audit=0"  # each of these costs an emulated CPU dearly
)
_KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "enableServer": False,
    "makeIPTablesUtilChains": False,
    # These spare an emulated CPU. Nothing answers at that address, but without one each pod makes Events.
    "clusterDNS": ["10.96.0.10"],
    "localStorageCapacityIsolation": False,
    "volumeStatsAggPeriod": "-1s",
    "syncFrequency": "10m",
    "cpuCFSQuota": False,
    "evictionHard": {"memory.available": "10Mi"},
}


class Guests(Nodes):
    simulated = False

    def __init__(self, client: Client, heartbeat_client: Client, tasks: Tasks) -> None:
        super().__init__(client, heartbeat_client, tasks)
        self.directory = Path()  # for their settings and console logs
        self.kubeconfig = ""
        self.serve_node_ports = False  # each runs a kube-proxy of its own
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    async def _run(self, machine: Machine) -> None:
        settings = self.directory / f"{machine.name}.tar"
        _write_archive(settings, self._files_of(machine))
        number, tap = network.number_of(machine.address), network.plug_in(machine.address)
        options = {
            "accel": ["tcg"],
            "cpu": ["qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"],
            "m": ["1536"],
            "uuid": [machine.id],
            "display": ["none"],
            "serial": ["stdio"],
            "kernel": [str(_GUEST / "kernel")],
            "append": [_KERNEL_FLAGS],
            "drive": [
                f"id=root,if=none,format=raw,snapshot=on,file={_GUEST / 'disk'}",
                f"id=settings,if=none,format=raw,file={settings}",
            ],
            "netdev": [f"tap,id=net,ifname={tap},script=no,downscript=no"],
            "device": [
                "nvme,serial=lab",
                "nvme-ns,drive=root,nsid=1",
                "nvme-ns,drive=settings,nsid=2",
                f"virtio-net-pci,netdev=net,romfile=,mac=02:00:00:00:00:{number:02x}",
            ],
        }
        for namespace_id, _ in enumerate(SHARED_DISKS, start=3):
            name = f"disk{namespace_id}"
            file = _formatted(self.directory / name)
            options["drive"].append(f"id={name},if=none,format=raw,file.locking=off,file.filename={file}")
            options["device"].append(f"nvme-ns,drive={name},nsid={namespace_id}")
        flags = [word for name, values in options.items() for value in values for word in (f"-{name}", value)]
        command = ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *flags]
        self._processes[machine.name] = start_daemon(command, self.directory / f"{machine.name}.log")

    @on_loop
    def stop(self, name: str, remove_node: bool = True) -> None:
        self._power_off(name)
        super().stop(name, remove_node)

    async def power_off_all(self) -> None:
        for name in list(self._processes):
            self._power_off(name)

    def _power_off(self, name: str) -> None:
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()

    def _files_of(self, machine: Machine) -> dict[str, str]:
        labels = ",".join(f"{key}={value}" for key, value in machine.labels.items())
        common = "--kubeconfig=/etc/kubeconfig"
        variables = {
            "NAME": machine.name,
            "ADDRESS": f"{machine.address}/{network.MACHINES.prefixlen}",
            "GATEWAY": network.HOST,
            "KUBELET_FLAGS": f"{common} --config=/etc/kubelet.json --node-ip={machine.address}"
            f" --node-labels={labels} --housekeeping-interval=1m",
            "PROXY_FLAGS": f"{common} {PROXY_FLAGS}" if self.serve_node_ports else "",
        }
        taints = machine.taints + machine.behaviour.taints
        kubelet = _KUBELET_CONFIG | {"providerID": machine.provider_id, "registerWithTaints": taints}
        return {
            "etc/machine": "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items()),
            "etc/machine-id": machine.id.replace("-", ""),
            "etc/kubeconfig": self.kubeconfig,
            "etc/kubelet.json": json.dumps(kubelet),
            "etc/cni/net.d/lab.conflist": json.dumps(_pod_network(machine)),
        }


def _formatted(disk: Path) -> Path:
    if not disk.exists():
        subprocess.run(["/sbin/mkfs.ext4", "-q", disk, "1G"], check=True, capture_output=True)
    return disk


def _pod_network(machine: Machine) -> Json:
    addresses = {"type": "host-local", "subnet": network.pod_range(machine.address)}
    bridge = {"type": "bridge", "isDefaultGateway": True, "hairpinMode": True, "ipam": addresses}
    return {"cniVersion": "1.0.0", "name": "lab", "plugins": [bridge]}


def _write_archive(path: Path, files: dict[str, str]) -> None:
    with tarfile.open(path, "w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
