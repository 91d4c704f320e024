"""The user's own checks and hooks, with a real Prometheus and real commands."""

import json
import sys
import time
from contextlib import closing

import pytest

from lab import workloads
from lab.faults import Match
from lab.harness import Lab, assert_settled
from lab.monitoring import AppMetrics, Receiver, start_prometheus
from lab.scenario import Scenario
from lab.scene import error_of
from lab.timeline import NEVER

ERROR_RATE = 'sum(rate(http_requests_total{code="500"}[3s])) / sum(rate(http_requests_total[3s]))'


def reading(value):
    return {"resultType": "scalar", "result": [0, value]}


def python(code: str, *arguments: object) -> list[str]:
    return [sys.executable, "-c", f"import os, sys; {code}", *map(str, arguments)]


def test_an_error_rate_that_rises_on_the_new_nodes_rolls_back_within_the_first_step(lab: Lab) -> None:
    it = Scenario(lab, size=3)
    it.cluster.deploy(workloads.deployment("web", 6), workloads.service("web"))
    metrics = AppMetrics(it.cluster, is_bad=lambda node: node not in it.old_nodes)
    with closing(Receiver(metrics)) as exporter, closing(Receiver()) as slack:
        query = {"url": start_prometheus(lab, exporter), "query": ERROR_RATE, "max": 0.01}
        errors = {"name": "errors", "interval": "1s", "prometheus": query}
        it.replace(rollout={"steps": [1], "soak": "20s", "checks": [errors], "notify": [slack.url]})

    error_of(it.run, 'Rolled back pool "workers": check "errors" read 0.', "above its max of 0.01")
    it.seen.assert_no_failed_request()
    assert not it.seen.shortfall
    assert assert_settled(it.sks) is it.old_pool
    cordons = [it.timeline.first(node, lambda n: n["spec"].get("unschedulable")) for node in it.old_nodes]
    assert sum(time < NEVER for time in cordons) == 1
    assert slack.events() == ["start", "rollback"]
    lab.command("report", "--kubeconfig", str(it.cluster.plane.kubeconfig_path)).wait(ok=True)
    assert "above its max of 0.01" in (lab.directory / "report.html").read_text().partition("<h2>Checks")[2]


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.8, 1.8, 2.3, 2.8, 3.5])
def test_a_rollback_in_the_midst_of_two_surges_fails_no_request(lab: Lab, seconds: float) -> None:
    it = Scenario(lab, size=3)
    it.cluster.deploy(workloads.deployment("web", 6), workloads.service("web"))
    with closing(Receiver()) as app:
        up = {"name": "up", "interval": "200ms", "failureLimit": 1, "http": {"url": app.url}}
        with it.replacing(rollout={"steps": [1], "soak": "20s", "checks": [up]}):
            it.wait_until_detached("web")
            time.sleep(seconds)
            app.status = 500

    error_of(it.run, "Rolled back")
    assert not it.seen.failures, it.timeline.story("web")


@pytest.mark.slow
def test_the_preview_tries_each_query_and_url_once_and_runs_no_command(lab: Lab) -> None:
    it = Scenario(lab)
    it.cluster.deploy(workloads.deployment("web"), workloads.service("web"), workloads.service("idle"))
    ran = lab.directory / "ran"
    with closing(Receiver(AppMetrics(it.cluster, lambda _: False))) as exporter, closing(Receiver()) as app:
        url = start_prometheus(lab, exporter)
        queries = {"good": "vector(0)", "empty": "no_such_metric", "nan": "0 / 0", "typo": "sum(("}
        checks = [
            {"name": name, "prometheus": {"url": url + "/", "query": q, "max": 1}}
            for name, q in queries.items()
        ]
        checks += [
            {
                "name": "app",
                "http": {"url": app.url + "/up", "headers": {"Authorization": "Bearer t0ken-t0ken"}},
            },
            {"name": "idle", "http": {"service": "default/idle:80/up"}},
            {"name": "script", "command": python("open(sys.argv[1], 'w')", ran)},
        ]
        it.stack.edit(triggers={"image": "2"}, rollout={"checks": checks, "readyTimeout": "15s"})
        it.stack.env["SAFENODEPOOL_PLAN"] = "table"
        output = " ".join(it.stack.preview().output.split())

        for phrase in (
            '"empty": it got no data',
            '"nan": it read NaN',
            "parse error",
            "no endpoints available",
        ):
            assert phrase in output
        assert "[check-fails]" in output
        assert 'check "good"' not in output and 'check "app"' not in output
        assert [(call.path, call.headers["Authorization"]) for call in app.calls] == [
            ("/up", "Bearer t0ken-t0ken")
        ]
        assert not ran.exists()

        error_of(it.stack.up(ok=False), "before any change", "no usable answer")
    assert ran.exists()
    assert assert_settled(it.sks) is it.old_pool
    assert "t0ken" not in json.dumps(it.stack.state()) + "".join(run.output for run in lab.runs())


@pytest.mark.slow
def test_hooks_get_their_node_and_a_failed_one_keeps_it(lab: Lab) -> None:
    it = Scenario(lab)
    it.cluster.deploy(*workloads.small())
    log = lab.directory / "hooks; touch $(injected)"
    note = (
        "print(*(os.environ['SAFENODEPOOL_' + key] for key in ('POOL', 'NODE')), file=open(sys.argv[1], 'a'))"
    )
    with closing(Receiver()) as inventory, closing(Receiver()) as slack:
        slack.status = 500
        refuses = {"beforeNode": {"command": python("sys.exit('still has sessions')")}}
        it.replace(rollout={"hooks": refuses, "notify": [slack.url + "/T0KEN"]})

        error_of(it.run, "the beforeNode hook failed for node")
        assert "still has sessions" in it.run.output
        it.assert_old_pool_kept()
        assert set(it.cluster.placement().values()) <= set(it.old_nodes)

        hooks = {"beforeNode": {"command": python(note, log)}, "afterNode": {"http": {"url": inventory.url}}}
        it.replace(rollout={"hooks": hooks})

    it.assert_replaced()
    assert sorted(log.read_text().splitlines()) == [f"workers {node}" for node in sorted(it.old_nodes)]
    assert [call.body for call in inventory.calls] == [
        {"hook": "afterNode", "node": node, "pool": "workers"} for node in sorted(it.old_nodes)
    ]
    assert slack.events() == ["start", "stop", "finish"]
    assert 'rollout.notify[0] did not get the event "finish": HTTP 500' in it.run.output
    assert "T0KEN" not in it.run.output


@pytest.mark.slow
def test_a_move_goes_in_steps_obeys_its_check_and_is_forgotten_with_its_nodes(lab: Lab) -> None:
    cluster = lab.add_kubernetes()
    old = [cluster.nodes.add(f"old-{zone}", {"age": "old"}).name for zone in "ab"]
    cluster.wait_for_nodes(old)
    cluster.deploy(workloads.deployment("web", 2, one_per_node=True), workloads.service("web"))
    cluster.wait_for_nodes([cluster.nodes.add(f"new-{zone}").name for zone in "ab"])
    kubeconfig = ("--kubeconfig", str(cluster.plane.kubeconfig_path))
    move = ("move", "--from", "age=old", "--soak", "1s", "--steps", "1", *kubeconfig)

    refused = lab.command(*move, "--checks", "[{name: no, command: [false], failureLimit: 1}]").wait()
    assert refused.code == 2 and "exited with status 1" in refused.output
    assert not cluster.leftovers()
    assert (
        "Step 2 of 2" in lab.command(*move, "--checks", "[{name: ok, command: [true]}]").wait(ok=True).output
    )

    assert "age=old" in lab.command("status", *kubeconfig).wait(ok=True).output
    for node in old:
        cluster.nodes.stop(node, remove_node=False)
        cluster.kube.delete("Node", node)
    assert "age=old" not in lab.command("status", *kubeconfig).wait(ok=True).output


@pytest.mark.slow
def test_a_site_that_falls_silent_once_the_pods_have_moved_rolls_back(lab):
    it = Scenario(lab)
    it.cluster.deploy(*workloads.small())
    site = Receiver()
    up = {"name": "up", "interval": "500ms", "http": {"url": site.url}}

    with it.replacing(rollout={"soak": "20s", "checks": [up]}), closing(site):
        it.wait_until_moved("single")

    error_of(it.run, "Rolled back", 'check "up"')
    assert assert_settled(it.sks) is it.old_pool


@pytest.mark.slow
@pytest.mark.parametrize(
    ("later", "outcome"),
    [
        ({"data": reading("NaN")}, "Rolled back"),
        ({"data": reading("0"), "warnings": ["receive series from store: unavailable"]}, "only a part"),
        ({"data": reading("0"), "isPartial": True}, "only a part"),
    ],
    ids=["no traffic", "Thanos", "VictoriaMetrics"],
)
def test_a_query_that_goes_blind_in_the_soak_keeps_the_old_pool(lab, later, outcome):
    it = Scenario(lab)
    it.cluster.deploy(*workloads.small())
    reply = {
        "status": "success",
        "data": reading("0"),
        "warnings": ["PromQL info: metric might not be a counter"],
    }

    with closing(Receiver(lambda: json.dumps(reply))) as store:
        errors = {
            "name": "errors",
            "interval": "500ms",
            "prometheus": {"url": store.url, "query": "q", "max": 1},
        }
        with it.replacing(
            rollout={"soak": "10s", "readyTimeout": "15s", "timeout": "30s", "checks": [errors]}
        ):
            it.wait_until_moved("single")
            reply.update(later)

    error_of(it.run, outcome)
    it.assert_old_pool_kept()


@pytest.mark.slow
def test_a_service_that_loses_its_endpoints_once_the_pods_have_moved_rolls_back(lab):
    it = Scenario(lab)
    it.cluster.deploy(*workloads.small(), workloads.service("site"))
    # The lab's pods have no address, so the proxy answers until the API server is to say that none is there.
    it.cluster.faults.fail(Match("GET", "/services/site:80/proxy", times=None), 200)
    up = {"name": "up", "interval": "500ms", "http": {"service": "default/site:80/up"}}

    with it.replacing(rollout={"soak": "20s", "checks": [up]}):
        it.wait_until_moved("single")
        it.cluster.faults.clear()

    error_of(it.run, "Rolled back", 'check "up"')
    assert assert_settled(it.sks) is it.old_pool
