"""A rollout under the install manifests of a dozen well-known projects, which are not part of this one."""

import re

import pytest

from lab import manifests
from lab.plans import checked, planned_shortfall
from lab.scenario import Scenario

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(
        not manifests.FOLDER.is_dir(), reason="there is no folder shared/manifests beside the project"
    ),
]


def test_only_what_the_preview_names_fails_a_request_or_runs_short(lab):
    scenario = Scenario(lab, size=5, exoscale={"instanceType": "standard.extra-large"})
    cluster = scenario.cluster
    manifests.deploy(cluster)
    without_pods = {name for name in cluster.proxy.services() if not cluster.proxy.targets(name)}

    scenario.stack.edit(triggers={"image": "2"}, rollout={"trafficDelay": None, "readyTimeout": "3m"})
    preview = scenario.stack.preview().output
    lists = re.findall(r"Services? ([\w/, .-]+): requests can fail", preview)
    named = {name for names in lists for name in names.split(", ")}
    planned = planned_shortfall(cluster, checked(lab, cluster)["plan"])
    with cluster.witness() as seen:
        scenario.stack.start_up().wait(600, ok=True)

    served, failed = set(seen.requests) - without_pods, set(seen.failed) - without_pods
    print(f"{len(served)} Services; named: {sorted(named)}; failed: {sorted(failed)}")
    assert failed <= named, preview
    assert len(named) < len(served) / 3, "a preview that names everything says nothing"
    assert planned.keys() == seen.shortfall.keys()
