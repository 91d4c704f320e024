"""`make demo`: upgrades the reference cluster with SafeNodePool, then replaces its pool the native way."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from lab import workloads
from lab.exoscale.model import SksCluster
from lab.harness import ControlPlanes, Lab, assert_settled
from lab.loop import wait_until
from lab.paths import ROOT, product_dir
from lab.witness import Report


def say(text: str) -> None:
    print(f"\n==> {text}", flush=True)


def replace_safely(lab: Lab, sks: SksCluster) -> Report:
    dev = lab.example().stack("dev", clusterId=sks.id, soak="5s")
    dev.echo = True
    say("Deploying the dev stack of examples/exoscale-yaml")
    dev.up()
    say("Starting the reference cluster's 30 pods")
    sks.kubernetes.deploy(*workloads.reference())

    say("Raising dev from v1.33 to v1.34, and running `pulumi up` under the witness's requests")
    lab.upgrade(sks, "1.34")
    dev.configure(version="v1.34")
    with sks.kubernetes.witness() as seen:
        dev.start("up", "--yes").wait(ok=True)
    assert_settled(sks)
    return seen


def replace_natively(lab: Lab, sks: SksCluster) -> Report:
    say("The native way: create a pool, delete the old one, and wait a minute for Kubernetes to notice")
    cluster, (old,) = sks.kubernetes, sks.pools
    with cluster.witness() as seen:
        new = lab.cloud.add_pool(sks, "native", old.size)
        lab.cloud.wait(lab.cloud.delete_pool(old))
        wait_until(lambda: set(cluster.placement().values()) <= set(new.nodes), "the pods to move", 240)
        cluster.wait_until_whole()
    return seen


def write_report(lab: Lab, sks: SksCluster) -> None:
    page = ROOT / "build" / "report.html"
    page.parent.mkdir(exist_ok=True)
    kubeconfig = str(sks.kubernetes.plane.kubeconfig_path)
    lab.command("report", "--kubeconfig", kubeconfig, "--output", str(page)).wait(ok=True)
    say(f"Open {page} to see SafeNodePool's rollout")


def print_table(reports: dict[str, Report]) -> None:
    print(f"\n{'':<16}{'requests':>10}{'failed':>10}{'seconds':>10}   services that failed")
    for method, seen in reports.items():
        counts = f"{seen.requests.total():>10}{len(seen.failures):>10}{seen.seconds:>10.0f}"
        print(f"{method:<16}{counts}   {', '.join(sorted(seen.failed)) or 'none'}")


def main() -> int:
    if not (product_dir() / "pulumi-resource-safenodepool").exists():
        sys.exit(f"The provider is not in {product_dir()}: run `make build`.")
    with (
        tempfile.TemporaryDirectory(prefix="safenodepool-demo-") as scratch,
        closing(ControlPlanes(Path(scratch))) as planes,
        closing(Lab(planes, Path(scratch))) as lab,
    ):
        say("Starting the lab: a real Kubernetes control plane, with a simulated cloud and kubelets")
        sks = lab.add_cluster("dev", "1.33")
        safe = replace_safely(lab, sks)
        native = replace_natively(lab, sks)
        print_table({"SafeNodePool": safe, "native delete": native})
        write_report(lab, sks)
        for problem in lab.problems():
            print(problem, file=sys.stderr)
        return 1 if safe.failures or lab.problems() else 0


if __name__ == "__main__":
    sys.exit(main())
