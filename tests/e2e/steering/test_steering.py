"""Holds, and the commands pause, promote and abort, under the real engines."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from lab import workloads
from lab.commands import command, cordoned, status
from lab.harness import Lab, assert_settled
from lab.loop import wait_until
from lab.monitoring import Receiver
from lab.pulumi import changes
from lab.scenario import Scenario
from lab.scene import error_of
from lab.terraform import Module, said


def test_a_rollout_is_held_survives_a_refresh_and_a_plain_up_and_is_promoted(lab: Lab) -> None:
    it = Scenario(lab, size=3, labels={"team": {"fn::secret": "old-secret-team"}})
    stack, cluster = it.stack, it.cluster
    cluster.deploy(*workloads.small(), workloads.stateful_set("lone"))
    with closing(Receiver()) as slack, cluster.witness() as seen:
        rollout = {"steps": [1], "hold": "afterFirstStep", "notify": [slack.url + "/services/T0KEN"]}
        rollout["overrides"] = [{"workload": "lone", "allowGap": True}]
        stack.edit(labels={"team": "new"}, rollout=rollout)
        assert "It goes in 2 steps: 1, then all 3 old nodes." in stack.preview().output

        assert "Held at" in stack.up().output
        assert stack.outputs()["held"] is True
        assert [pool.size for pool in it.sks.pools] == [3, 3]
        assert len(cordoned(cluster)) == 1
        now = status(lab, cluster)
        assert (now["state"], now["extraMachines"], now["Degraded"]) == ("Held", 3, False)
        assert "The hold costs 3 extra machines." in command(lab, cluster, "status").output
        stored = json.dumps([stack.state(), cluster.kube.list("ConfigMap")])
        assert "old-secret-team" not in stored and "T0KEN" not in stored

        with lab.no_writes():
            assert not changes(stack.refresh())
            assert not changes(stack.up())
            assert not changes(stack.up("--refresh"))
            stack.edit(rollout={"soak": "2s"})
            assert "is held by rollout.hold" in stack.up().output
        assert stack.outputs()["held"] is True
        assert "old-secret-team" not in json.dumps(stack.state())

        assert "Apply again" in command(lab, cluster, "promote").output
        assert changes(stack.up()) == {"update": 1}

    seen.assert_no_failed_request()
    assert assert_settled(it.sks) is not it.old_pool
    assert stack.outputs()["held"] is False
    assert not changes(stack.up("--refresh"))
    assert slack.events() == ["start", "hold", "finish"]
    assert slack.calls[1].body["text"].startswith("safenodepool, workers: hold\nHeld at")
    assert not any("T0KEN" in run.output or "old-secret-team" in run.output for run in lab.runs())
    command(lab, cluster, "report")
    page = (lab.directory / "report.html").read_text()
    for part in "Step 1 of 2", "rollout.hold is afterFirstStep", "<td>default/lone</td><td>0 of 1, a gap":
        assert part in page


def test_a_live_rollout_is_paused_and_then_aborted_from_a_second_process(lab: Lab) -> None:
    it = Scenario(lab)
    it.cluster.deploy(*workloads.small())
    with it.replacing(rollout={"soak": "5m", "timeout": "10m", "onFailure": "pause"}):
        it.wait_until_moved("single")
        assert "is paused" in command(lab, it.cluster, "pause").output
        assert status(lab, it.cluster)["paused"]
        assert "Rolled back" in command(lab, it.cluster, "abort").output

    error_of(it.run, 'Rolled back pool "workers": someone ran `safenodepool abort`')
    it.seen.assert_no_failed_request()
    assert assert_settled(it.sks) is it.old_pool
    assert status(lab, it.cluster).items() >= {"Degraded": True, "exitCode": 2}.items()
    assert "no rollout that is running" in command(lab, it.cluster, "pause", ok=False).output
    it.stack.edit(triggers=None)
    it.stack.up()
    assert status(lab, it.cluster).items() >= {"Degraded": False, "exitCode": 0}.items()


@pytest.mark.slow
def test_hold_and_promote_under_opentofu_have_an_empty_plan_in_between(lab: Lab, sks, cluster) -> None:
    with closing(Receiver()) as monitor:
        up = {"name": "up", "interval": "1s", "http": {"url": monitor.url, "headers": {"X-Key": "k3y-k3y"}}}
        monitor_query = {"service": "monitoring/prometheus:9090", "query": "up", "max": 0.05}
        module = Module.of_pool(lab, sks, rollout={"hold": "beforeRemoval", "checks": [up]})
        module.apply()
        old = assert_settled(sks)
        cluster.deploy(*workloads.small())
        module.edit(triggers={"image": "2"}, rollout={"checks": [{"name": "q", "prometheus": monitor_query}]})
        assert 'services "prometheus" not found' in said(module.plan())
        module.edit(rollout={"checks": [up]})
        with cluster.witness() as seen:
            module.apply()
            assert module.attributes()["held"] is True
            assert len(cordoned(cluster)) == 2
            module.assert_no_change()
            module.assert_no_change("-refresh=false")
            command(lab, cluster, "promote")
            assert "1 added" not in module.apply().output
        module.assert_no_change()

    seen.assert_no_failed_request()
    assert module.attributes()["held"] is False
    assert module.attributes()["pool_id"] == assert_settled(sks).id != old.id
    assert monitor.calls[0].headers["X-Key"] == "k3y-k3y"
    assert not any("k3y-k3y" in run.output for run in lab.runs())


@pytest.mark.slow
@pytest.mark.parametrize("way_back", ["abort", "old config"])
def test_a_held_rollout_goes_back_by_the_stacks_own_settings(lab: Lab, way_back: str) -> None:
    it = Scenario(lab, rollout={"overrides": [{"workload": "pair", "move": "evict"}]})
    it.cluster.deploy(workloads.deployment("pair", 2), workloads.service("pair"))
    it.replace(rollout={"hold": "beforeRemoval"})
    assert it.stack.outputs()["held"] is True
    stage = f"--stage={{name: dev, exoscale: {{zone: {it.sks.zone}, cluster: dev}}}}"
    assert "rolling" in lab.command("drift", stage).wait().output

    with it.cluster.witness() as seen:
        if way_back == "abort":
            command(lab, it.cluster, "abort")
            it.stack.refresh()
            assert it.stack.outputs()["held"] is False
            assert "[needs-promotion]" in it.stack.preview(ok=False).output
        it.stack.edit(triggers=None)
        it.stack.up()

    seen.assert_no_failed_request()
    assert seen.shortfall == {"pair": 1}, "the override was ignored"
    assert assert_settled(it.sks) is it.old_pool
    assert it.stack.outputs()["held"] is False
    assert status(lab, it.cluster).items() >= {"Degraded": False, "exitCode": 0}.items()
    assert not changes(it.stack.up("--refresh"))


@pytest.mark.slow
def test_outside_the_window_the_preview_says_when_it_opens_and_no_node_changes(lab: Lab) -> None:
    it = Scenario(lab)
    opens = datetime.now(UTC) + timedelta(hours=3)
    it.stack.edit(triggers={"image": "2"}, rollout={"window": {"start": f"{opens:%H:%M}", "duration": "1h"}})
    assert f"it opens {opens:%a %Y-%m-%d %H:%M} UTC" in it.stack.preview().output
    calls = len(lab.cloud.faults.calls)

    it.stack.up()

    assert it.stack.outputs()["held"] is True
    assert not lab.cloud.faults.writes(calls)
    assert assert_settled(it.sks) is it.old_pool
    assert not changes(it.stack.up("--refresh"))
    it.stack.edit(rollout={"window": {"duration": "1d"}})
    it.stack.up()
    assert assert_settled(it.sks) is not it.old_pool


@pytest.mark.slow
def test_a_dead_node_shows_in_status_and_is_replaced_alone(lab: Lab) -> None:
    it = Scenario(lab, size=3)
    patient = {"terminationGracePeriodSeconds": 900}
    it.cluster.deploy(workloads.deployment("web", 3, one_per_node=True, pod_spec=patient))
    dead, *others = it.old_nodes
    it.cluster.nodes.stop(dead, remove_node=False)
    wait_until(lambda: status(lab, it.cluster)["deadNodes"], "the node controller to notice", 120)
    now = status(lab, it.cluster)
    assert (now["deadNodes"], now["Degraded"]) == ([dead], True)

    it.stack.edit(replaceNodes=[dead, "long-gone"])
    assert f"node {dead} is in replaceNodes" in it.stack.preview().output
    it.stack.start_up().wait(60, ok=True)

    pool = assert_settled(it.sks)
    assert pool is it.old_pool and dead not in pool.nodes and set(others) < set(pool.nodes)
    assert not changes(it.stack.up("--refresh"))
    assert status(lab, it.cluster).items() >= {"Degraded": False, "exitCode": 0}.items()


@pytest.mark.slow
def test_nodes_that_outgrow_their_age_make_an_update_due_with_no_change_of_config(lab: Lab) -> None:
    it = Scenario(lab, size=1, maxNodeAge="30s")
    assert not changes(it.stack.preview())

    wait_until(lambda: changes(it.stack.preview()), "the node to age", 90)

    assert f"node {it.old_nodes[0]} is older than maxNodeAge" in it.stack.up().output
    assert assert_settled(it.sks).nodes != it.old_nodes
