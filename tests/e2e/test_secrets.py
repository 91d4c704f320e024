"""No secret reaches the output at any verbosity, the record, an Event or the plain part of the state."""

import base64
import json
from typing import Any

import pytest
import yaml

from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.machine import Behaviour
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
