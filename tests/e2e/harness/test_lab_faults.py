"""The fault proxy, seen from a client."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from lab.cluster import Cluster
from lab.faults import Match
from lab.loop import wait_until
from lab.pki import ADMINS

MAPS = "/api/v1/namespaces/default/configmaps"


class Caller:
    def __init__(self, cluster: Cluster, user: str = "admin", groups: tuple[str, ...] = ADMINS) -> None:
        self._address = urlsplit(cluster.faults.url).netloc
        self._context = cluster.plane.authority.client_context(user, groups)

    def send(self, path: str, create: str = "") -> http.client.HTTPResponse:
        link = http.client.HTTPSConnection(self._address, context=self._context, timeout=3)
        body = json.dumps({"metadata": {"name": create}}) if create else None
        link.request("POST" if create else "GET", path, body, {"Content-Type": "application/json"})
        return link.getresponse()

    def status(self, path: str, create: str = "") -> int:
        with closing(self.send(path, create)) as response:
            return response.status


def test_rules_count_their_requests(cluster: Cluster) -> None:
    caller = Caller(cluster)
    cluster.faults.fail(Match("GET", "configmaps", skip=1, times=2), 429, retry_after=7)
    replies = [caller.send(MAPS) for _ in range(4)]
    assert [reply.status for reply in replies] == [200, 429, 429, 200]
    assert replies[1].headers["Retry-After"] == "7"


def test_a_lost_reply_is_applied_and_a_closed_connection_is_not(cluster: Cluster) -> None:
    cluster.faults.lose_reply(Match("POST", body="lost"))
    cluster.faults.close(Match("POST", body="closed"))
    for name in ("lost", "closed"):
        with pytest.raises(OSError):
            Caller(cluster).send(MAPS, create=name)
    assert cluster.kube.find("ConfigMap", "lost")
    assert not cluster.kube.find("ConfigMap", "closed")


def test_hooks_run_before_or_after_the_write(cluster: Cluster) -> None:
    found = {}
    for name, applied in (("early", False), ("late", True)):

        def look(name: str = name) -> None:
            found[name] = bool(cluster.kube.find("ConfigMap", name))

        cluster.faults.on(Match("POST"), look, applied)
        assert Caller(cluster).status(MAPS, create=name) == 201
    assert found == {"early": False, "late": True}
    assert len(cluster.faults.writes()) == 2


def test_watches_break_in_four_ways(cluster: Cluster) -> None:
    def watch() -> http.client.HTTPResponse:
        response = Caller(cluster).send(f"{MAPS}?watch=1&resourceVersion=0")
        assert json.loads(response.readline())["type"] == "ADDED"
        return response

    response = watch()
    assert cluster.faults.break_watches("gone") == 1
    assert json.loads(response.read())["object"]["code"] == 410
    response = watch()
    cluster.faults.break_watches("end")
    assert response.read() == b""
    response = watch()
    cluster.faults.break_watches("close")
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        response.read()
    response = watch()
    cluster.faults.break_watches("stall")
    cluster.kube.create({"kind": "ConfigMap", "metadata": {"name": "unseen"}})
    with pytest.raises(TimeoutError):
        response.read(1)


def test_credentials_expire_and_keep_their_rights(cluster: Cluster) -> None:
    cluster.restricted_kubeconfig(
        "reader", [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]
    )
    reader = Caller(cluster, "reader", ())
    wait_until(lambda: reader.status(MAPS) == 200, "the role to apply")
    assert reader.status(MAPS, create="denied") == 403
    cluster.faults.expire_credentials()
    assert reader.status(MAPS) == 401
    assert Caller(cluster, "reader", ()).status(MAPS) == 200
