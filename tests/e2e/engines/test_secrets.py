"""No secret reaches the output at any verbosity, the record, an Event or the plain part of the state."""

import base64
import json
import sys
from contextlib import closing
from typing import Any

import pytest
import yaml

from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled
from lab.machine import Behaviour
from lab.monitoring import Receiver
from lab.scene import Scene, error_of

LOUDEST = ("--verbose=11", "--logtostderr", "--logflow", "--debug")


def key_texts(kubeconfig: str) -> list[str]:
    encoded = yaml.safe_load(kubeconfig)["users"][0]["user"]["client-key-data"]
    return [encoded[60:120], base64.b64decode(encoded).decode().splitlines()[1]]


def assert_hidden(scene: Scene, secrets: list[str]) -> None:
    places = {f"run {index}": run.output for index, run in enumerate(scene.lab.runs())}
    # In its history Pulumi copies the config as the user gave it, which no provider can change.
    stored = scene.stack.project.backend.rglob("*")
    files = (path for path in stored if path.is_file() and not path.name.endswith(".history.json"))
    places |= {str(path): path.read_text(errors="replace") for path in files}
    places["the cluster"] = json.dumps(
        [scene.own("ConfigMap"), scene.own("Lease"), scene.cluster.kube.list("Event")]
    )
    places["the cloud"] = "".join(call.path + call.body for call in scene.lab.cloud.faults.calls)
    leaks = [
        (place, line[:300])
        for place, text in places.items()
        for line in text.splitlines()
        if any(secret in line for secret in secrets)
    ]
    assert not leaks


@pytest.mark.slow
def test_the_cloud_secret_and_minted_keys_stay_hidden(
    lab: Lab, sks: SksCluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    scene = Scene(lab, sks)
    secrets, mint = [sks.account.secret], scene.cluster.kubeconfig

    def noting(*arguments: Any, **named: Any) -> str:
        kubeconfig = mint(*arguments, **named)
        secrets.extend(key_texts(kubeconfig))
        return kubeconfig

    monkeypatch.setattr(scene.cluster, "kubeconfig", noting)
    scene.deploy()
    scene.ask_for("large")

    with scene.serving():
        scene.stack.up(*LOUDEST)

    scene.settled("large")
    assert len(secrets) > 1
    assert_hidden(scene, secrets)


@pytest.mark.slow
def test_secret_inputs_stay_hidden_in_a_failed_run(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    stack, kubeconfig, trigger = scene.stack, scene.cluster.kubeconfig(), "trigger-5ecc0a7d"
    secrets = [sks.account.secret, trigger, *key_texts(kubeconfig)]
    stack.env = {"EXOSCALE_API_SECRET": ""}
    # The user marks neither of these as a secret: the provider has to.
    stack.project.program |= {"config": {"safenodepool:exoscaleSecret": {"value": sks.account.secret}}}
    stack.edit(kubeconfig=kubeconfig)
    stack.up()

    scene.cluster.nodes.new_machines = Behaviour(joins=False)
    stack.edit(triggers={"token": {"fn::secret": trigger}}, rollout={"readyTimeout": "2s"})
    stack.preview("--diff")
    error_of(stack.up("--diff", "--debug", ok=False), "Rolled back")
    stack.refresh("--diff")
    stack.edit(kubeconfig=kubeconfig.replace("client-key-data: ", "client-key-data: [}"))
    error_of(stack.up("--diff", ok=False), "kubeconfig", "line")

    scene.settled()
    assert_hidden(scene, secrets)


@pytest.mark.slow
def test_a_url_and_what_a_hook_prints_reach_no_state_record_report_or_notification(lab, sks):
    scene = Scene(lab, sks)
    scene.deploy()
    password, path, printed = "pa55-in-url", "t0ken-in-path", "t0ken-of-hook"
    script = lab.directory / "hook.py"
    script.write_text(f"raise SystemExit('{printed}')")
    with closing(Receiver()) as site, closing(Receiver()) as slack:
        check = {"name": "up", "http": {"url": f"http://user:{password}@{site.address}/{path}"}}
        hooks = {"beforeNode": {"command": [sys.executable, str(script)]}}
        scene.ask_for("large", rollout={"checks": [check], "hooks": hooks, "notify": [slack.url]})
        scene.stack.preview("--diff")
        assert printed in scene.stack.up("--diff", ok=False).output

    assert (
        site.calls[0].headers["Authorization"]
        == "Basic " + base64.b64encode(f"user:{password}".encode()).decode()
    )
    lab.command("report", "--kubeconfig", str(scene.cluster.plane.kubeconfig_path)).wait(ok=True)
    assert_hidden(scene, [password, path])
    kept = [scene.stack.state(), scene.own("ConfigMap"), scene.cluster.kube.list("Event")]
    kept += [[call.body for call in slack.calls], (lab.directory / "report.html").read_text()]
    assert "beforeNode" in json.dumps(kept) and printed not in json.dumps(kept)


@pytest.mark.slow
def test_a_label_that_shares_its_text_with_a_header_does_not_keep_abort_from_rolling_back(lab, sks):
    scene = Scene(lab, sks, labels={"stage": "production"})
    old = scene.deploy()
    with closing(Receiver()) as site:
        check = {"name": "up", "http": {"url": site.url, "headers": {"X-Stage": "production"}}}
        scene.ask_for("large", rollout={"checks": [check], "hold": "beforeRemoval"})
        scene.stack.up()

    lab.command("abort", "--kubeconfig", str(scene.cluster.plane.kubeconfig_path)).wait(ok=True)

    assert assert_settled(sks) is old


def test_a_flag_that_may_hold_a_secret_can_read_a_file(lab, cluster):
    cluster.wait_for_nodes([cluster.nodes.add(name, {"age": name}).name for name in ("old", "new")])
    (lab.directory / "checks.yaml").write_text("- {name: from-file, command: [false], failureLimit: 1}")
    move = ("move", "--from", "age=old", "--kubeconfig", str(cluster.plane.kubeconfig_path))

    assert "from-file" in lab.command(*move, "--checks", "@checks.yaml").wait(ok=False).output
    assert "absent.yaml" in lab.command(*move, "--checks", "@absent.yaml").wait(ok=False).output


@pytest.mark.slow
def test_a_checks_path_reaches_no_debug_log_and_no_error_that_a_server_echoes(lab, sks):
    scene = Scene(lab, sks)
    scene.deploy()
    path = "t0ken-in-path"
    echo = json.dumps({"status": "error", "error": f"no route for /{path}/api/v1/query"})
    with closing(Receiver(lambda: echo)) as store:
        checks = [
            {"name": "query", "prometheus": {"url": f"{store.url}/{path}", "query": "q", "max": 1}},
            {"name": "inner", "http": {"service": f"default/absent:80/{path}"}},
        ]
        scene.ask_for("large", rollout={"checks": checks, "readyTimeout": "3s"})
        scene.stack.env["SAFENODEPOOL_LOG"] = "debug"
        assert 'debug: Waiting for check "inner"' in scene.stack.up(ok=False).output

    assert store.calls
    assert_hidden(scene, [path])
