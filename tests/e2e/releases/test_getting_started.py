"""Types docs/getting-started.md against `make lab`, word for word."""

import re
import sys
from pathlib import Path

import pytest

from lab.paths import ROOT, product_dir
from lab.process import Run
from lab.pulumi import sealed_environment


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_guide_works_in_the_lab(tmp_path):
    guide = (ROOT / "docs/getting-started.md").read_text().partition("\n## Make a pool")[2]
    typed = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL))
    env = sealed_environment(tmp_path) | {"PATH": "/usr/bin:/bin"}
    own = {"PYTHONPATH": str(ROOT / "tests"), "SAFENODEPOOL_BIN_DIR": str(product_dir())}
    lab = Run([sys.executable, "-m", "lab.by_hand"], ROOT, env | own)
    try:
        lab.wait_for_output("Ctrl-C here ends the lab", 240)
        pasted = lab.output.split("\n\n")[2]
        script = f"{pasted}\n{typed}kubectl get nodes --selector safenodepool/pool=workers"
        shell = Run(["bash", "-ec", script], tmp_path, env | {"PULUMI_SKIP_CONFIRMATIONS": "true"})
        said = shell.wait(600, ok=True).output
        lab.interrupt()
        lab.wait(60, ok=True)
    finally:
        lab.stop()

    assert "4 pods of 2 workloads" in said and ": Finished" in said
    assert "$PATH" not in said
    sent, failed = re.findall(r"([\d,]+) requests, (\S+) failed", lab.output)[-1]
    assert int(sent.replace(",", "")) > 1000 and failed == "0"
    assert len(re.findall(r" Ready .* v1\.34\.3", said)) == 6
    assert said.count("Waiting for the soak to end") <= 3, (
        "a log gets a line for a change, not for each second"
    )
    assert not Path(pasted.split()[1]).parent.exists()
