"""A rollout from a CI pipeline: a plan on the pull request, short applies, and a receipt."""

import time
from contextlib import closing

import pytest
import yaml

from lab import scene as steps
from lab import workloads
from lab.commands import command, status
from lab.harness import Lab, assert_settled, pool_resource
from lab.monitoring import Receiver
from lab.paths import EXAMPLES
from lab.scene import Scene, error_of
from lab.terraform import Module

pytestmark = pytest.mark.slow


def reader(cluster) -> str:
    for item in yaml.safe_load_all((EXAMPLES / "rbac" / "read.yaml").read_text()):
        cluster.kube.create(item)
    return cluster.kubeconfig("reader", ["safenodepool-readers"])


def test_a_reader_previews_into_a_file_and_reads_the_status(lab: Lab, sks, cluster) -> None:
    scene = Scene(lab, sks)
    scene.deploy(*workloads.small(), workloads.stateful_set("db", 2))
    kubeconfig, plan = lab.directory / "reader", lab.directory / "plan.md"
    kubeconfig.write_text(reader(cluster))
    scene.stack.env["SAFENODEPOOL_PLAN_FILE"] = str(plan)
    scene.ask_for("large", kubeconfig=str(kubeconfig), labels={"team": {"fn::secret": "secret-team"}})

    with lab.no_writes():
        assert "could not rehearse" in scene.stack.preview().output
        assert "| default/pair | Deployment | 2 | surge |" in plan.read_text()
        cluster.deploy(workloads.stateful_set("lone"))
        scene.stack.preview(ok=False)
        assert "Finished" in lab.command("status", "--kubeconfig", str(kubeconfig)).wait(ok=True).output

    text = plan.read_text()
    assert text.count("### Pool workers in dev") == 1
    assert "**1 blocker:**" in text and "allowGap: true" in text and "could not rehearse" in text
    assert "secret-team" not in text
    scene.stack.env["SAFENODEPOOL_PLAN_FILE"] = str(lab.directory / "missing" / "plan.md")
    error_of(scene.stack.preview(ok=False), "SAFENODEPOOL_PLAN_FILE", "No such file")


def test_opentofu_writes_the_plan_file_too(lab: Lab, sks, cluster) -> None:
    module = Module.of_pool(lab, sks)
    module.apply()
    cluster.deploy(*workloads.small())
    plan = lab.directory / "plan.md"
    module.env["SAFENODEPOOL_PLAN_FILE"] = str(plan)
    module.plan()
    assert "No change." in plan.read_text()

    module.edit(triggers={"image": "2"}, kubeconfig=reader(cluster))
    module.plan()

    assert "| default/pair |" in plan.read_text() and "No change." not in plan.read_text()


def test_applies_that_are_each_shorter_than_the_soak_finish_a_rollout(lab: Lab, sks, cluster) -> None:
    soak = 40
    scene = Scene(lab, sks, options={"customTimeouts": {"update": "35s"}})
    scene.deploy()
    with closing(Receiver()) as slack, scene.serving():
        scene.ask_for("large", rollout={"soak": f"{soak}s", "notify": [slack.url]})
        assert "[engine-timeout]" in scene.stack.preview().output
        scene.stack.edit(rollout={"runFor": "12s"})
        assert "[engine-timeout]" not in scene.stack.preview().output
        lengths = []
        while not lengths or scene.stack.outputs()["held"]:
            assert len(lengths) < 10
            start = time.monotonic()
            scene.stack.up("--skip-preview")
            lengths.append(time.monotonic() - start)

    assert len(lengths) >= 4 and max(lengths) < soak
    scene.settled("large")
    assert slack.events() == ["start", "finish"]
    finish = slack.calls[-1].body
    assert (finish["stack"], finish["cluster"], finish["receipt"]["runs"]) == ("dev", sks.id, len(lengths))


def test_the_receipt_agrees_with_the_witness_across_a_kill_and_a_hold(lab: Lab, sks, cluster) -> None:
    scene = Scene(lab, sks)
    scene.deploy(
        *(workloads.stateful_set("lone", ready_after=4), workloads.service("lone")),
        *(workloads.stateful_set("db", 3, ready_after=3), workloads.service("db")),
    )
    scene.ask_for(
        "large", rollout={"hold": "beforeRemoval", "overrides": [{"workload": "lone", "allowGap": True}]}
    )

    with cluster.witness() as seen:
        scene.kill("plugin", steps.SOAK)
        scene.shorten_leases()
        scene.stack.up()
        time.sleep(5)
        command(lab, cluster, "promote")
        output = scene.stack.up().output

    failed_at = [failure.at for failure in seen.failures]
    receipt = status(lab, cluster)["receipt"]
    (harm,) = receipt["services"]
    print("witness:", failed_at[-1] - failed_at[0], "receipt:", receipt)
    assert set(seen.failed) == {"lone"} and harm["service"] == "default/lone"
    assert harm["secondsWithoutEndpoint"] == pytest.approx(failed_at[-1] - failed_at[0], abs=1)
    assert harm["podsStoppedWhileListed"] == 1
    assert receipt["runs"] == 3 and 5 < receipt["secondsNotObserved"] < seen.seconds
    assert seen.seconds / 2 < receipt["extraMachineHours"] * 3600 / 2 < seen.seconds
    assert "Services with no ready endpoint: default/lone for" in output
    command(lab, cluster, "report")
    page = (lab.directory / "report.html").read_text()
    assert "No workload had to move" not in page and "Creating pool" in page and "3 runs" in page
    assert scene.record()["log"]["shortfalls"]["default/db"]["lengthMs"] > 3 * 3000


def test_three_pools_take_turns_when_the_quota_has_room_to_double_one(lab: Lab, sks, cluster) -> None:
    names = "a", "b", "c"
    stack = lab.project({"resources": {name: pool_resource(sks) for name in names}}).stack("dev")
    stack.up()
    old = list(sks.pools)
    cluster.deploy(*workloads.small())
    sks.account.instance_quota = 8
    for name in names:
        stack.edit(name, triggers={"image": "2"}, rollout={"timeout": "5m"})
    assert "so they take turns" in stack.preview().output

    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert_settled(sks, pools=3)
    assert not set(old) & set(sks.pools)


def test_a_replacement_by_the_engine_obeys_checks_and_the_window(lab: Lab, sks, cluster) -> None:
    scene = Scene(lab, sks, options={"replaceOnChanges": ["triggers"]})
    old = scene.deploy()
    scene.stack.edit(
        triggers={"image": "2"}, rollout={"hold": "beforeRemoval", "window": steps.closed_window()}
    )
    error_of(scene.stack.preview(ok=False), "rollout.hold", "rollout.window", "[cannot-hold]")

    with closing(Receiver()) as monitor, scene.serving():
        check = {"name": "up", "interval": "1s", "failureLimit": 1, "http": {"url": monitor.url}}
        scene.stack.edit(rollout={"hold": None, "window": None, "checks": [check]})
        monitor.status = 500
        assert "[check-fails]" in scene.stack.preview().output
        error_of(scene.stack.up(ok=False), "before any change")
        assert sks.pools == [old]

        monitor.status = 200
        scene.at(steps.DETACH, lambda _: setattr(monitor, "status", 500))
        error_of(scene.stack.up(ok=False), 'check "up" got HTTP 500')
        error_of(scene.stack.up(ok=False), 'check "up" got HTTP 500')
        assert old in sks.pools

        monitor.status = 200
        scene.stack.up()

    assert scene.settled() is not old
