"""One test's Kubernetes cluster: a clean control plane with simulated kubelets and a service proxy."""

import subprocess
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cached_property

from lab.api_proxy import ApiProxy
from lab.control_plane import ControlPlane
from lab.kube import Client, Informer, Kube, has_template_hash, is_ready
from lab.loop import Json, Tasks, on_loop, run, wait_until
from lab.nodes import Nodes
from lab.paths import tool
from lab.pki import ADMINS, MONTH
from lab.pods import Pods
from lab.service_proxy import ServiceProxy, name_of
from lab.witness import Balancer, Witness

MARK_PREFIX = "safenodepool/"
_PASSING_LABELS = (MARK_PREFIX + "leaving", MARK_PREFIX + "fence")  # the pool's own labels stay
NodesFactory = Callable[[Client, Client, Tasks], Nodes]


class Cluster:
    def __init__(self, plane: ControlPlane, make_nodes: NodesFactory = Nodes) -> None:
        self.plane = plane
        self.tasks = Tasks()
        # Separate connection pools, so that neither heartbeats nor tests queue behind pod updates.
        self._clients = kubelets, heartbeats, admin = Client(plane), Client(plane), Client(plane)
        self.client = admin  # for simulated parts that a test adds
        self.kube = Kube(admin)
        self.nodes = make_nodes(kubelets, heartbeats, self.tasks)
        self.pod_informer = Informer(kubelets, "Pod")
        self.pods = Pods(kubelets, self.pod_informer, self.nodes, self.tasks)
        self.proxy = ServiceProxy(admin, self.tasks)
        self.balancers: list[Balancer] = []
        self.clean_ups: list[Callable[[], Awaitable[None]]] = []
        self.url = plane.url
        self.tasks.spawn(self.pod_informer.follow())

    @cached_property
    def faults(self) -> ApiProxy:
        """From first use on, new kubeconfigs lead through this proxy."""
        proxy = ApiProxy(self.plane, self.tasks)
        self.url = proxy.url
        return proxy

    def kubeconfig(self, user: str = "admin", groups: Sequence[str] = ADMINS, ttl: int = MONTH) -> str:
        return self.plane.authority.kubeconfig(self.url, user, groups, ttl)

    def restricted_kubeconfig(self, user: str, rules: list[Json]) -> str:
        """A kubeconfig for a user who has just these ClusterRole rules."""
        self.kube.create({"kind": "ClusterRole", "metadata": {"name": user}, "rules": rules})
        self.kube.create(
            {
                "kind": "ClusterRoleBinding",
                "metadata": {"name": user},
                "roleRef": {"kind": "ClusterRole", "name": user},
                "subjects": [{"kind": "User", "name": user}],
            }
        )
        return self.kubeconfig(user, ())

    def kubectl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        flags = [f"--kubeconfig={self.plane.kubeconfig_path}", f"--cache-dir={self.plane.directory}/cache"]
        return subprocess.run([tool("kubectl"), *flags, *arguments], capture_output=True, text=True)

    def deploy(self, *items: Json, wait: bool = True) -> None:
        """Creates objects and their namespaces, and waits until those workloads are whole."""
        for namespace in {item["metadata"].get("namespace", "default") for item in items}:
            self._ensure_namespace(namespace)
        for item in items:
            self.kube.create(item)
        if wait:
            self.wait_until_whole(*items)

    def install_definitions(self, definitions: Iterable[Json]) -> None:
        for definition in definitions:
            self.kube.create(definition)
        established = self.kubectl("wait", "--for=condition=Established", "crd", "--all")
        assert established.returncode == 0, established.stderr

    def _ensure_namespace(self, name: str) -> None:
        if not self.kube.find("Namespace", name):
            self.kube.create({"kind": "Namespace", "metadata": {"name": name}})
            wait_until(lambda: self.kube.find("ServiceAccount", "default", name), "a service account")

    def wait_until_whole(self, *items: Json, timeout: float = 120) -> None:
        """Waits until these objects (default: all workloads) are ready, and the proxy knows it."""
        if not items:
            kinds = ("Deployment", "StatefulSet", "DaemonSet")
            items = tuple(item | {"kind": kind} for kind in kinds for item in self.kube.list(kind))
        pending = list(items)

        def done() -> bool:
            while pending and self._is_whole(pending[0]):
                pending.pop(0)
            return not pending

        wait_until(
            done, lambda: f"{pending[0]['kind']} {pending[0]['metadata']['name']} to be ready", timeout
        )
        wait_until(self._proxy_is_current, "the service proxy to catch up", timeout)

    def _is_whole(self, item: Json) -> bool:
        kind, meta = item["kind"], item["metadata"]
        if kind not in ("Deployment", "StatefulSet", "DaemonSet", "Job", "Pod", "PodDisruptionBudget"):
            return True
        found = self.kube.get(kind, meta["name"], meta.get("namespace", "default"))
        status = found["status"]
        if kind == "Pod":
            return is_ready(found)
        if kind == "Job":
            return bool(status.get("ready") or status.get("succeeded"))
        if kind == "PodDisruptionBudget":
            return bool(status.get("conditions"))
        if status.get("observedGeneration") != found["metadata"]["generation"]:
            return False
        if kind == "DaemonSet":
            return bool(status["numberReady"] == status["desiredNumberScheduled"])
        return bool(status.get("readyReplicas", 0) == status.get("replicas", 0) == found["spec"]["replicas"])

    def _proxy_is_current(self) -> bool:
        services = [service for service in self.kube.list("Service") if service["spec"].get("selector")]
        return all(self._routes_to_ready_pods(service) for service in services)

    @on_loop
    def _routes_to_ready_pods(self, service: Json) -> bool:
        namespace = service["metadata"]["namespace"]
        ready = {
            uid
            for uid, pod in self.pod_informer.objects.items()
            if pod["metadata"]["namespace"] == namespace
            and service["spec"]["selector"].items() <= pod["metadata"].get("labels", {}).items()
            and self.pods.answers(uid)
            and "deletionTimestamp" not in pod["metadata"]
        }
        name = name_of(namespace, service["metadata"]["name"])
        return name in self.proxy.services() and ready <= {e.pod_uid for e in self.proxy.targets(name)}

    def wait_for_nodes(self, names: Sequence[str]) -> None:
        """Waits until these nodes are Ready and have lost their start-up taint."""

        def usable(node: Json) -> bool:
            taints = [taint["key"] for taint in node["spec"].get("taints", [])]
            return is_ready(node) and "node.kubernetes.io/not-ready" not in taints

        def missing() -> set[str]:
            return set(names) - {n["metadata"]["name"] for n in self.kube.list("Node") if usable(n)}

        wait_until(lambda: not missing(), lambda: f"nodes {sorted(missing())}", timeout=180)

    def live_nodes(self) -> list[Json]:
        """The Nodes whose machines run. A deleted machine's Node lingers for a few seconds."""
        return [node for node in self.kube.list("Node") if self._is_live(node["metadata"]["name"])]

    def _is_live(self, node: str) -> bool:
        return node not in self.nodes.machines or self.nodes.machines[node].alive

    def placement(self, app: str = "") -> dict[str, str]:
        """Pod name to node name, without pods that are on their way out."""
        pods = self.kube.list("Pod", f"app={app}" if app else "")
        staying = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
        return {pod["metadata"]["name"]: pod["spec"].get("nodeName", "") for pod in staying}

    def leftovers(self) -> list[str]:
        """What a finished run must not leave: cordons, detached pods and its own marks."""
        found = []
        for node in self.live_nodes():
            name = node["metadata"]["name"]
            found += [f"node {name} has the mark {key}" for key in _marks(node)]
            if node["spec"].get("unschedulable"):
                found.append(f"node {name} is cordoned")
            lost = {"kubernetes.io/hostname", *getattr(self.nodes.machines.get(name), "labels", ())}
            found += [
                f"node {name} lacks the label {key}" for key in lost - node["metadata"]["labels"].keys()
            ]
        replica_sets = {item["metadata"]["name"] + "-" for item in self.kube.list("ReplicaSet")}
        for pod in self.kube.list("Pod"):
            meta = pod["metadata"]
            if "deletionTimestamp" in meta or not self._is_live(pod["spec"].get("nodeName", "")):
                continue
            found += [f"pod {meta['name']} has the mark {key}" for key in _marks(pod)]
            if meta.get("generateName") in replica_sets and not has_template_hash(pod):
                found.append(f"pod {meta['name']} is detached")
        return found

    def witness(self) -> Witness:
        return Witness(self)

    def close(self) -> None:
        async def stop() -> None:
            await self.tasks.cancel()
            if "faults" in vars(self):
                await self.faults.shut_down()
            for clean_up in self.clean_ups:
                await clean_up()
            for client in self._clients:
                await client.session.close()

        run(stop())


def _marks(item: Json) -> list[str]:
    meta = item["metadata"]
    keys = [*meta.get("annotations", {}), *(taint["key"] for taint in item["spec"].get("taints", []))]
    keys += [key for key in meta.get("labels", {}) if key in _PASSING_LABELS]
    return [key for key in keys if key.startswith(MARK_PREFIX) and key != MARK_PREFIX + "move"]
