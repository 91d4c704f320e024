"""A network load balancer with one service, which is bound to one pool and checks its members."""

import asyncio
from collections import Counter

from lab.exoscale.model import Instance, Pool, new_id
from lab.loop import Json


class Balancer:
    def __init__(self, pool: Pool, service: str, manifest: Json, address: str, check_seconds: float) -> None:
        self.id, self.service_id = new_id(), new_id()
        self.pool = pool
        self.service = service
        self.address = address
        self.check_seconds = check_seconds  # shorter than any interval that the API can report
        self.retries = 1
        self._spec = manifest["spec"]
        self._healthy: set[str] = set()
        self._misses: Counter[str] = Counter()

    def _members(self) -> list[Instance]:
        return [instance for instance in self.pool.instances if instance.state == "running"]

    def healthy_nodes(self) -> list[str]:
        return [member.machine.name for member in self._members() if member.machine.name in self._healthy]

    def _passes(self, member: Instance) -> bool:
        proxy, machine = self.pool.cluster.kubernetes.proxy, member.machine
        if not (machine.alive and machine.joined and machine.behaviour.turns_ready):
            return False
        if proxy.is_local(self.service):
            return any(endpoint.ready for endpoint in proxy.endpoints(self.service, machine.name))
        return bool(proxy.targets(self.service))

    async def check_for_ever(self) -> None:
        while True:
            for member in self._members():
                name = member.machine.name
                self._misses[name] = 0 if self._passes(member) else self._misses[name] + 1
                if not self._misses[name]:
                    self._healthy.add(name)
                elif self._misses[name] >= self.retries:
                    self._healthy.discard(name)
            await asyncio.sleep(self.check_seconds)

    def service_view(self) -> Json:
        port = self._spec["ports"][0]
        check = {
            "mode": "tcp",
            "port": port["nodePort"],
            "interval": 5,
            "timeout": 2,
            "retries": self.retries,
        }
        if "healthCheckNodePort" in self._spec:
            check |= {"mode": "http", "uri": "/healthz", "port": self._spec["healthCheckNodePort"]}
        return {
            "id": self.service_id,
            "name": f"{self.service}-{port['port']}",
            "state": "running",
            "protocol": "tcp",
            "strategy": "round-robin",
            "port": port["port"],
            "target-port": port["nodePort"],
            "instance-pool": {"id": self.pool.instance_pool_id},
            "healthcheck": check,
            "healthcheck-status": [
                {
                    "public-ip": machine.address,
                    "status": "success" if machine.name in self._healthy else "failure",
                }
                for machine in (member.machine for member in self._members())
            ],
        }

    def view(self) -> Json:
        name = "k8s-" + self.service.replace("/", "-")
        return {
            "id": self.id,
            "name": name,
            "state": "running",
            "ip": self.address,
            "services": [self.service_view()],
        }
