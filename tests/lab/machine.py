"""A simulated machine: what a cloud hands to a kubelet."""

from collections.abc import Callable
from dataclasses import dataclass, field

from lab.loop import Json


@dataclass
class PodFault:
    """What goes wrong with matching pods on a machine."""

    workload: str = "*"  # a shell pattern for the workload's name
    stuck: str = ""  # the container waits with this reason, such as ImagePullBackOff
    crash_after: float | None = None  # seconds from turning ready to each crash
    crash_reason: str = "OOMKilled"
    extra_delay: float = 0  # added to the time until ready


@dataclass
class Behaviour:
    joins: bool = True
    turns_ready: bool = True
    boot_seconds: float = 0.2
    pod_faults: list[PodFault] = field(default_factory=list)
    taints: list[Json] = field(default_factory=list)  # beside the pool's, such as a CNI's start-up taint


@dataclass
class Machine:
    id: str
    name: str
    provider_id: str
    kubelet_version: str
    cpus: int
    memory: int
    address: str
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Json] = field(default_factory=list)
    max_pods: int = 110
    disk_gib: int = 50
    security_groups: list[str] | None = None  # None: its network is not simulated, and everyone admits it
    admits: Callable[["Machine"], bool] = lambda _: True  # the traffic of that machine's pods
    behaviour: Behaviour = field(default_factory=Behaviour)
    joined: bool = False
    alive: bool = True
    started_at: float = 0
    stopped_at: float | None = None

    def talks_with(self, other: "Machine") -> bool:
        return other is self or (self.admits(other) and other.admits(self))
