"""The calls of GKE and of Compute Engine. The discovery documents route them, and judge both directions."""

from collections.abc import Mapping
from typing import Any

from aiohttp import web

from lab.backends.gke.identity import SCOPE, Identity
from lab.backends.gke.pools import CLUSTER, PROJECT, REGION, ZONES, NodePools
from lab.backends.gke.spec import discovery, without_zeros
from lab.cluster import Cluster
from lab.harness import Lab
from lab.loop import Json
from lab.managed.cloud import Pool, RefusalError

CLUSTER_ID = f"projects/{PROJECT}/locations/{REGION}/clusters/{CLUSTER}"
_PAGE_SIZE = 2


class Gke(NodePools):
    example = "gke-yaml"

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        super().__init__(lab, cluster)
        self.identity = Identity()
        self.has_only_a_name = False  # and no IP endpoint
        self.exclusion_end = "2200-01-01T00:00:00Z"
        for name in ("container", "compute"):
            discovery(name)  # too slow to read on the lab's loop

    def endpoints(self) -> dict[str, str]:
        """The variables that lead to it, with no credentials."""
        return {
            "GOOGLE_CONTAINER_CUSTOM_ENDPOINT": f"{self.url}/v1/",
            "GOOGLE_COMPUTE_CUSTOM_ENDPOINT": f"{self.url}/compute/v1/",
            "GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT": f"{self.url}/v1/",
            "GCE_METADATA_HOST": self.metadata_url.removeprefix("http://"),
            "SSL_CERT_FILE": str(self.authority_file),
        }

    def environment(self) -> dict[str, str]:
        return self.endpoints() | {"GOOGLE_OAUTH_ACCESS_TOKEN": self.identity.issue("token", SCOPE)}

    def config(self) -> Json:
        return self.location() | {"instanceType": next(iter(self.cores))}

    def location(self) -> Json:
        return {"project": PROJECT, "location": REGION, "cluster": CLUSTER}

    def stage(self) -> Json:
        return {"cluster": CLUSTER_ID}

    def opens_cluster(self, token: str) -> bool:
        return self.identity.accepts(token, SCOPE)

    def error_body(self, refusal: RefusalError) -> Any:
        error: Json = {"code": refusal.status, "message": str(refusal)}
        if not refusal.code.isupper():
            return {"error": error | {"errors": [{"reason": refusal.code, "message": str(refusal)}]}}
        if refusal.code == "FAILED_PRECONDITION" and not self.contrary:
            error["details"] = [
                {
                    "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                    "reason": "CLUSTER_ALREADY_HAS_OPERATION",
                }
            ]
        return {"error": error | {"status": refusal.code}}

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        if (reply := await self.identity.answer(request)) is not None:
            return reply
        if not self.identity.accepts_request(request):
            raise RefusalError(401, "UNAUTHENTICATED", "Request had invalid authentication credentials")
        is_compute = request.path.startswith("/compute/")
        spec = discovery("compute" if is_compute else "container")
        found = spec.find(request.method, request.path)
        if found is None or spec.unknown_parameters(found[0], set(request.query)):
            self.violations.append(f"Google has no call {request.method} {request.path_qs}")
            return web.Response(status=404, text="<html>Not found</html>")
        method, (project, *names) = found
        if project != PROJECT:
            raise RefusalError(403, "PERMISSION_DENIED", f"Permission denied on resource project {project}")
        body = await request.json() if "request" in method else {}
        if departures := list(spec.departures(body, method["request"])) if body else []:
            self.violations += departures
            raise RefusalError(400, "INVALID_ARGUMENT", departures[0])
        call = ".".join(method["id"].split(".")[-2:])
        answer = (
            self._of_compute(call, names, request.query, body)
            if is_compute
            else self._of_container(call, names, body)
        )
        self.violations += spec.departures(answer, method["response"])
        return web.json_response(without_zeros(answer))

    def _of_container(self, call: str, names: list[str], body: Json) -> Json:
        if call == "operations.get":
            return self.operations[names[1]]
        if not self.exists or names[:2] != [REGION, CLUSTER]:
            raise RefusalError(404, "NOT_FOUND", f"Not found: {CLUSTER_ID}.")
        match call:
            case "clusters.get":
                return self._cluster()
            case "nodePools.list":
                return {"nodePools": [self.view_of(pool) for pool in self.all]}
            case "nodePools.create":
                return self.create(body["nodePool"])
            case "nodePools.get":
                return self.view_of(self.named(names[2]))
            case "nodePools.update" | "nodePools.setAutoscaling" | "nodePools.setManagement":
                return self.update(self.named(names[2]), body)
            case "nodePools.delete":
                return self.delete(self.named(names[2]))
        raise AssertionError(f"the stand-in lacks {call}")

    def _of_compute(self, call: str, names: list[str], query: Mapping[str, str], body: Json) -> Json:
        match call, names:
            case "zoneOperations.get", [_, name]:
                return self.operations[name]
            case "regions.get", _:
                return {
                    "name": REGION,
                    "quotas": [
                        {
                            "metric": "CPUS",
                            "limit": float(self.core_quota),
                            "usage": float(self.cores_in_use()),
                        }
                    ],
                }
            case "machineTypes.get", [zone, name]:
                if name not in self.cores or zone not in ZONES:
                    raise RefusalError(404, "notFound", f"The resource '{name}' was not found")
                cores, gpu = (
                    self.cores[name],
                    {"guestAcceleratorType": "nvidia-l4", "guestAcceleratorCount": 1},
                )
                gpus = [gpu] if name.startswith("g2-") else []
                return {"name": name, "guestCpus": cores, "memoryMb": cores << 12, "accelerators": gpus}
            case "instanceGroupManagers.list", [zone]:
                return {
                    "items": [
                        self._group(pool, zone) for pool in self.all if zone in pool.document["locations"]
                    ]
                }
            case "instanceGroupManagers.get", [zone, name]:
                return self._group(self.with_group(name, zone), zone)
            case "instanceGroupManagers.listManagedInstances", [zone, name]:
                return self._instances(self.with_group(name, zone), zone, query.get("pageToken", ""))
            case "instanceGroupManagers.createInstances", [zone, name]:
                added = [instance["name"] for instance in body["instances"]]
                return self.create_instances(self.with_group(name, zone), zone, added)
            case "instanceGroupManagers.deleteInstances", [zone, name]:
                return self.delete_instances(self.with_group(name, zone), zone, body["instances"])
        raise AssertionError(f"the stand-in lacks {call}")

    def _group(self, pool: Pool, zone: str) -> Json:
        name = self.group_name_of(pool)
        link = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/zones/{zone}/instanceGroups/{name}"
        return {
            "name": name,
            "baseInstanceName": f"gke-{CLUSTER}-{pool.name}",
            "targetSize": sum(member.zone == zone for member in pool.staying),
            "instanceGroup": link,
        }

    def _instances(self, pool: Pool, zone: str, after: str) -> Json:
        members = sorted(
            (m for m in pool.members if m.zone == zone and m.machine.name > after),
            key=lambda m: m.machine.name,
        )
        folder = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/zones/{zone}/instances/"
        page = [
            {
                "name": m.machine.name,
                "instance": folder + m.machine.name,
                "currentAction": "DELETING" if m.leaving else "NONE",
            }
            for m in members[:_PAGE_SIZE]
        ]
        return {
            "managedInstances": page,
            "nextPageToken": page[-1]["name"] if len(members) > _PAGE_SIZE else "",
        }

    def _cluster(self) -> Json:
        address = self.cluster.url.removeprefix("https://")
        options = {"scope": "NO_MINOR_OR_NODE_UPGRADES"}
        exclusion = {"nodes": {"maintenanceExclusionOptions": options, "endTime": self.exclusion_end}}
        return {
            "name": CLUSTER,
            "status": "RUNNING",
            "locations": ZONES,
            "currentMasterVersion": self.full_version,
            "endpoint": "127.0.0.1:9" if self.has_only_a_name else address,
            "masterAuth": {"clusterCaCertificate": self.authority_data()},
            "controlPlaneEndpointsConfig": {
                "ipEndpointsConfig": {"enabled": not self.has_only_a_name},
                "dnsEndpointConfig": {"endpoint": address, "allowExternalTraffic": self.has_only_a_name},
            },
            "releaseChannel": {"channel": "REGULAR"} if self.has_release_channel else {},
            "maintenancePolicy": {
                "window": {"maintenanceExclusions": {} if self.upgrades_by_itself else exclusion}
            },
            "ipAllocationPolicy": {"useIpAliases": True, "clusterSecondaryRangeName": "pods"},
            "defaultMaxPodsConstraint": {"maxPodsPerNode": "110"},
            "nodePools": [self.view_of(pool) for pool in self.all],
        }
