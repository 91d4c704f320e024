"""The resource manager's calls, with AKS's limits on them."""

import base64
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import yaml
from aiohttp import web

from lab.backends.aks import identity
from lab.backends.aks.pools import CLUSTER_ID, REGION, SUBNET, SUBSCRIPTION, AgentPools
from lab.backends.aks.spec import departures
from lab.cluster import Cluster
from lab.harness import Lab
from lab.loop import Json
from lab.managed.cloud import Pool, RefusalError

CLUSTER_APPLICATION = "6dae42f8-4368-4678-94ff-3960e28e3630"
_OPERATIONS = f"{SUBSCRIPTION}/providers/Microsoft.ContainerService/locations/{REGION}/operations/"
_COMPUTE = f"{SUBSCRIPTION}/providers/Microsoft.Compute"
_SIGNATURE = "t=638&s=a%2Bb%3D"  # an operation's URL is signed, and counts only as it was given
_PAGE_SIZE = 1


class _Bucket:
    def __init__(self) -> None:
        self._spent, self._at = 0.0, time.monotonic()

    def take(self, size: int, seconds_each: float) -> None:
        now = time.monotonic()
        self._spent, self._at = max(0.0, self._spent - (now - self._at) / seconds_each), now
        if self._spent + 1 > size:
            wait = math.ceil((self._spent + 1 - size) * seconds_each)
            raise RefusalError(429, "Throttled", "The request limit has been exceeded", wait)
        self._spent += 1


class Aks(AgentPools):
    example = "aks-yaml"

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        super().__init__(lab, cluster)
        self.identity = identity.Identity()
        self.uses_entra = True
        self._buckets: defaultdict[str, _Bucket] = defaultdict(_Bucket)

    def endpoints(self) -> dict[str, str]:
        """The variables that lead to it, with no credentials."""
        return {
            "ARM_METADATA_HOSTNAME": self.url.removeprefix("https://"),
            "AZURE_POD_IDENTITY_AUTHORITY_HOST": self.metadata_url,
            "SSL_CERT_FILE": str(self.authority_file),
        }

    def environment(self) -> dict[str, str]:
        login = {
            "ARM_TENANT_ID": identity.TENANT,
            "ARM_CLIENT_ID": identity.CLIENT,
            "ARM_CLIENT_SECRET": identity.SECRET,
        }
        return self.endpoints() | login

    def config(self) -> Json:
        return {"clusterId": CLUSTER_ID, "instanceType": next(iter(self.cores))}

    def location(self) -> Json:
        return {"kubernetesClusterId": CLUSTER_ID}

    def stage(self) -> Json:
        return {"cluster": CLUSTER_ID}

    def opens_cluster(self, token: str) -> bool:
        return self.identity.accepts(token, CLUSTER_APPLICATION)

    def error_body(self, refusal: RefusalError) -> Any:
        error = {"code": refusal.code or "InternalError", "message": str(refusal)}
        return error | {"subcode": ""} if self.contrary else {"error": error}

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if (reply := await self.identity.answer(request)) is not None:
            return reply
        if request.path == "/metadata/endpoints":
            return web.json_response(self._environment())
        if not self.identity.accepts(
            request.headers.get("Authorization", "").removeprefix("Bearer "), self.url
        ):
            raise RefusalError(401, "InvalidAuthenticationToken", "The access token is invalid")
        if "api-version" not in request.query:
            raise RefusalError(
                400, "MissingApiVersionParameter", "The api-version query parameter is required"
            )
        path = request.path.lower()
        if not path.startswith(SUBSCRIPTION):
            raise RefusalError(404, "SubscriptionNotFound", "The subscription could not be found")
        if path.startswith(_OPERATIONS.lower()) and request.raw_path.endswith(_SIGNATURE):
            self._buckets["operations"].take(200, 0.5)
            return web.json_response(self.operations[path.rpartition("/")[2]])
        if (listed := self._of_other_providers(path)) is not None:
            return web.json_response({"value": listed})
        if not (self.exists and f"{path}/".startswith(CLUSTER_ID.lower() + "/")):
            raise RefusalError(404, "ResourceNotFound", "The resource was not found")
        body = await request.json() if await request.read() else {}
        return self._of_cluster(request, path[len(CLUSTER_ID) :].split("/")[1:], body)

    def _of_cluster(self, request: web.BaseRequest, parts: Sequence[str], body: Json) -> web.Response:
        if request.method == "PUT":
            self._buckets["PUT " + parts[-1]].take(20, 60)
        else:
            self._buckets["others" if parts else "cluster"].take(60, 1)
        match request.method, parts:
            case "GET", []:
                return web.json_response(self._checked(self._cluster(), "ManagedCluster"))
            case "POST", ["listclusterusercredential"]:
                value = base64.b64encode(self._kubeconfig().encode()).decode()
                return web.json_response({"kubeconfigs": [{"name": "clusterUser", "value": value}]})
            case "GET", ["availableagentpoolversions"]:
                return web.json_response(
                    {"properties": {"agentPoolVersions": [{"kubernetesVersion": self.version}]}}
                )
            case "GET", ["agentpools"]:
                return self._page(
                    request, [self._checked(self.view_of(pool), "AgentPool") for pool in self.all]
                )
            case "GET", ["agentpools", name]:
                return web.json_response(self._checked(self.view_of(self.named(name)), "AgentPool"))
            case "GET", ["agentpools", name, "machines"]:
                return self._page(request, self._machines(self.named(name)), 50)
            case "PUT", ["agentpools", name]:
                return self._put(request, name, self._checked(body, "AgentPool")["properties"])
            case "POST", ["agentpools", name, "deletemachines"]:
                names = self._checked(body, "AgentPoolDeleteMachinesParameter")["machineNames"]
                return web.Response(
                    status=202, headers=self._following(self.delete_machines(self.named(name), names))
                )
            case "DELETE", ["agentpools", name]:
                self._require_match(request, self.named(name))
                return web.Response(status=202, headers=self._following(self.delete(self.named(name))))
        self.violations.append(f"AKS has no call {request.method} {request.path}")
        raise RefusalError(400, "BadRequest", "No such call")

    def _put(self, request: web.BaseRequest, name: str, properties: Json) -> web.Response:
        exists = any(pool.name == name for pool in self.all)
        if exists:
            self._require_match(request, self.named(name))
        elif self.is_busy():
            raise RefusalError(409, "OperationNotAllowed", "Another operation is in progress")
        elif "If-Match" in request.headers:
            raise RefusalError(412, "PreconditionFailed", "The pool does not exist")
        operation = self.update(self.named(name), properties) if exists else self.create(name, properties)
        view = self._checked(self.view_of(self.named(name)), "AgentPool")
        return web.json_response(view, status=200 if exists else 201, headers=self._following(operation))

    def _require_match(self, request: web.BaseRequest, pool: Pool) -> None:
        tag = pool.document["eTag"]
        if request.headers.get("If-None-Match") == "*" or request.headers.get("If-Match", tag) != tag:
            raise RefusalError(412, "PreconditionFailed", "The ETag does not match")

    def _following(self, operation: str) -> dict[str, str]:
        url = f"{self.url}{_OPERATIONS}{operation}?api-version=2025-03-01&{_SIGNATURE}"
        return {"Azure-AsyncOperation": url, "Retry-After": "1"}

    def _checked(self, document: Json, model: str) -> Json:
        self.violations += departures(document, model)
        return document

    def _page(self, request: web.BaseRequest, items: list[Json], size: int = _PAGE_SIZE) -> web.Response:
        after = request.query.get("skipToken", "")
        rest = sorted((item for item in items if item["name"] > after), key=lambda item: item["name"])
        page: Json = {"value": rest[:size]}
        if len(rest) > size:
            page["nextLink"] = str(request.url.update_query(skipToken=rest[size - 1]["name"]))
        return web.json_response(page)

    def _machines(self, pool: Pool) -> list[Json]:
        machines = (
            {"name": name, "properties": {"resourceId": self.resource_id_of(pool, name)}}
            for name in pool.nodes
        )
        return [self._checked(machine, "Machine") for machine in machines]

    def _cluster(self) -> Json:
        channel = "NodeImage" if self.upgrades_by_itself else "None"
        properties = {
            "provisioningState": "Succeeded",
            "kubernetesVersion": self.version.rpartition(".")[0],
            "currentKubernetesVersion": self.version,
            "agentPoolProfiles": [{"name": "default", "type": "VirtualMachineScaleSets", "mode": "System"}],
            "networkProfile": {"networkPlugin": "azure"},
            "autoUpgradeProfile": {"upgradeChannel": "none", "nodeOSUpgradeChannel": channel},
        }
        return {"id": CLUSTER_ID, "name": "dev", "location": REGION, "properties": properties}

    def _kubeconfig(self) -> str:
        config = yaml.safe_load(self.cluster.kubeconfig())
        if self.uses_entra:
            plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "kubelogin"}
            config["users"][0]["user"] = {
                "exec": plugin | {"args": ["get-token", "--server-id", CLUSTER_APPLICATION]}
            }
        return yaml.safe_dump(config)

    def _environment(self) -> Json:
        login = {
            "loginEndpoint": self.url,
            "audiences": [self.url],
            "tenant": "common",
            "identityProvider": "AAD",
        }
        return {
            "name": "Lab",
            "resourceManager": self.url + "/",
            "authentication": login,
            "microsoftGraphResourceId": self.url,
            "suffixes": {"keyVaultDns": "vault.invalid", "storage": "storage.invalid"},
        }

    def _of_other_providers(self, path: str) -> list[Json] | None:
        if path == f"{SUBSCRIPTION}/providers":
            return [{"namespace": "Microsoft.ContainerService", "registrationState": "Registered"}]
        if path == f"{_COMPUTE}/skus".lower():
            return [self._sku(name, cores) for name, cores in self.cores.items()]
        if path == f"{_COMPUTE}/locations/{REGION}/usages".lower():
            used = {"currentValue": self.cores_in_use(), "limit": self.core_quota, "unit": "Count"}
            return [used | {"name": {"value": name}} for name in ("cores", "lowPriorityCores")]
        if path == SUBNET.lower().replace("subnets/nodes", "usages"):
            return [
                {
                    "id": SUBNET,
                    "currentValue": float(self.addresses_in_use()),
                    "limit": float(self.subnet_size),
                }
            ]
        return None

    def _sku(self, name: str, cores: int) -> Json:
        able = {
            "vCPUs": cores,
            "MemoryGB": cores * 4,
            "CpuArchitectureType": "x64",
            "EphemeralOSDiskSupported": "ds" in name,
        }
        return {
            "resourceType": "virtualMachines",
            "name": name,
            "family": "standardDSv5Family",
            "locationInfo": [{"location": REGION, "zones": ["3", "1", "2"]}],
            "capabilities": [{"name": key, "value": str(value)} for key, value in able.items()],
            "restrictions": [],
        }
