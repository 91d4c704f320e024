"""The network of the real nodes. It exists only in a namespace of the lab's own."""

import ipaddress
import socket
import subprocess
from pathlib import Path

from lab.daemon import require_own_network

BRIDGE = "lab0"
MACHINES = ipaddress.ip_network("198.18.0.0/16")  # where the cloud stand-in takes its addresses from
HOST = str(MACHINES[-2])
PODS = "10.244.0.0/16"
_SERVICES = "10.96.0.0/16"


def set_up() -> None:
    """Refuses a namespace that has any network already, since kube-proxy rewrites its rules."""
    require_own_network("make test-real")
    ip("link set lo up")
    ip(f"link add name {BRIDGE} type bridge")
    ip(f"address add {HOST}/{MACHINES.prefixlen} dev {BRIDGE}")
    ip(f"link set {BRIDGE} address 02:00:00:00:ff:fe up")
    ip(f"route add {_SERVICES} dev {BRIDGE}")
    # This setting is the namespace's own. Guests reach each other's pods through the host.
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def number_of(address: str) -> int:
    return int(ipaddress.ip_address(address)) - int(MACHINES[0])


def pod_range(address: str) -> str:
    return f"10.244.{number_of(address)}.0/24"


def plug_in(address: str) -> str:
    """Gives the name of a machine's tap device."""
    tap = f"tap{number_of(address)}"
    if tap not in (name for _, name in socket.if_nameindex()):
        ip(f"tuntap add name {tap} mode tap")
        ip(f"link set {tap} master {BRIDGE} up")
        ip(f"route add {pod_range(address)} via {address}")
    return tap


def ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
