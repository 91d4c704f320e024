"""What `make dist` packs. `make test-release` builds it, and runs these in an empty network namespace."""

import json
import shutil
import socket
import subprocess
import sys
import tarfile
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from socketserver import BaseRequestHandler, UDPServer
from urllib.parse import urlsplit

import pytest
import yaml

from lab.daemon import require_own_network
from lab.harness import ControlPlanes, Lab, assert_settled
from lab.http_server import serving
from lab.paths import ROOT, TOOLS, product_version
from lab.terraform import Module

BUILD = ROOT / "build-dist"
DIST = BUILD / "for-tests"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    require_own_network("make test-release")
    folder = tmp_path_factory.mktemp("release")
    with closing(ControlPlanes(folder)) as planes, closing(Lab(planes, folder)) as lab:
        yield lab


class EveryNameIsLoopback(BaseRequestHandler):
    def handle(self):
        query, link = self.request
        question = query[12 : query.index(b"\0", 12) + 5]
        wants_ipv4 = question[-4:-2] == b"\0\1"
        header = query[:2] + b"\x81\x80\0\1\0" + bytes([wants_ipv4]) + b"\0\0\0\0"
        record = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + socket.inet_aton("127.0.0.1")
        link.sendto(header + question + (record if wants_ipv4 else b""), self.client_address)


def empty_root(folder):
    with tarfile.open(*DIST.glob("safenodepool-v*-linux-*.tar.gz")) as archive:
        archive.extract("safenodepool", folder)
    (folder / "etc").mkdir()
    (folder / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    return folder


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def run_in(root, *arguments, **env):
    command = [shutil.which("unshare"), f"--root={root}", "/safenodepool", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("bundle", ["etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt"])
def test_it_needs_only_certificates_and_a_name_server(lab, tmp_path, bundle):
    cluster, root = lab.add_kubernetes(), empty_root(tmp_path)
    config = yaml.safe_load(cluster.kubeconfig())
    server = cluster.url.replace("127.0.0.1", "api.lab.test")
    config["clusters"][0]["cluster"] = {"server": server, "tls-server-name": "localhost"}
    put(root / "kubeconfig", json.dumps(config))

    with serving(UDPServer(("127.0.0.1", 53), EveryNameIsLoopback)):
        untrusted = run_in(root, "status", KUBECONFIG="/kubeconfig")
        put(root / bundle, cluster.plane.authority.certificate)
        done = run_in(root, "status", KUBECONFIG="/kubeconfig")

    assert untrusted.returncode == 1 and "certificate" in untrusted.stderr
    assert done.returncode == 0 and "This cluster has no pool" in done.stdout, done.stderr


def test_in_a_pod_it_uses_the_service_account(lab, tmp_path):
    cluster, root = lab.add_kubernetes(), empty_root(tmp_path)
    folder = root / "var/run/secrets/kubernetes.io/serviceaccount"
    put(folder / "token", cluster.kubectl("create", "token", "default").stdout)
    put(folder / "ca.crt", cluster.plane.authority.certificate)
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(urlsplit(cluster.url).port)}

    assert "may not list pods" in run_in(root, "status", **env).stderr
    cluster.kubectl(
        "create",
        "clusterrolebinding",
        "own",
        "--clusterrole=cluster-admin",
        "--serviceaccount=default:default",
    )
    assert "This cluster has no pool" in run_in(root, "status", **env).stdout
    assert "/mistyped" in run_in(root, "status", KUBECONFIG="/mistyped", **env).stderr


def test_pulumi_installs_the_plugin_from_the_repository(lab, tmp_path):
    sks = lab.add_cluster()
    stack = lab.stack(sks)
    stack.project.uninstall_plugins()
    del stack.project.env["PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"]
    asked = stack.project.start("package", "get-schema", str(BUILD / "bin/pulumi-resource-safenodepool"))
    schema = json.loads(asked.wait(ok=True).output)
    assert schema["repository"] == "http://127.0.0.1:8080/acme/safenodepool"
    url = schema["pluginDownloadURL"].replace("${VERSION}", product_version())
    assert url == json.loads((DIST / "registry/pulumi/schema.json").read_text())["pluginDownloadURL"]
    stack.edit(options={"version": product_version(), "pluginDownloadURL": url})
    shutil.copytree(DIST, tmp_path / f"acme/safenodepool/releases/download/v{product_version()}")

    with serving(HTTPServer(("127.0.0.1", 8080), partial(SimpleHTTPRequestHandler, directory=tmp_path))):
        stack.up()

    assert_settled(sks)


def test_the_checksums_are_signed_with_the_given_key(tmp_path, monkeypatch):
    monkeypatch.setenv("GNUPGHOME", str(tmp_path))
    subprocess.run(
        ["gpg", "--batch", "--passphrase=", "--quick-generate-key", "release@example.test"], check=True
    )
    try:
        pack = [sys.executable, ROOT / "scripts/dist.py", BUILD, tmp_path / "dist"]
        subprocess.run([*pack, "--signing-key=release@example.test"], check=True)
        lists = list(tmp_path.glob("dist/*_SHA256SUMS"))
        assert [subprocess.run(["gpg", "--verify", f"{sums}.sig", sums]).returncode for sums in lists] == [
            0,
            0,
        ]
    finally:
        subprocess.run(["gpgconf", "--kill", "gpg-agent"])


def test_hashicorps_tool_accepts_the_pages_for_terraforms_registry(lab, tmp_path):
    schemas = json.loads(Module.of_example(lab).schemas())
    # The tool looks a provider up by its bare name.
    schemas["provider_schemas"] = {"safenodepool": schemas["provider_schemas"].popitem()[1]}
    put(tmp_path / "schemas.json", json.dumps(schemas))
    pages = shutil.copytree(DIST / "registry/terraform", tmp_path / "pages")
    validate = [TOOLS / "tfplugindocs", "validate", f"--provider-dir={pages}", "--provider-name=safenodepool"]
    validate.append(f"--providers-schema={tmp_path / 'schemas.json'}")

    assert subprocess.run(validate).returncode == 0
    (pages / "docs/resources/gate.md").unlink()
    assert "safenodepool_gate" in subprocess.run(validate, capture_output=True, text=True).stderr
