"""A peer that misbehaves without end costs a bounded time and memory, and leaves nothing running."""

import json
from contextlib import closing

import psutil
import pytest
import yaml

from lab import workloads
from lab.faults import Match
from lab.loop import wait_until
from lab.monitoring import Receiver

pytestmark = pytest.mark.slow


@pytest.fixture
def move(lab, cluster):
    """Starts `safenodepool move`, as a user who has a token."""
    cluster.wait_for_nodes([cluster.nodes.add("old", {"pool": "old"}).name])
    cluster.deploy(*workloads.small())
    cluster.wait_for_nodes([cluster.nodes.add("new").name])
    cluster.faults.accepts_token = lambda _: True
    config = yaml.safe_load(cluster.kubeconfig())
    config["users"][0]["user"] = {"token": "t0ken-t0ken"}
    path = lab.directory / "kubeconfig"
    path.write_text(json.dumps(config))
    return lambda *flags: lab.command("move", "--from", "pool=old", "--kubeconfig", str(path), *flags)


def test_a_revoked_token_ends_the_run_within_a_minute(cluster, move):
    def revoke():
        cluster.faults.accepts_token = lambda _: False
        cluster.faults.break_watches("close")

    revoked = cluster.faults.on(Match("PATCH", "/pods/"), revoke)
    run = move()
    revoked.wait()

    assert "401" in run.wait(60, ok=False).output
    assert "t0ken" not in run.output


def test_a_check_whose_error_never_ends_is_read_only_in_part(move):
    with closing(Receiver()) as site:
        site.status, site.is_endless = 500, True
        check = {"name": "up", "failureLimit": 1, "http": {"url": site.url}}
        run = move("--checks", json.dumps([check])).wait(ok=False)

    assert "500" in run.output
    assert site.bytes_sent / len(site.calls) < 32 * 2**20


def test_a_hook_that_times_out_takes_its_children_with_it(lab, move):
    note = lab.directory / "child"
    hook = {"command": ["sh", "-c", 'sleep 120 & echo $! >"$0"; wait', str(note)]}

    run = move("--ready-timeout", "3s", "--hooks", json.dumps({"beforeNode": hook})).wait(ok=False)

    assert "did not end within" in run.output
    wait_until(lambda: not is_running(int(note.read_text())), "the hook's child to end", 5)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
