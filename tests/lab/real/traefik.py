"""Traefik as an ingress controller. It sends to pods itself, by their EndpointSlices, and never retries."""

import json

from lab import workloads
from lab.loop import Json
from lab.pki import Authority
from lab.real.programs import running

_ARGUMENTS = [
    "--entrypoints.web.address=:8080",
    "--entrypoints.traefik.address=:9000",
    "--ping",
    "--providers.kubernetesingress",
    "--providers.file.filename=/config/tls.yaml",
    "--providers.file.watch=false",
    "--global.checknewversion=false",
]
# It prefers a service account to a kubeconfig, unless the API server's address is empty.
_ENVIRONMENT = [
    {"name": "KUBERNETES_SERVICE_HOST", "value": ""},
    {"name": "KUBECONFIG", "value": "/etc/kubeconfig"},
]


def _pod() -> workloads.PodOptions:
    container = {"env": _ENVIRONMENT, "volumeMounts": [{"name": "config", "mountPath": "/config"}]}
    # The probe goes through the Ingress, since /ping answers before Traefik has any route.
    pod = running("traefik", _ARGUMENTS, {"port": 8080, "path": "/"}, container)
    pod["pod_spec"]["volumes"].append({"name": "config", "configMap": {"name": "traefik"}})
    return pod


def config_map() -> Json:
    """Without a certificate, Traefik makes an RSA key at each reload, which takes a guest many seconds."""
    identity = Authority().server()
    store = {"defaultCertificate": {"certFile": identity.certificate, "keyFile": identity.key}}
    text = json.dumps({"tls": {"stores": {"default": store}}})
    return {"kind": "ConfigMap", "metadata": {"name": "traefik"}, "data": {"tls.yaml": text}}


def as_deployment(name: str) -> list[Json]:
    service = workloads.service(name)
    service["spec"]["type"] = "NodePort"
    return [workloads.deployment(name, 2, **_pod()), service]


def as_daemon_set(name: str) -> list[Json]:
    return [workloads.daemon_set(name, **_pod()), workloads.service(name, traffic_policy="Local")]


def ingress_to(service: str) -> Json:
    backend = {"service": {"name": service, "port": {"number": 80}}}
    paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
    return {"kind": "Ingress", "metadata": {"name": service}, "spec": {"rules": [{"http": {"paths": paths}}]}}
