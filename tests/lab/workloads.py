"""Builders for workloads. Each pod has the label `app: <name>`, by which the lab knows its workload."""

from collections.abc import Mapping
from typing import TypedDict, Unpack

from lab.loop import Json


class PodOptions(TypedDict, total=False):
    namespace: str
    ready_after: int  # default 1
    stop_after: int  # the preStop sleep; by default it has no hook
    cpu: str
    memory: str
    one_per_node: bool
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    pod_spec: Json  # merged into the pod's spec
    container: Json  # merged into its container


def _meta(name: str, options: PodOptions) -> Json:
    return {"name": name, "namespace": options.get("namespace", "default")}


def _selector(name: str) -> Json:
    return {"matchLabels": {"app": name}}


def _template(name: str, options: PodOptions) -> Json:
    requests = {"cpu": options.get("cpu", "50m"), "memory": options.get("memory", "64Mi")}
    container: Json = {
        "name": "main",
        "image": f"example.test/{name}:1",
        "resources": {"requests": requests},
        "readinessProbe": {"tcpSocket": {"port": 8080}, "initialDelaySeconds": options.get("ready_after", 1)},
    }
    if stop_after := options.get("stop_after"):
        container["lifecycle"] = {"preStop": {"sleep": {"seconds": stop_after}}}
    spec: Json = {"containers": [container | options.get("container", {})]}
    if options.get("one_per_node"):
        term = {"labelSelector": _selector(name), "topologyKey": "kubernetes.io/hostname"}
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    labels = {"app": name, **options.get("labels", {})}
    metadata = {"labels": labels, "annotations": dict(options.get("annotations", {}))}
    return {"metadata": metadata, "spec": spec | options.get("pod_spec", {})}


def _controller(kind: str, name: str, spec: Json, options: PodOptions) -> Json:
    base = {"selector": _selector(name), "template": _template(name, options)}
    return {"kind": kind, "metadata": _meta(name, options), "spec": base | spec}


def deployment(name: str, replicas: int = 1, spec: Json | None = None, **options: Unpack[PodOptions]) -> Json:
    return _controller("Deployment", name, {"replicas": replicas} | (spec or {}), options)


def stateful_set(
    name: str, replicas: int = 1, spec: Json | None = None, **options: Unpack[PodOptions]
) -> Json:
    return _controller(
        "StatefulSet", name, {"replicas": replicas, "serviceName": name} | (spec or {}), options
    )


def daemon_set(name: str, spec: Json | None = None, **options: Unpack[PodOptions]) -> Json:
    return _controller("DaemonSet", name, spec or {}, options)


def job(name: str, seconds: float, spec: Json | None = None, **options: Unpack[PodOptions]) -> Json:
    """A Job whose pod completes `seconds` after it turns ready."""
    template = _template(name, options)
    template["spec"].setdefault("restartPolicy", "Never")
    template["spec"]["containers"][0]["command"] = ["sleep", f"{seconds:g}"]
    return {"kind": "Job", "metadata": _meta(name, options), "spec": {"template": template} | (spec or {})}


def bare_pod(name: str, **options: Unpack[PodOptions]) -> Json:
    template = _template(name, options)
    return {"kind": "Pod", "metadata": template["metadata"] | _meta(name, options), "spec": template["spec"]}


def budget(
    app: str,
    *,
    min_available: int | str | None = None,
    max_unavailable: int | str | None = None,
    name: str = "",
    namespace: str = "default",
) -> Json:
    spec = {"selector": _selector(app), "minAvailable": min_available, "maxUnavailable": max_unavailable}
    metadata = {"name": name or app, "namespace": namespace}
    return {"kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}


def service(app: str, *, traffic_policy: str = "", namespace: str = "default") -> Json:
    """A `traffic_policy` of Cluster or Local makes it a LoadBalancer Service."""
    spec: Json = {"selector": {"app": app}, "ports": [{"port": 80, "targetPort": 8080}]}
    if traffic_policy:
        spec |= {"type": "LoadBalancer", "externalTrafficPolicy": traffic_policy}
    return {"kind": "Service", "metadata": {"name": app, "namespace": namespace}, "spec": spec}


def owned_by(owner: Json, item: Json) -> Json:
    """Gives `item` a controller. Any stored object can stand for an operator's custom resource."""
    meta = owner["metadata"]
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
        "name": meta["name"],
        "uid": meta["uid"],
    }
    return item | {"metadata": item["metadata"] | {"ownerReferences": [reference | {"controller": True}]}}


def spread(app: str, key: str) -> Json:
    """The part of a pod's spec that spreads it strictly over a node label."""
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": _selector(app)}]}


def one_per(app: str, key: str) -> Json:
    """The part of a pod's spec that allows one pod for each value of a node label."""
    term = {"labelSelector": _selector(app), "topologyKey": key}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def small(stop_after: int = 0) -> list[Json]:
    """The least that shows an outage: one single replica and one pair, quick to move."""
    single, pair = deployment("single", stop_after=stop_after), deployment("pair", 2, stop_after=stop_after)
    return [single, pair, service("single"), service("pair")]


REFERENCE_NODES = 6
REFERENCE_REPLICAS = {"single": 1, "plain": 3, "spread": 3, "api": 12, "web": 8, "db": 3}


def reference(stop_after: int = 0) -> list[Json]:
    """The reference cluster's 30 pods, for six nodes."""
    items = []
    for name, replicas in REFERENCE_REPLICAS.items():
        build = stateful_set if name == "db" else deployment
        apart = name in ("spread", "db")
        items.append(build(name, replicas, ready_after=3, stop_after=stop_after, one_per_node=apart))
        items.append(service(name))
    budgets = [budget("api", max_unavailable=1), budget("web", min_available="75%")]
    return [*items, *budgets, budget("db", max_unavailable=1)]
