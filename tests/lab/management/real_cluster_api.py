"""Runs Cluster API's own controllers and webhooks, which scripts/tools.sh builds."""

import base64
import subprocess
from pathlib import Path

import yaml

from lab.cluster import Cluster
from lab.daemon import require_own_network, start_daemon
from lab.loop import Json, wait_until
from lab.paths import ROOT

# Cluster API finds a provider's API version by this label on its definitions.
CONTRACT_LABEL = {"cluster.x-k8s.io/v1beta2": "v1beta2"}
_FOLDER = ROOT / ".tools" / "cluster-api"
_WEBHOOK_PORTS = {"core": 9443, "bootstrap": 9444}


def start(cluster: Cluster, directory: Path) -> list[subprocess.Popen[bytes]]:
    """The core provider and the kubeadm bootstrap provider."""
    assert _FOLDER.exists(), "Cluster API is not built: run `scripts/tools.sh cluster_api`"
    require_own_network("make test-cluster-api")
    directory.mkdir()
    server = cluster.plane.authority.server()
    (directory / "tls.crt").write_text(server.certificate)
    (directory / "tls.key").write_text(server.key)
    definitions = (yaml.load(path.read_text(), yaml.CSafeLoader) for path in _FOLDER.glob("*/crds/*.yaml"))
    cluster.install_definitions(map(_newest_version_only, definitions))
    return [_start_provider(cluster, name, directory) for name in _WEBHOOK_PORTS]


def _newest_version_only(definition: Json) -> Json:
    versions = definition["spec"]["versions"]
    definition["spec"]["versions"] = [version for version in versions if version["storage"]]
    definition["metadata"]["labels"] = CONTRACT_LABEL
    return definition


def _start_provider(cluster: Cluster, name: str, directory: Path) -> subprocess.Popen[bytes]:
    port, log = _WEBHOOK_PORTS[name], directory / f"{name}.log"
    flags = [
        f"--kubeconfig={cluster.plane.kubeconfig_path}",
        f"--webhook-port={port}",
        "--webhook-cert-dir=.",
    ]
    flags += ["--health-addr=0", "--diagnostics-address=0"]
    process = start_daemon([str(_FOLDER / name / "manager"), *flags], log)
    wait_until(lambda: "Serving webhook server" in log.read_text(), lambda: f"{name}:\n{log.read_text()}")
    authority = base64.b64encode(cluster.plane.authority.certificate.encode()).decode()
    for configuration in yaml.safe_load_all((_FOLDER / name / "webhooks.yaml").read_text()):
        configuration["metadata"]["name"] += "-" + name
        for webhook in configuration["webhooks"]:
            url = f"https://127.0.0.1:{port}{webhook['clientConfig']['service']['path']}"
            webhook["clientConfig"] = {"url": url, "caBundle": authority}
        cluster.kube.create(configuration)
    return process
