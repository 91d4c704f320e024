"""A real Prometheus, and a server that takes hooks and notifications."""

import json
import socket
import threading
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lab.cluster import Cluster
from lab.harness import Lab
from lab.kube import is_ready
from lab.loop import Json, wait_until
from lab.paths import tool
from lab.process import Run


@dataclass(frozen=True)
class Call:
    path: str
    headers: dict[str, str]
    body: Json


class Receiver:
    """Answers every request with `status` and `text()`, and keeps it."""

    def __init__(self, text: Callable[[], str] = str) -> None:
        self.status = 200
        self.is_endless = False  # its replies are
        self.bytes_sent = 0  # of endless replies
        self.calls: list[Call] = []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                receiver.calls.append(Call(self.path, dict(self.headers), json.loads(body or "{}")))
                reply = text().encode()
                self.send_response(receiver.status)
                if receiver.is_endless:
                    return self._send_for_ever()
                self.send_header("Content-Length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            def _send_for_ever(self) -> None:
                self.end_headers()
                with suppress(OSError):
                    while True:
                        receiver.bytes_sent += self.wfile.write(b"x" * 65536)

            def do_POST(self) -> None:
                self.do_GET()

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def events(self) -> list[str]:
        return [call.body["event"] for call in self.calls if "event" in call.body]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class AppMetrics:
    """Counts 100 requests a second for each ready pod. On a node that `is_bad`, half of them fail."""

    def __init__(self, cluster: Cluster, is_bad: Callable[[str], bool]) -> None:
        self._cluster = cluster
        self._is_bad = is_bad
        self._counted_at = time.monotonic()
        self._counts = {"200": 0.0, "500": 0.0}

    def __call__(self) -> str:
        now = time.monotonic()
        requests, self._counted_at = 100 * (now - self._counted_at), now
        for pod in filter(is_ready, self._cluster.kube.list("Pod", namespace="default")):
            failed = requests / 2 if self._is_bad(pod["spec"]["nodeName"]) else 0
            self._counts["500"] += failed
            self._counts["200"] += requests - failed
        return "".join(
            f'http_requests_total{{code="{code}"}} {count}\n' for code, count in self._counts.items()
        )


def start_prometheus(lab: Lab, target: Receiver) -> str:
    """Scrapes the target twice a second. Returns its URL once it can compute a rate."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    job = {"job_name": "app", "scrape_interval": "500ms", "static_configs": [{"targets": [target.address]}]}
    (lab.directory / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=metrics", f"--web.listen-address={address}"]
    run = lab.watch(Run([str(tool("prometheus")), *flags], lab.directory, {}))
    run.wait_for_output("Server is ready")
    query = f"http://{address}/api/v1/query?" + urllib.parse.urlencode(
        {"query": "rate(http_requests_total[5s])"}
    )

    def has_rate() -> bool:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(query) as reply:
            return bool(json.load(reply)["data"]["result"])

    wait_until(has_rate, "Prometheus to scrape", 60)
    return f"http://{address}"
