"""The objects of a large cluster, with the defaults, status and managed fields that a real one stores."""

import hashlib
import uuid
from collections.abc import Iterator
from typing import Any

from lab import workloads
from lab.loop import Json

POOL_LABELS = {"pool": "workers"}
MOVING_PODS_PER_NODE = 28
_DAEMON_SETS = ("network", "logs")
_REPLICAS = 10
_DEPLOYMENTS_PER_NAMESPACE = 25
_ZONE = "topology.kubernetes.io/zone"
_SINCE = "2025-01-01T00:00:00Z"


def cluster_of(nodes: int) -> Iterator[tuple[str, Json]]:
    """Pairs of kind and object: 30 pods on each node, of Deployments and two DaemonSets."""
    for number in range(nodes):
        yield "Node", _node(number)
    yield "Namespace", _stored({"metadata": {"name": "kube-system"}})
    for name in _DAEMON_SETS:
        daemons = _stored(workloads.daemon_set(name, **_options(name, "kube-system")))
        daemons["status"] = {"observedGeneration": 1, "desiredNumberScheduled": nodes, "numberReady": nodes}
        yield "DaemonSet", daemons
        for number in range(nodes):
            yield "Pod", _pod("DaemonSet", daemons, number)
    for number in range(nodes * MOVING_PODS_PER_NODE // _REPLICAS):
        team, place = divmod(number, _DEPLOYMENTS_PER_NAMESPACE)
        if place == 0:
            yield "Namespace", _stored({"metadata": {"name": f"team-{team}"}})
        yield from _application(number, f"team-{team}", nodes)


def _application(number: int, namespace: str, nodes: int) -> Iterator[tuple[str, Json]]:
    """Of ten applications, three have a budget, one runs a pod per node, and one spreads over zones."""
    name = f"app-{number}"
    options = _options(name, namespace)
    options["one_per_node"] = number % 10 == 0
    if number % 10 == 1:
        options["pod_spec"] |= workloads.spread(name, _ZONE)
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
    counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), _REPLICAS)
    status = {"status": {"observedGeneration": 1} | counts}
    deployment = _stored(workloads.deployment(name, _REPLICAS, {"strategy": strategy}, **options) | status)
    yield "Deployment", deployment

    options["labels"] = {**options["labels"], "pod-template-hash": _digest(name)[:10]}
    replica_set = workloads.deployment(name, _REPLICAS, **options) | status
    replica_set["metadata"] |= {"name": f"{name}-{_digest(name)[:10]}"} | _owner("Deployment", deployment)
    replica_set = _stored(replica_set)
    yield "ReplicaSet", replica_set
    pods = [_pod("ReplicaSet", replica_set, (number * _REPLICAS + n) % nodes) for n in range(_REPLICAS)]
    yield from (("Pod", pod) for pod in pods)

    yield "Service", _stored(workloads.service(name, namespace=namespace))
    yield "EndpointSlice", _slice(name, namespace, pods)
    if number % 10 < 3:
        budget = workloads.budget(name, max_unavailable=1, namespace=namespace)
        del budget["spec"]["minAvailable"]
        health = {"currentHealthy": _REPLICAS, "desiredHealthy": _REPLICAS - 1, "expectedPods": _REPLICAS}
        budget["status"] = {"observedGeneration": 1, "disruptionsAllowed": 1} | health
        yield "PodDisruptionBudget", _stored(budget)


def _options(name: str, namespace: str) -> workloads.PodOptions:
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10}
    container = {
        "env": [{"name": f"SETTING_{n}", "value": f"{name}-{_digest(name)[: 8 + n]}"} for n in range(10)],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "livenessProbe": probe | {"timeoutSeconds": 1, "successThreshold": 1, "failureThreshold": 3},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app", "readOnly": True}],
        "securityContext": {"runAsNonRoot": True, "allowPrivilegeEscalation": False},
        "terminationMessagePath": "/dev/termination-log",
        "imagePullPolicy": "IfNotPresent",
    }
    spec = {
        "volumes": [{"name": "config", "configMap": {"name": name, "defaultMode": 420}}],
        "serviceAccountName": name,
        "terminationGracePeriodSeconds": 30,
        "restartPolicy": "Always",
        "dnsPolicy": "ClusterFirst",
        "schedulerName": "default-scheduler",
    }
    return {
        "namespace": namespace,
        "cpu": "100m",
        "memory": "256Mi",
        "labels": {f"app.kubernetes.io/{key}": name for key in ("name", "instance", "part-of")},
        "annotations": {"checksum/config": _digest(name), "prometheus.io/scrape": "true"},
        "container": container,
        "pod_spec": spec,
    }


def _pod(owner_kind: str, owner: Json, node: int) -> Json:
    template, prefix = owner["spec"]["template"], owner["metadata"]["name"] + "-"
    digest = _digest(f"{prefix}{node}")
    name = {"name": prefix + digest[:8], "generateName": prefix, "namespace": owner["metadata"]["namespace"]}
    token = {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}
    authority = {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}}
    access = {"name": f"kube-api-access-{digest[8:13]}", "projected": {"sources": [token, authority]}}
    tolerations = [
        {
            "key": f"node.kubernetes.io/{k}",
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": 300,
        }
        for k in ("not-ready", "unreachable")
    ]
    spec = template["spec"] | {"nodeName": f"node-{node}", "tolerations": tolerations, "priority": 0}
    spec["volumes"] = [*spec["volumes"], access]
    image = spec["containers"][0]["image"]
    container = {"name": "main", "image": image, "imageID": f"{image}@sha256:{_digest(image)}"}
    container |= {"containerID": f"containerd://{digest}", "state": {"running": {"startedAt": _SINCE}}}
    steps = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    status = {
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": _SINCE,
        "hostIP": f"10.0.{node // 256}.{node % 256}",
        "podIP": f"10.{64 + node // 256}.{node % 256}.{int(digest[:2], 16)}",
        "conditions": [{"type": step, "status": "True", "lastTransitionTime": _SINCE} for step in steps],
        "containerStatuses": [container | {"ready": True, "started": True, "restartCount": 0}],
    }
    metadata = template["metadata"] | name | _owner(owner_kind, owner)
    return _stored({"metadata": metadata, "spec": spec, "status": status})


def _slice(service: str, namespace: str, pods: list[Json]) -> Json:
    endpoints = [
        {
            "addresses": [pod["status"]["podIP"]],
            "conditions": {"ready": True, "serving": True, "terminating": False},
            "nodeName": pod["spec"]["nodeName"],
            "targetRef": {"kind": "Pod"}
            | {key: pod["metadata"][key] for key in ("namespace", "name", "uid")},
        }
        for pod in pods
    ]
    labels = {"kubernetes.io/service-name": service}
    metadata = {"name": f"{service}-{_digest(service)[:5]}", "namespace": namespace, "labels": labels}
    ports = [{"name": "", "port": 8080, "protocol": "TCP"}]
    return _stored({"metadata": metadata, "addressType": "IPv4", "endpoints": endpoints, "ports": ports})


def _node(number: int) -> Json:
    name = f"node-{number}"
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", _ZONE: f"zone-{number % 2}"}
    room = {"cpu": "8", "memory": "32Gi", "pods": "110", "ephemeral-storage": "100Gi"}
    images = [f"example.test/app-{number + n}@sha256:{_digest(f'{number + n}')}" for n in range(30)]
    status = {
        "capacity": room,
        "allocatable": room,
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": _SINCE}],
        "nodeInfo": {"kubeletVersion": "v1.34.3", "systemUUID": _uid(name)},
        "images": [{"names": [image], "sizeBytes": 100_000_000} for image in images],
    }
    metadata = {"name": name, "labels": labels | POOL_LABELS}
    return _stored({"metadata": metadata, "spec": {"providerID": f"lab://{name}"}, "status": status})


def _owner(kind: str, owner: Json) -> Json:
    names = {"apiVersion": "apps/v1", "kind": kind} | {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"ownerReferences": [names | {"controller": True, "blockOwnerDeletion": True}]}


def _stored(item: Json) -> Json:
    """As an item of a list: with what the server adds, and without its kind."""
    meta = item["metadata"]
    body = {key: value for key, value in item.items() if key != "kind"}
    entry = {"manager": "bench", "operation": "Update", "time": _SINCE, "fieldsType": "FieldsV1"}
    added = {
        "uid": _uid(f"{item.get('kind')}/{meta.get('namespace')}/{meta['name']}"),
        "resourceVersion": "999999",
        "generation": 1,
        "creationTimestamp": _SINCE,
        "managedFields": [entry | {"fieldsV1": _field_set(body)}],
    }
    return body | {"metadata": meta | added}


def _field_set(value: Any) -> Json:
    if isinstance(value, dict):
        return {f"f:{key}": _field_set(child) for key, child in value.items()}
    if not isinstance(value, list):
        return {}
    keyed = ((key, child) for child in value for key in ("name", "type") if key in child)
    return {f'k:{{"{key}":"{child[key]}"}}': {".": {}} | _field_set(child) for key, child in keyed}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _uid(text: str) -> str:
    return str(uuid.UUID(_digest(text)[:32]))
