"""The vendors' clients also call addresses that cannot be set, so they run with loopback alone."""

import socket
from contextlib import closing

import pytest

from lab.harness import ControlPlanes, Lab


@pytest.fixture(scope="session")
def planes(tmp_path_factory):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run `make test-vendors`"
    with closing(ControlPlanes(tmp_path_factory.mktemp("planes"), heartbeat_seconds=2)) as planes:
        yield planes


@pytest.fixture
def lab(planes, tmp_path):
    with closing(Lab(planes, tmp_path)) as lab:
        yield lab
    for run in lab.runs():  # pytest shows this for a failed test only
        print("$", *run.command, f"\n{run.output}")
    assert not lab.problems()
