"""Inputs as people have them. No spelling of the same thing writes to the cloud or the cluster."""

import base64
import codecs
import json
import select
import socket
import socketserver
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.http_server import serving
from lab.pulumi import changes
from lab.scene import Scene, error_of

pytestmark = pytest.mark.slow


def as_notepad_saves(text: str, encoding: str) -> bytes:
    mark = codecs.BOM_UTF8 if encoding == "utf-8" else codecs.BOM_UTF16_LE
    return mark + text.replace("\n", "\r\n").encode(encoding)


def saved(path: Path, content: str | bytes) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


@contextmanager
def tunnel_to(server: str) -> Iterator[tuple[str, list[bytes]]]:
    """An HTTP proxy that leads to this one server. Gives its URL and its request lines."""
    requests: list[bytes] = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            requests.append(self.request.recv(4096).partition(b"\r\n")[0])
            with socket.create_connection(("127.0.0.1", urlsplit(server).port or 0)) as far:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                while data := (side := select.select([self.request, far], [], [])[0][0]).recv(65536):
                    (self.request if side is far else far).sendall(data)

    proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    proxy.daemon_threads = True
    with serving(proxy):
        yield f"http://127.0.0.1:{proxy.server_address[1]}", requests


def test_every_form_of_kubeconfig_reaches_the_cluster(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.stack.up()
    text, folder = scene.cluster.kubeconfig(), lab.directory / "home" / "my configs"
    config = yaml.safe_load(text)
    certificate, key = (
        base64.b64decode(config["users"][0]["user"][f"client-{part}-data"]).decode()
        for part in ("certificate", "key")
    )

    def with_user(user: dict[str, object]) -> str:
        return yaml.safe_dump(config | {"users": [{"name": "admin", "user": user}]})

    saved(folder / "pki" / "me.crt", certificate)
    saved(folder / "pki" / "me.key", key)
    saved(folder / "files", with_user({"client-certificate": "pki/me.crt", "client-key": "pki/me.key"}))
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    login = {"kind": "ExecCredential", "status": {"clientCertificateData": certificate, "clientKeyData": key}}
    plugin = version | {
        "command": sys.executable,
        "args": ["-c", "import os; print(os.environ['LOGIN'])"],
        "env": [{"name": "LOGIN", "value": json.dumps(version | login)}],
        "interactiveMode": "Never",
    }
    halves = [
        saved(folder / "first", yaml.safe_dump({key: config[key] for key in ("current-context", "users")})),
        str(folder / "missing"),
        saved(folder / "second", yaml.safe_dump(config | {"current-context": "overruled"})),
    ]

    scene.stack.project.program |= {"config": {"kubeconfig": {"type": "string"}}}
    scene.stack.configure(kubeconfig=json.dumps(config))

    with tunnel_to(scene.cluster.url) as (proxy, tunnelled), lab.no_writes():
        proxied = yaml.safe_load(text)
        proxied["clusters"][0]["cluster"]["proxy-url"] = proxy
        forms = {
            "UTF-8 with a mark": saved(folder / "utf8", as_notepad_saves(text, "utf-8")),
            "JSON that the config turns into an object": "${kubeconfig}",
            "UTF-16": saved(folder / "utf16", as_notepad_saves(text, "utf-16-le")),
            "JSON": json.dumps(config),
            "relative paths under ~": "~/my configs/files",
            "merged": ":".join(halves),
            "an exec plugin": with_user({"exec": plugin}),
            "a proxy": yaml.safe_dump(proxied),
        }
        for name, form in forms.items():
            cloud_calls, calls = len(lab.cloud.faults.calls), len(scene.cluster.faults.calls)
            scene.stack.edit(kubeconfig=form)
            scene.stack.up()
            assert 200 in [call.status for call in scene.cluster.faults.calls[calls:]], name
            assert not any("kubeconfig" in call.path for call in lab.cloud.faults.calls[cloud_calls:]), name
    assert tunnelled[0].startswith(b"CONNECT 127.0.0.1:")


def test_every_form_of_exoscale_toml_signs_requests(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    stack, account = scene.stack, sks.account
    stack.up()
    stack.env = {"EXOSCALE_API_KEY": "", "EXOSCALE_API_SECRET": ""}
    head = f'[[accounts]]\nname = "lab"\nkey = "{account.key}"\n'
    ours = head + f"secret = '{account.secret}'\n"
    other = "[[accounts]]\nname = 'Zoë'\nkey = 'EXOother'\nsecret = 'not-this-one'\n"
    command = json.dumps([sys.executable, "-c", f"print('{account.secret}')"])
    path = lab.directory / "home" / ".config" / "exoscale" / "exoscale.toml"

    for content in (
        as_notepad_saves('defaultaccount = "lab"\n' + other + ours, "utf-8"),
        as_notepad_saves('defaultAccount = "lab"\n' + other + ours, "utf-16-le"),
        head + f"secretCommand = {command}",
    ):
        saved(path, content)
        assert not changes(stack.refresh())

    saved(path, other + ours)
    error_of(stack.refresh(ok=False), "defaultAccount", "Zoë", "lab")
    stack.env["EXOSCALE_ACCOUNT"] = "lab"
    assert not changes(stack.refresh())


def test_other_spellings_and_spelled_out_defaults_roll_nothing(lab: Lab, sks: SksCluster) -> None:
    groups = [lab.cloud.add_security_group(name).id for name in "ab"]
    taints = [{"key": key, "value": "1", "effect": "PreferNoSchedule"} for key in "ab"]
    scene = Scene(
        lab,
        sks,
        version="v1.33",
        labels={"tier": 1, "spot": True},
        taints=taints,
        exoscale={"securityGroupIds": groups},
        rollout={"timeout": "1h30m", "readyTimeout": "90s"},
    )
    scene.stack.up()
    assert scene.settled().settings["labels"].items() >= {"tier": "1", "spot": "true"}.items()

    with lab.no_writes():
        scene.stack.edit(
            name="workers",
            labels={"tier": "1", "spot": "true"},
            taints=taints[::-1],
            exoscale={"securityGroupIds": groups[::-1], "diskSize": 50, "ipv6": False},
        )
        assert not changes(scene.stack.up())
        scene.stack.edit(version="1.33.2", rollout={"timeout": "90m", "readyTimeout": "1m30s"})
        scene.stack.up()


def test_files_past_the_limits_are_refused_by_name(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    cases = {
        "large": ("#" * (9 << 20), "8 MiB"),
        "deep": ("a: " + "[" * 5000, "64"),
        "aliases": ("a0: &a0 x\n" + aliases, "alias"),
    }

    with lab.no_writes():
        for name, (content, limit) in cases.items():
            path = saved(lab.directory / name, content)
            scene.stack.edit(kubeconfig=path)
            error_of(scene.stack.up(ok=False), "kubeconfig", limit)
        path = saved(lab.directory / "exoscale.toml", "#" * (2 << 20))
        scene.stack.env = {"EXOSCALE_API_KEY": "", "EXOSCALE_API_SECRET": "", "EXOSCALE_CONFIG": path}
        error_of(scene.stack.up(ok=False), "exoscale.toml", "1 MiB")
