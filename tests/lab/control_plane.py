"""Runs the real etcd, API server, controller manager and scheduler on loopback."""

import base64
import http.client
import json
import random
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing
from pathlib import Path

from lab.daemon import start_daemon
from lab.loop import Json, wait_until
from lab.paths import OTHER_KUBERNETES, tool
from lab.pki import ADMINS, Authority

_SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
# What the control plane writes for itself, possibly after it reports ready.
_OWN_KEYS = (
    "/registry/events/",
    "/registry/leases/kube-system/apiserver-",
    "/registry/configmaps/kube-system/extension-apiserver-authentication",
    "/registry/configmaps/kube-system/kube-apiserver-legacy-service-account-token-tracking",
    "/registry/flowschemas/",
    "/registry/prioritylevelconfigurations/",
    "/registry/ranges/",
    "/registry/servicecidrs/",
    "/registry/services/specs/default/kubernetes",
)
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "None", "users": ["lab", "system:apiserver"]}, {"level": "Metadata"}],
}


class ControlPlane:
    def __init__(self, directory: Path, controllers: bool = True, audit: bool = False) -> None:
        """Without `controllers` nothing acts on nodes or workloads, and only the scheduler on pods."""
        self._controllers = controllers
        self._audit = audit
        self._server_was_down = False
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.authority = Authority()
        self._port, self._etcd_port, self._peer_port = _free_ports(3)
        self.url = f"https://127.0.0.1:{self._port}"
        self.admin_context = self.authority.client_context("lab", ADMINS)
        self.kubeconfig_path = directory / "admin.kubeconfig"
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        self._baseline = self._keys()

    def _start(self) -> None:
        server = self.authority.server()
        (self.directory / "ca.crt").write_text(self.authority.certificate)
        (self.directory / "server.crt").write_text(server.certificate)
        (self.directory / "server.key").write_text(server.key)
        self.kubeconfig_path.write_text(self.authority.kubeconfig(self.url, "lab", ADMINS))

        client, peer = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        self._spawn(
            "etcd",
            f"--data-dir=etcd --listen-client-urls={client} --advertise-client-urls={client}"
            f" --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}"
            f" --initial-cluster=default={peer}",
        )
        self.start_api_server()
        self._start_controllers()
        if not self._controllers:
            for namespace in _SYSTEM_NAMESPACES:
                self._wait_for(f"/api/v1/namespaces/{namespace}")
            return
        for namespace in _SYSTEM_NAMESPACES:
            self._wait_for(f"/api/v1/namespaces/{namespace}/serviceaccounts/default")
            self._wait_for(f"/api/v1/namespaces/{namespace}/configmaps/kube-root-ca.crt")
        self._wait_for("/api/v1/namespaces/default/services/kubernetes")

    def _start_controllers(self) -> None:
        common = (
            "--kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0"
            " --kube-api-qps=1000 --kube-api-burst=2000"
        )
        self._spawn("kube-scheduler", common)
        if self._controllers:
            self._spawn(
                "kube-controller-manager",
                f"{common} --root-ca-file=ca.crt --service-account-private-key-file=server.key"
                " --flex-volume-plugin-dir=volume-plugins",
            )

    def start_api_server(self, extra_flags: str = "") -> None:
        if not self._controllers:  # these plugins leave work for one
            extra_flags += " --disable-admission-plugins=ServiceAccount,TaintNodesByCondition"
        if OTHER_KUBERNETES == "1.29":  # the lab's pods spell their preStop hook as a sleep action
            extra_flags += " --feature-gates=PodLifecycleSleepAction=true"
        if self._audit:
            (self.directory / "audit.json").write_text(json.dumps(_AUDIT_POLICY))
            extra_flags += " --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=0"
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port} --secure-port={self._port}"
            " --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none"
            " --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt"
            " --service-account-key-file=server.crt --service-account-signing-key-file=server.key"
            " --service-account-issuer=https://kubernetes.default.svc --authorization-mode=RBAC"
            " --service-cluster-ip-range=10.96.0.0/16 --allow-privileged=true --profiling=false"
            f" {extra_flags}",
        )
        self._wait_for("/readyz")

    def audited_requests(self) -> list[Json]:
        """With `audit`: each request so far from anyone but the lab and the control plane itself."""
        log = self.directory / "audit.log"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def stop_api_server(self) -> None:
        self._kill("kube-apiserver")
        self._server_was_down = True

    def restart_api_server(self, down_for: float = 0) -> None:
        self.stop_api_server()
        time.sleep(down_for)
        self.start_api_server()

    def pause_controllers(self) -> None:
        """Nothing acts on workloads, budgets or endpoints meanwhile, as in a leader election."""
        self._processes["kube-controller-manager"].send_signal(signal.SIGSTOP)

    def resume_controllers(self) -> None:
        self._processes["kube-controller-manager"].send_signal(signal.SIGCONT)

    def reset(self) -> None:
        """Removes every object made since the start.

        Deleting in etcd skips finalizers, webhooks and grace periods, while the API server and the
        controllers still see ordinary deletions. Controllers may get a last write in, so it repeats.
        """
        if "kube-apiserver" not in self._processes:
            self.start_api_server()
        if self._controllers:
            self.resume_controllers()
        if not self._server_was_down:
            return self._remove_new_objects()
        # Their watches may not be back yet, and they would remake objects from their old caches.
        for name in self._processes.keys() & {"kube-scheduler", "kube-controller-manager"}:
            self._kill(name)
        self._remove_new_objects()
        self._start_controllers()
        self._server_was_down = False

    def _remove_new_objects(self) -> None:
        for _ in range(100):
            self._etcd("deleterange", _under("/registry/events"))
            extra = [key for key in self._keys() - self._baseline if not key.startswith(_OWN_KEYS)]
            if not extra:
                return
            # One revision each: a watch that resumes within a revision misses the rest of it for ever.
            for key in sorted(extra, key=lambda key: (key.startswith("/registry/pods/"), key)):
                self._etcd("deleterange", {"key": _encode(key)})
            time.sleep(0.25)
        raise TimeoutError(f"objects keep coming back: {extra[:5]}")

    def close(self) -> None:
        for name in reversed(list(self._processes)):
            self._kill(name)
        shutil.rmtree(self.directory / "etcd", ignore_errors=True)

    def _spawn(self, name: str, flags: str) -> None:
        self._processes[name] = start_daemon(
            [str(tool(name)), *flags.split()], self.directory / f"{name}.log"
        )

    def _kill(self, name: str) -> None:
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def _wait_for(self, path: str) -> None:
        def answers() -> bool:
            for name, process in self._processes.items():
                if process.poll() is not None:
                    log = (self.directory / f"{name}.log").read_text()
                    raise RuntimeError(f"{name} exited with {process.returncode}:\n{log[-2000:]}")
            link = http.client.HTTPSConnection("127.0.0.1", self._port, context=self.admin_context, timeout=5)
            try:
                with closing(link):
                    link.request("GET", path)
                    return link.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                return False

        wait_until(answers, f"{path} (logs are in {self.directory})", timeout=180)

    def _etcd(self, call: str, body: Json) -> Json:
        with closing(http.client.HTTPConnection("127.0.0.1", self._etcd_port, timeout=60)) as link:
            link.request("POST", f"/v3/kv/{call}", json.dumps(body))
            response = link.getresponse()
            reply: Json = json.load(response)
        assert response.status == 200, reply
        return reply

    def _keys(self) -> set[str]:
        span = _under("/registry") | {"keys_only": True}
        return {base64.b64decode(entry["key"]).decode() for entry in self._etcd("range", span)["kvs"]}


def _encode(key: str) -> str:
    return base64.b64encode(key.encode()).decode()


def _under(folder: str) -> Json:
    return {"key": _encode(folder + "/"), "range_end": _encode(folder + "0")}


def _free_ports(count: int) -> list[int]:
    """Picks below the ephemeral range, so that no outgoing connection takes a port during a restart."""
    ports: set[int] = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(10000, 30000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        ports.add(port)
    return list(ports)
