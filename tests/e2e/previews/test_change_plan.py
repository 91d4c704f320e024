"""The plan that goes into a change ticket. `make bench BENCH=estimate` times it against a rollout."""

import re

import pytest

from lab import workloads
from lab.plans import check, checked, planned_shortfall
from lab.scenario import Scenario
from lab.workloads import deployment, job, stateful_set


def test_check_lists_every_workload_as_a_table_as_markdown_and_as_json(lab):
    scenario = Scenario(lab)
    cluster = scenario.cluster
    lone = [stateful_set(f"lone-{number}", cpu="1m") for number in range(11)]
    cluster.deploy(deployment("web", 4, ready_after=3), stateful_set("db", 2), job("report", 3600), *lone)

    brief = check(lab, cluster, "--soak", "5m")
    assert re.search(r"It should take about 5m\w*: 5m to soak; ", brief)
    assert "for the new nodes to boot, as they did last time" in brief
    assert "Add the wait for default/report." in brief
    assert "and 2 more. SAFENODEPOOL_PLAN=table" in brief
    assert "... and 6 more. SAFENODEPOOL_PLAN=table" in brief

    table = check(lab, cluster, "--plan")
    assert re.search(r"default/db +StatefulSet +2 +evict +1 of 2 +\d+s +a StatefulSet cannot", table)
    assert " more." not in table
    assert table.count("its only ready pod must stop") == len(lone)

    markdown = check(lab, cluster, "--markdown")
    assert "| default/report | Job | 1 | wait | 1 of 1 | unknown | it runs to its end |" in markdown
    assert "\n\n| Workload | Kind |" in markdown

    plan = checked(lab, cluster, "--soak", "0s")["plan"]
    web = next(item for item in plan["workloads"] if item["name"] == "web")
    assert (web["method"], web["fewestReady"]) == ("surge", 4)
    assert (plan["estimate"]["longestPart"], plan["estimate"]["slowestWorkload"]) == ("moves", "default/web")


@pytest.mark.slow
def test_the_plan_names_exactly_the_workloads_that_run_short_on_the_reference_cluster(lab):
    scenario = Scenario(lab, size=workloads.REFERENCE_NODES)
    scenario.cluster.deploy(*workloads.reference())
    planned = planned_shortfall(scenario.cluster, checked(lab, scenario.cluster)["plan"])

    scenario.replace()

    scenario.assert_replaced()
    assert planned == scenario.seen.shortfall == {"db": 1}
    assert "Short of ready pods for a while: default/db (2 of 3)." in scenario.run.output
