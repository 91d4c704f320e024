"""Each way to get the provider runs the example, away from the checkout."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from lab import workloads
from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled
from lab.paths import ROOT, TOOLS, product_dir, product_version
from lab.process import Run
from lab.pulumi import Project, changes
from lab.terraform import Module

# What Debian's packages libcurl4 and libstdc++6 bring.
DYNAMIC = {"libcurl", "libssl", "libcrypto", "libstdc++", "libgcc_s", "libm", "libc"}


def upgrade_the_example(lab: Lab, sks: SksCluster, project: Project) -> None:
    dev = project.stack("dev", clusterId=sks.id, soak="1s", size=2)
    dev.up()
    old = assert_settled(sks)
    sks.kubernetes.deploy(*workloads.small())
    lab.upgrade(sks, "1.34")
    dev.configure(version="v1.34")
    with sks.kubernetes.witness() as seen:
        run = dev.start("up", "--yes").wait(ok=True)
    seen.assert_no_failed_request()
    assert "will be replaced blue-green" in run.output
    assert dev.outputs()["poolId"] == assert_settled(sks).id != old.id
    assert not changes(dev.preview())
    dev.stop_and_destroy()
    assert not sks.pools


def test_the_archives_match_their_checksums_and_need_no_build_library(dist: Path, tmp_path: Path) -> None:
    ours, terraforms = sums = sorted(dist.glob("*_SHA256SUMS"))
    checked = subprocess.check_output(["sha256sum", "--check", *sums], cwd=dist, text=True)
    assert {dist / name for name in re.findall(r"(\S+): OK", checked)} == set(dist.iterdir()) - set(sums)
    assert ".tar.gz" not in terraforms.read_text() and ".zip" not in ours.read_text()

    with tarfile.open(*dist.glob("safenodepool-v*-linux-*.tar.gz")) as archive:
        archive.extractall(tmp_path)
    command = tmp_path / "safenodepool"
    assert subprocess.check_output([command, "--version"], text=True).strip() == product_version()
    headers = subprocess.check_output(["readelf", "--dynamic", command], text=True)
    assert {"libcurl"} <= set(re.findall(r"NEEDED.*\[(lib.+?)\.so", headers)) <= DYNAMIC
    assert "==== libgrpc++-dev" in (tmp_path / "THIRD-PARTY-NOTICES.txt").read_text()


def test_the_example_runs_from_the_archive(lab: Lab, sks: SksCluster, dist: Path) -> None:
    project = lab.example()
    project.uninstall_plugins()
    (archive,) = dist.glob(f"pulumi-resource-safenodepool-v{product_version()}-linux-*.tar.gz")
    plugin = ("resource", "safenodepool", product_version())
    project.start("plugin", "install", *plugin, "--file", str(archive)).wait(ok=True)
    upgrade_the_example(lab, sks, project)


@pytest.mark.slow
@pytest.mark.timeout(1800)  # a build, if ccache has none of it
def test_the_examples_run_from_a_clone_after_make_install(lab: Lab, sks: SksCluster, tmp_path: Path) -> None:
    project, clone = lab.example(), tmp_path / "clone"
    project.uninstall_plugins()
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), clone], check=True)
    cache = subprocess.check_output(["ccache", "--get-config", "cache_dir"], text=True).strip()
    env = project.env | {"CCACHE_DIR": cache, "PATH": os.pathsep.join([str(TOOLS), os.environ["PATH"]])}
    lab.watch(Run(["make", "install"], clone, env)).wait(1500, ok=True)
    clone.rename(tmp_path / "gone")

    command = Path(project.env["HOME"], ".local", "bin", "safenodepool")
    assert subprocess.check_output([command, "--version"], text=True).strip() == product_version()
    upgrade_the_example(lab, sks, project)
    for program in "tofu", "terraform":
        module = Module.of_example(lab, program)
        module.install_from_home()
        assert "1 to add" in module.plan("-var-file=dev.tfvars", f"-var=cluster_id={sks.id}").output


def test_an_install_that_cannot_write_says_where_and_what_to_do(tmp_path: Path) -> None:
    (tmp_path / "bin").write_text("not a folder")
    command = [sys.executable, ROOT / "scripts" / "install.py", product_dir().parent, tmp_path]
    env = {"HOME": str(tmp_path), "PATH": os.pathsep.join([str(TOOLS), os.defpath])}
    run = subprocess.run(command, env=env, capture_output=True, text=True)
    assert run.returncode == 1
    assert f"Cannot install the command as {tmp_path}/bin/safenodepool" in run.stderr
    assert "PREFIX" in run.stderr


@pytest.mark.slow
def test_the_example_runs_under_the_oldest_pulumi(lab: Lab, sks: SksCluster) -> None:
    project = lab.example()
    project.use_oldest_pulumi()
    assert project.start("version").wait(ok=True).output.strip().removeprefix("v") == "3.125.0"
    upgrade_the_example(lab, sks, project)
