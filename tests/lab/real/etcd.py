"""Three etcd members on the guests' shared disks, and a client that writes to them."""

import asyncio
import base64
import itertools
import time
import uuid
from typing import Self

import aiohttp

from lab import workloads
from lab.cluster import Cluster
from lab.loop import Json, Tasks, on_loop, run
from lab.real.guests import SHARED_DISKS
from lab.real.programs import running

MEMBERS = len(SHARED_DISKS)
QUORUM = MEMBERS // 2 + 1
_CLIENT_ADDRESS = "10.96.0.30"
_WRITES_PER_SECOND = 2
_TIMEOUT = aiohttp.ClientTimeout(total=10)


def _member_address(index: int | str) -> str:
    """The guests have no DNS, so each member has a Service at a known address."""
    return f"10.96.0.2{index}"


def _service(name: str, address: str, port: int, spec: Json) -> Json:
    spec = spec | {"clusterIP": address, "ports": [{"port": port}]}
    return {"kind": "Service", "metadata": {"name": name}, "spec": spec}


def _volume(index: int) -> Json:
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "claimRef": {"namespace": "default", "name": f"data-etcd-{index}"},
        "flexVolume": {"driver": "lab/disk", "options": {"device": SHARED_DISKS[index]}},
    }
    return {"kind": "PersistentVolume", "metadata": {"name": f"etcd-{index}"}, "spec": spec}


def _stateful_set() -> Json:
    peers = ",".join(f"etcd-{index}=http://{_member_address(index)}:2380" for index in range(MEMBERS))
    arguments = [
        "--name=etcd-$(INDEX)",
        "--data-dir=/data/etcd",
        f"--initial-cluster={peers}",
        f"--initial-advertise-peer-urls=http://{_member_address('$(INDEX)')}:2380",
        f"--advertise-client-urls=http://{_CLIENT_ADDRESS}:2379",
        "--listen-peer-urls=http://0.0.0.0:2380",
        "--listen-client-urls=http://0.0.0.0:2379",
        # An emulated CPU misses the default heartbeat.
        "--heartbeat-interval=500",
        "--election-timeout=5000",
        "--pre-vote",
    ]
    index = {"fieldRef": {"fieldPath": "metadata.labels['apps.kubernetes.io/pod-index']"}}
    container = {
        "env": [{"name": "INDEX", "valueFrom": index}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    pod = running("etcd", arguments, {"port": 2379, "path": "/health"}, container)
    pod["pod_spec"]["enableServiceLinks"] = False  # etcd would take ETCD_* for its own settings
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = {
        "podManagementPolicy": "Parallel",
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    return workloads.stateful_set("etcd", MEMBERS, spec, **pod)


def members() -> list[Json]:
    """With no PodDisruptionBudget."""
    items = [_service("etcd", _CLIENT_ADDRESS, 2379, {"selector": {"app": "etcd"}})]
    for index in range(MEMBERS):
        name = f"etcd-{index}"
        spec = {"selector": {"statefulset.kubernetes.io/pod-name": name}, "publishNotReadyAddresses": True}
        items += [_service(name, _member_address(index), 2380, spec), _volume(index)]
    return [*items, _stateful_set()]


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


async def _call(method: str, body: Json) -> Json:
    url = f"http://{_CLIENT_ADDRESS}:2379/v3/kv/{method}"
    async with aiohttp.request("POST", url, json=body, timeout=_TIMEOUT, raise_for_status=True) as reply:
        answer: Json = await reply.json()
        return answer


class Writer:
    """Writes a new key twice a second from `with` to its end, and counts the members that are up."""

    def __init__(self, cluster: Cluster) -> None:
        self.acknowledged: set[str] = set()
        self.failures: list[str] = []
        self.fewest_members = MEMBERS
        self._cluster = cluster
        self._prefix = uuid.uuid4().hex
        self._tasks = Tasks()
        self._writing = True
        self._acknowledged_at: list[float] = []

    @on_loop
    def __enter__(self) -> Self:
        self._acknowledged_at.append(time.monotonic())
        self._sender = self._tasks.spawn(self._send())
        return self

    def __exit__(self, *_: object) -> None:
        run(self._finish())
        assert not self._tasks.crashes, self._tasks.crashes

    @property
    def longest_pause(self) -> float:
        """The most seconds that passed with no write acknowledged."""
        return max(later - earlier for earlier, later in itertools.pairwise(self._acknowledged_at))

    def lost(self) -> set[str]:
        """The acknowledged keys that etcd does not have."""
        # 0 is the character after /.
        keys = {"key": _encoded(self._prefix + "/"), "range_end": _encoded(self._prefix + "0")}
        stored = run(_call("range", keys)).get("kvs", [])
        return self.acknowledged - {entry["key"] for entry in stored}

    async def _finish(self) -> None:
        self._writing = False
        self._acknowledged_at.append(time.monotonic())
        await self._sender

    async def _send(self) -> None:
        numbers = itertools.count()
        async with asyncio.TaskGroup() as writes:
            while self._writing:
                writes.create_task(self._put(_encoded(f"{self._prefix}/{next(numbers)}")))
                self.fewest_members = min(self.fewest_members, self._members_up())
                await asyncio.sleep(1 / _WRITES_PER_SECOND)

    async def _put(self, key: str) -> None:
        try:
            await _call("put", {"key": key})
        except (aiohttp.ClientError, TimeoutError) as error:
            seconds = time.monotonic() - self._acknowledged_at[0]
            self.failures.append(f"at {seconds:.0f} s: {type(error).__name__}: {error}")
        else:
            self.acknowledged.add(key)
            self._acknowledged_at.append(time.monotonic())

    def _members_up(self) -> int:
        """A withdrawn member still votes, so this goes by the container and not by the pod."""
        return sum(
            pod["metadata"]["name"].startswith("etcd-")
            and "deletionTimestamp" not in pod["metadata"]
            and any(container["ready"] for container in pod["status"].get("containerStatuses", []))
            for pod in self._cluster.pod_informer.objects.values()
        )
