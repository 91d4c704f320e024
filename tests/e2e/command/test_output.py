"""What reaches a terminal or a log, and the command's habits."""

import json
import os
import pty
import resource
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lab import workloads
from lab.harness import assert_settled
from lab.http_server import serving
from lab.machine import PodFault
from lab.paths import TOOLS, product_dir, product_version
from lab.pulumi import changes, sealed_environment
from lab.terraform import Module

FORGERY = "Bad\n::error::forged\n\x1b[2J\u202e<{%fg 1%}>##[error]end"


def test_help_version_and_the_name_for_kubectl(lab):
    assert lab.command("version").wait(ok=True).output.strip() == product_version()
    assert "-l,--selector" in lab.command("help", "check").wait(ok=True).output
    assert "completion" in lab.command("help").wait(ok=True).output
    env = sealed_environment(lab.directory)
    said = subprocess.check_output([TOOLS / "kubectl", "safenodepool", "version"], env=env, text=True)
    assert said.strip() == product_version()


@pytest.mark.parametrize(("words", "offers"), [("p", "pause promote"), ("status --w", "--watch")])
def test_bash_completes_commands_and_options(lab, words, offers):
    script = f"""source <(safenodepool completion bash)
        COMP_WORDS=(safenodepool {words}) COMP_CWORD={len(words.split())}
        _safenodepool; echo ${{COMPREPLY[*]}}"""
    assert (
        subprocess.check_output(
            ["bash", "-c", script], env=sealed_environment(lab.directory), text=True
        ).strip()
        == offers
    )


def test_short_flags_and_the_verbose_log(lab, cluster):
    cluster.nodes.add("old-1", {"pool": "old"})
    cluster.wait_for_nodes(["old-1"])
    env = {"KUBECONFIG": str(cluster.plane.kubeconfig_path)}

    assert json.loads(lab.command("status", "-o", "json", env=env).wait(ok=True).output)["pools"] == []
    assert "json" in lab.command("status", "-o", "yaml", env=env).wait(ok=False).output
    said = lab.command("check", "-l", "pool=old", "--verbose", env=env).wait(ok=True).output
    assert f"GET {cluster.url}/api/v1/nodes: 200 in " in said


def test_a_watch_on_a_terminal_redraws_in_place(lab, cluster):
    ours, theirs = pty.openpty()
    command = [product_dir() / "safenodepool", "status", "-w", "--kubeconfig", cluster.plane.kubeconfig_path]
    with subprocess.Popen(command, stdout=theirs, env={"TERM": "xterm"}) as watch:
        first = os.read(ours, 6)
        watch.terminate()
    assert first == b"\x1b[H\x1b[J"


@pytest.mark.slow
def test_the_debug_log_has_requests_and_decisions_and_no_secret(lab, sks, cluster):
    stack = lab.stack(sks, size=1)
    assert "debug: " not in stack.up().output
    cluster.deploy(*workloads.small())
    webhook = lab.cloud.endpoint().replace("/v2", "/hooks/T0-hidden-path?token=hidden-query")
    stack.edit(triggers={"image": "2"}, rollout={"notify": [webhook]})
    stack.env["SAFENODEPOOL_LOG"] = "debug"

    said = stack.up().output

    lab.cloud.violations.clear()  # the notifications
    assert f"POST {lab.cloud.endpoint()}/sks-cluster/{sks.id}/nodepool: 200 in " in said
    assert "Decided to surge default/single-" in said and "Decided to evict default/pair-" in said
    assert "/...: 404" in said and "hidden-" not in said and lab.cloud.account.secret not in said
    stack.env.clear()
    stack.edit(size=2)
    assert "debug: " in stack.preview("--logflow", "--logtostderr", "-v=1").output
    module = Module.of_pool(lab, sks, name="other")
    module.env["TF_LOG_PROVIDER"] = "debug"
    assert f"/sks-cluster/{sks.id}: 200 in " in module.plan().output


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["pulumi", "tofu"])
def test_a_pods_status_cannot_forge_output(lab, sks, cluster, engine):
    if engine == "pulumi":
        program = lab.stack(sks, size=1, rollout={"readyTimeout": "8s"})
        apply = program.up
    else:
        program = Module.of_pool(lab, sks, size=1, rollout={"ready_timeout": "8s"})
        apply = program.apply
    apply()
    cluster.deploy(*workloads.small())
    cluster.nodes.new_machines.pod_faults = [PodFault(stuck=FORGERY)]
    program.edit(triggers={"image": "2"})

    said = " ".join(apply(ok=False).output.split())

    assert "Bad : :error::forged ?[2J?<{ %fg 1%}># #[error]end" in said
    assert " ::error" not in said and "\x1b[2J" not in said and "\u202e" not in said


@pytest.mark.slow
def test_an_id_with_a_line_break_is_that_id(lab, sks):
    group = lab.cloud.add_security_group("nodes").id
    stack = lab.stack(
        sks, size=1, exoscale={"clusterId": sks.id + "\n", "securityGroupIds": [group + "\r\n"]}
    )
    stack.up()
    assert {"id": group} in assert_settled(sks).settings["security-groups"]
    stack.edit(exoscale={"clusterId": sks.id, "securityGroupIds": [group]})
    assert not changes(stack.up())

    module = Module.of_pool(lab, sks, name="other", size=1, exoscale={"cluster_id": sks.id + "\n"})
    module.apply()
    module.assert_no_change()


@pytest.mark.slow
def test_a_reply_of_tiny_values_is_refused_within_3_gb(lab):
    body = b'{"kind":"List","values":[' + b"{}," * ((200 << 20) // 3) + b"0]}"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        config = {
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab"}}],
            "clusters": [{"name": "lab", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
        }
        command = [product_dir() / "safenodepool", "status", "--kubeconfig", json.dumps(config)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            resource.prlimit(run.pid, resource.RLIMIT_AS, (3 << 30, 3 << 30))
            said = run.stderr.read()

    assert run.returncode == 1 and "more than 4000000 values" in said, said
