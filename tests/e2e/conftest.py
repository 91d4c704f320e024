"""Each pytest worker keeps its control planes; each test gets them clean, with a cloud of its own."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from lab.cluster import Cluster
from lab.exoscale.api import Exoscale
from lab.exoscale.model import SksCluster
from lab.harness import ControlPlanes, Lab
from lab.paths import ROOT, product_dir


@pytest.fixture(scope="session")
def planes(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlanes]:
    # Each removal waits for the nodes' next heartbeat. test_soak.py has the kubelet's default.
    with closing(ControlPlanes(tmp_path_factory.mktemp("planes"), heartbeat_seconds=2)) as planes:
        yield planes


@pytest.fixture(scope="session")
def dist(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with what `make dist` packs."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, ROOT / "scripts" / "dist.py", product_dir().parent, folder], check=True)
    return folder


@pytest.fixture
def lab(planes: ControlPlanes, tmp_path: Path) -> Iterator[Lab]:
    with closing(Lab(planes, tmp_path)) as lab:
        yield lab
    for run in lab.runs():  # pytest shows this for a failed test only
        print("$", *run.command, f"\n{run.output}")
    assert not lab.problems(), "\n".join(lab.problems())


@pytest.fixture
def cloud(lab: Lab) -> Exoscale:
    return lab.cloud


@pytest.fixture
def sks(lab: Lab) -> SksCluster:
    """An empty cluster at 1.33, as the cloud knows it."""
    return lab.add_cluster()


@pytest.fixture
def cluster(sks: SksCluster) -> Cluster:
    """The Kubernetes side of `sks`."""
    return sks.kubernetes
