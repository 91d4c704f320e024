"""The calls of Kapsule, and the Instance API's lists of server types."""

import base64
from collections.abc import Mapping
from typing import Any

import yaml
from aiohttp import web

from lab.backends.scaleway.pools import CLUSTER_ID, REGION, Pools
from lab.cluster import Cluster
from lab.harness import Lab
from lab.loop import Json
from lab.managed.cloud import Member, Pool, RefusalError

SECRET_KEY = "5ca1e3a7-0000-4000-8000-00000000cafe"
_LARGEST_PAGE = 2


class Kapsule(Pools):
    example = "scaleway-yaml"

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        super().__init__(lab, cluster)
        self.keys = {SECRET_KEY}
        self.out_of_stock: set[str] = set()

    def endpoints(self) -> dict[str, str]:
        """The variables that lead to it, with no credentials."""
        return {"SCW_API_URL": self.url, "SSL_CERT_FILE": str(self.authority_file)}

    def environment(self) -> dict[str, str]:
        return self.endpoints() | {"SCW_SECRET_KEY": SECRET_KEY}

    def config(self) -> Json:
        return self.location() | {"instanceType": next(iter(self.cores))}

    def location(self) -> Json:
        return {"clusterId": f"{REGION}/{CLUSTER_ID}"}

    def stage(self) -> Json:
        return {"region": REGION, "cluster": CLUSTER_ID}

    def opens_cluster(self, token: str) -> bool:
        return token in self.keys

    def error_body(self, refusal: RefusalError) -> Any:
        first, _, rest = str(refusal).replace(": ", " ", 1).partition(" ")
        if refusal.code == "not_found":
            return {
                "message": "resource is not found",
                "resource": first,
                "resource_id": rest,
                "type": "not_found",
            }
        if refusal.code == "invalid_arguments":
            details = [{"argument_name": first, "reason": "constraint", "help_message": rest}]
            return {"message": "invalid argument(s)", "details": details, "type": refusal.code}
        if refusal.code == "quotas_exceeded":
            return {
                "message": "quota(s) exceeded for this resource",
                "details": [{"resource": first}],
                "type": refusal.code,
            }
        return {"message": str(refusal)} | ({"type": refusal.code} if refusal.code else {})

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.headers.get("X-Auth-Token") not in self.keys:
            raise RefusalError(401, "denied_authentication", "authentication is denied")
        body = await request.json() if await request.read() else {}
        return web.json_response(self.call(request.method, request.path, request.query, body))

    def call(self, method: str, path: str, query: Mapping[str, str], body: Json) -> Json:
        match method, path.split("/")[1:]:
            case "GET", ["instance", "v1", "zones", _, "products", "servers", *rest]:
                start = (int(query.get("page", 1)) - 1) * 3
                describe = self._availability if rest else self._server_type
                return {"servers": {name: describe(name) for name in list(self.cores)[start : start + 3]}}
            case _, ["k8s", "v1", "regions", _, "clusters", id_, *rest]:
                if id_ != CLUSTER_ID or not self.exists:
                    raise RefusalError(404, "not_found", f"cluster {id_}")
                return self._of_cluster(method, rest, query, body)
            case _, ["k8s", "v1", "regions", _, "pools", id_, *rest]:
                return self._of_pool(method, self.with_id(id_), rest, body)
            case "DELETE", ["k8s", "v1", "regions", _, "nodes", id_]:
                for pool, member in self._members():
                    if member.machine.id == id_:
                        self.delete_node(pool, member)
                        return self._node(pool, member)
                raise RefusalError(404, "not_found", f"node {id_}")
        raise AssertionError(f"the stand-in lacks {method} {path}")

    def _of_cluster(self, method: str, rest: list[str], query: Mapping[str, str], body: Json) -> Json:
        match method, rest:
            case "GET", []:
                automatic = {"enabled": self.upgrades_by_itself}
                return {
                    "region": REGION,
                    "id": CLUSTER_ID,
                    "name": "dev",
                    "status": "ready",
                    "version": self.version,
                    "auto_upgrade": automatic,
                }
            case "GET", ["kubeconfig"]:
                config = yaml.safe_load(self.cluster.kubeconfig())
                config["users"][0]["user"] = {
                    "token": "REDACTED" if query.get("redacted") == "true" else "legacy"
                }
                return {
                    "name": "kubeconfig.yaml",
                    "content": base64.b64encode(yaml.safe_dump(config).encode()).decode(),
                }
            case "GET", ["pools"]:
                return _page("pools", [self.view_of(pool) for pool in self.all], query)
            case "GET", ["nodes"]:
                nodes = [
                    self._node(*entry)
                    for entry in self._members()
                    if query.get("pool_id", entry[0].id) == entry[0].id
                ]
                return _page("nodes", nodes, query)
            case "POST", ["pools"]:
                return self.view_of(self.create(body))
        raise AssertionError(f"the stand-in lacks {method} {rest} for a cluster")

    def _of_pool(self, method: str, pool: Pool, rest: list[str], body: Json) -> Json:
        match method, rest:
            case "GET", ["user-data"]:
                return {"user_data": [{"key": key} for key in pool.document.get("user_data", {})]}
            case "PATCH", []:
                self.update(pool, body)
            case "PUT", ["set-labels" | "set-taints" | "set-startup-taints" as action]:
                self.set_list(pool, action.removeprefix("set-").replace("-", "_"), body)
            case "DELETE", []:
                self.delete(pool)
            case _:
                assert (method, rest) == ("GET", []), f"the stand-in lacks {method} {rest} for a pool"
        return self.view_of(pool)

    def _members(self) -> list[tuple[Pool, Member]]:
        return [(pool, member) for pool in self.all for member in pool.members]

    def _node(self, pool: Pool, member: Member) -> Json:
        machine = member.machine
        is_going = member.leaving or pool.document.get("status") == "deleting"
        return {
            "region": REGION,
            "id": machine.id,
            "cluster_id": CLUSTER_ID,
            "pool_id": pool.id,
            "name": machine.name,
            "created_at": pool.document["created_at"],
            "updated_at": pool.document["updated_at"],
            "status": "deleting" if is_going else "ready" if machine.joined else "creating",
            "conditions": {},
            "public_ip_v4": machine.address,
            "public_ip_v6": None,
            "error_message": "",
            "provider_id": machine.provider_id if machine.joined else "",
        }

    def _server_type(self, name: str) -> Json:
        local = {"l_ssd": {"min_size": 0, "max_size": 800 * 10**9 if self.has_local_storage(name) else 0}}
        return {
            "ncpus": self.cores[name],
            "ram": self.cores[name] << 32,
            "gpu": 0,
            "arch": "x86_64",
            "per_volume_constraint": local,
        }

    def _availability(self, name: str) -> Json:
        return {"availability": "shortage" if name in self.out_of_stock else "available"}


def _page(key: str, items: list[Json], query: Mapping[str, str]) -> Json:
    size = min(int(query.get("page_size", 20)), _LARGEST_PAGE)
    start = (int(query.get("page", 1)) - 1) * size
    return {"total_count": len(items), key: items[start : start + size]}
