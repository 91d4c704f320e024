"""Security groups. Nothing comes in unless a rule of one of the machine's groups admits it."""

import ipaddress
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from lab.loop import Json

_CALICO_PORT = 4789  # UDP. Pods on different nodes talk through this tunnel.


@dataclass(eq=False)
class SecurityGroup:
    name: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    rules: list[Json] = field(default_factory=list)

    def admit(self, protocol: str, ports: tuple[int, int], source: Json) -> None:
        """`source` has the API's `security-group` or `network`."""
        span = {"start-port": ports[0], "end-port": ports[1]}
        self.rules.append({"flow-direction": "ingress", "protocol": protocol, **span, **source})

    def admit_nodes_of(self, other: "SecurityGroup") -> None:
        source = {"security-group": {"id": other.id}}
        self.admit("udp", (_CALICO_PORT, _CALICO_PORT), source)
        self.admit("tcp", (10250, 10250), source)

    def view(self) -> Json:
        return {"id": self.id, "name": self.name} | ({"rules": self.rules} if self.rules else {})


def admit_pod_traffic(groups: Sequence[SecurityGroup], senders_groups: Sequence[str], sender: str) -> bool:
    for rule in (rule for group in groups for rule in group.rules):
        if rule["protocol"] != "udp" or not rule["start-port"] <= _CALICO_PORT <= rule["end-port"]:
            continue
        if "network" in rule and ipaddress.ip_address(sender) in ipaddress.ip_network(rule["network"]):
            return True
        if rule.get("security-group", {}).get("id") in senders_groups:
            return True
    return False
