"""A rollout under the install manifests of a dozen well-known projects, which are not part of this one."""

import re

import pytest
import yaml

from lab.paths import ROOT
from lab.scenario import Scenario

MANIFESTS = ROOT.parent / "shared" / "manifests"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(
        not MANIFESTS.is_dir(), reason="there is no folder shared/manifests beside the project"
    ),
]


def test_only_services_that_the_preview_names_fail_a_request(lab):
    scenario = Scenario(lab, size=5, exoscale={"instanceType": "standard.extra-large"})
    cluster = scenario.cluster
    for file in sorted(MANIFESTS.glob("*.yaml")):
        items = filter(None, yaml.safe_load_all(file.read_text()))
        for namespace in {item["metadata"].get("namespace", "default") for item in items}:
            cluster.kubectl("create", "namespace", namespace)
        applied = cluster.kubectl("apply", "--server-side", "-f", str(file))
        assert applied.returncode == 0, applied.stderr
    cluster.wait_until_whole(timeout=240)
    without_pods = {name for name in cluster.proxy.services() if not cluster.proxy.targets(name)}

    scenario.stack.edit(triggers={"image": "2"}, rollout={"trafficDelay": None, "readyTimeout": "3m"})
    preview = scenario.stack.preview().output
    lists = re.findall(r"Services? ([\w/, .-]+): requests can fail", preview)
    named = {name for names in lists for name in names.split(", ")}
    with cluster.witness() as seen:
        scenario.stack.start_up().wait(600, ok=True)

    served, failed = set(seen.requests) - without_pods, set(seen.failed) - without_pods
    print(f"{len(served)} Services; named: {sorted(named)}; failed: {sorted(failed)}")
    assert failed <= named, preview
    assert len(named) < len(served) / 3, "a preview that names everything says nothing"
