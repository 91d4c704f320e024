"""The programs of tests/sdk, which drive the real CLI through Pulumi's Automation API."""

import shutil
import subprocess
import sys

import pytest

from lab import workloads
from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled
from lab.paths import ROOT, product_dir
from lab.process import Run

COMMANDS = {
    "typescript": [shutil.which("node") or "node", "{programs}/typescript/deploy.js"],
    "python": [sys.executable, "{programs}/python/deploy.py"],
    "go": ["{programs}/go/bin/deploy"],
}
pytestmark = pytest.mark.slow


@pytest.fixture(params=["sdk", "published-sdk"])
def programs(request):
    folder = product_dir().parent / f"{request.param}-programs"
    assert folder.exists(), "run `make sdks` and tests/sdk/build.sh, as `make test-long` does"
    return folder


def test_the_registrys_python_example_declares_a_pool(programs):
    script = """
import pulumi, runpy, sys
class Engine(pulumi.runtime.Mocks):
    def new_resource(self, args):
        print(args.typ, args.inputs["exoscale"]["clusterId"])
        return "id", args.inputs
    def call(self, args):
        return {}
pulumi.runtime.set_mocks(Engine(), project="example")
pulumi.runtime.set_all_config({"example:clusterId": "c-1", "example:securityGroupId": "g-1"})
pulumi.runtime.test(lambda: runpy.run_path(sys.argv[1]))()
"""
    example = ROOT / "registry/pulumi/examples/program.py"
    printed = subprocess.check_output(
        [sys.executable, "-c", script, example], cwd=programs / "python", text=True
    )
    assert printed == "safenodepool:index:SafeNodePool c-1\n"


@pytest.mark.parametrize("language", COMMANDS)
def test_a_program_previews_deploys_and_upgrades(lab: Lab, sks: SksCluster, programs, language: str) -> None:
    project = lab.project({})
    (project.directory / "Pulumi.yaml").unlink()

    def deploy(version: str) -> str:
        command = [*(word.format(programs=programs) for word in COMMANDS[language]), sks.id, version]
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
