"""The programs of tests/sdk, which drive the real CLI through Pulumi's Automation API."""

import os
import shutil
import sys

import pytest

from lab import workloads
from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled
from lab.paths import product_dir
from lab.process import Run

PROGRAMS = product_dir().parent / "sdk-programs"
COMMANDS = {
    "typescript": [shutil.which("node") or "node", PROGRAMS / "typescript" / "deploy.js"],
    "python": [sys.executable, PROGRAMS / "python" / "deploy.py"],
    "go": [PROGRAMS / "go" / "deploy"],
}


@pytest.mark.slow
@pytest.mark.parametrize("language", COMMANDS)
def test_a_program_previews_deploys_and_upgrades(lab: Lab, sks: SksCluster, language: str) -> None:
    assert PROGRAMS.exists(), "run `make sdks` and tests/sdk/build.sh, as `make test-all` does"
    project = lab.project({})
    (project.directory / "Pulumi.yaml").unlink()

    def deploy(version: str) -> str:
        command = [*map(os.fspath, COMMANDS[language]), sks.id, version]
        return lab.watch(Run(command, project.directory, project.env)).wait(ok=True).output

    created = deploy("1.33")
    old = assert_settled(sks)
    assert "2 to create" in created
    assert f"deployed {old.id}" in created

    sks.kubernetes.deploy(*workloads.small())
    lab.upgrade(sks, "1.34")
    with sks.kubernetes.witness() as seen:
        upgraded = deploy("1.34")
    seen.assert_no_failed_request()
    new = assert_settled(sks)
    assert new is not old
    assert "will be replaced blue-green" in upgraded
    assert f"deployed {new.id}" in upgraded
