"""A cloud's load balancer that the provider cannot ask. Its controller follows the Nodes, and it is slow."""

import asyncio
import time

from lab.cluster import Cluster
from lab.kube import Informer
from lab.loop import on_loop

_EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
_TICK_SECONDS = 0.1


class NodeBalancer:
    """Takes `lag_seconds` to add a node that passes its health check, and as long to drop one."""

    @on_loop
    def __init__(self, cluster: Cluster, service: str, lag_seconds: float) -> None:
        self.service = service
        self._cluster = cluster
        self._lag_seconds = lag_seconds
        self._members: set[str] = set()
        self._differs_since: dict[str, float] = {}
        self._nodes = Informer(cluster.client, "Node")
        cluster.tasks.spawn(self._nodes.follow())
        cluster.tasks.spawn(self._follow())
        cluster.balancers.append(self)

    def healthy_nodes(self) -> list[str]:
        return sorted(self._members)

    def _passes(self, node: str) -> bool:
        proxy = self._cluster.proxy
        on_node = node if proxy.is_local(self.service) else None
        is_alive = self._cluster.nodes.machines[node].alive
        return is_alive and any(endpoint.ready for endpoint in proxy.endpoints(self.service, on_node))

    async def _follow(self) -> None:
        while True:
            listed = (node["metadata"] for node in self._nodes.objects.values())
            wanted = {
                meta["name"]
                for meta in listed
                if _EXCLUDED not in meta["labels"] and self._passes(meta["name"])
            }
            now = time.monotonic()
            self._differs_since = {
                name: self._differs_since.get(name, now) for name in wanted ^ self._members
            }
            self._members ^= {
                name for name, since in self._differs_since.items() if now - since >= self._lag_seconds
            }
            await asyncio.sleep(_TICK_SECONDS)
