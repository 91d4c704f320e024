"""HAProxy in front of a NodePort Service. As with a cloud's balancer, its members follow the Nodes."""

import asyncio
from pathlib import Path

from lab.cluster import Cluster
from lab.daemon import start_daemon
from lab.kube import Informer
from lab.loop import Json, run, wait_until
from lab.real import network

_EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
_MOST_MACHINES = 16


class HaProxy:
    def __init__(
        self, cluster: Cluster, service: Json, directory: Path, port: int = 8000, check_seconds: int = 1
    ) -> None:
        """Returns once it has a healthy member. It takes the next port too."""
        self.url = f"http://127.0.0.1:{port}/"
        self._admin_port = port + 1
        name = f"haproxy-{port}"
        (directory / f"{name}.cfg").write_text(
            _configuration(service["spec"], port, self._admin_port, check_seconds)
        )
        self._process = start_daemon(["haproxy", "-db", "-f", f"{name}.cfg"], directory / f"{name}.log")
        self._nodes = Informer(cluster.client, "Node")
        cluster.clean_ups.append(self._stop)
        cluster.tasks.spawn(self._nodes.follow())
        wait_until(lambda: run(self._command("show info")), "HAProxy to start")
        cluster.tasks.spawn(self._follow_nodes())
        wait_until(self.members, "a healthy member")

    def members(self) -> list[str]:
        """The addresses of the nodes that it sends to."""
        rows = [line.split(",") for line in run(self._command("show stat")).splitlines() if line]
        table = [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
        healthy = (row for row in table if row["status"] == "UP" and row["check_status"].endswith("OK"))
        return [row["svname"] for row in healthy if row["weight"] != "0"]

    async def _follow_nodes(self) -> None:
        while True:
            wanted = {
                entry["address"]
                for node in self._nodes.objects.values()
                for entry in node["status"].get("addresses", [])
                if _EXCLUDED not in node["metadata"].get("labels", {})
            }
            weights = (f"set weight nodes/{address} {int(address in wanted)}" for address in _addresses())
            await self._command(";".join(weights))
            await asyncio.sleep(1)

    async def _command(self, text: str) -> str:
        """Empty while HAProxy does not listen."""
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", self._admin_port)
        except ConnectionRefusedError:
            return ""
        writer.write(text.encode() + b"\n")
        reply = await reader.read()
        writer.close()
        return reply.decode()

    async def _stop(self) -> None:
        self._process.kill()
        self._process.wait()


def _addresses() -> list[str]:
    return [str(network.MACHINES[number]) for number in range(1, _MOST_MACHINES + 1)]


def _configuration(service: Json, port: int, admin_port: int, check_seconds: int) -> str:
    """It never tries a request again, so that each failure shows."""
    node_port = service["ports"][0]["nodePort"]
    # As a cloud's does: by HTTP where kube-proxy answers for the node's pods, and else by connecting.
    check_port = service.get("healthCheckNodePort", node_port)
    check = "option httpchk GET /healthz" if check_port != node_port else ""
    servers = "".join(f"  server {address} {address}:{node_port}\n" for address in _addresses())
    return f"""
global
  maxconn 200
  log stdout format raw local0
  stats socket ipv4@127.0.0.1:{admin_port} level admin
listen nodes
  bind 127.0.0.1:{port}
  mode http
  log global
  option httplog
  option http-server-close
  {check}
  retries 0
  timeout connect 5s
  timeout client 30s
  timeout server 30s
  timeout check 5s
  default-server weight 0 check port {check_port} inter {check_seconds}s rise 2 fall 2
{servers}"""
