"""The plan's estimate, beside the time that the rollout then takes."""

import json
from collections.abc import Callable

from bench.figures import SECONDS, Figures
from bench.methods import fresh_lab
from lab import manifests, workloads
from lab.cluster import Cluster
from lab.findings import offered
from lab.harness import QUICK_ROLLOUT
from lab.loop import Json
from lab.plans import checked, seconds_of_last_run
from lab.scenario import Scenario

# A longer soak would make any estimate look good.
_SOAK = "5s"


def estimate(runs: int) -> Figures:
    figures = Figures(f"The estimate, with default settings but for a soak of {_SOAK}")
    clusters: dict[str, Callable[[Cluster], None]] = {
        "reference": lambda it: it.deploy(*workloads.reference())
    }
    if manifests.FOLDER.is_dir():
        clusters["public manifests"] = manifests.deploy
    else:
        print(f"Skipping the estimate for the public manifests: {manifests.FOLDER} is missing.")
    for name, deploy in clusters.items():
        for _ in range(runs):
            estimated, taken = _roll_out(deploy)
            figures.add(name, {SECONDS: taken, "estimated": estimated, "error": abs(estimated / taken - 1)})
        figures.hold(f"{name}: error in the worst run", figures.worst(name, "error"), 0.3)
    return figures


def _roll_out(deploy: Callable[[Cluster], None]) -> tuple[float, float]:
    with fresh_lab() as lab:
        large = {"instanceType": "standard.extra-large"}
        scenario = Scenario(lab, size=workloads.REFERENCE_NODES, exoscale=large)
        deploy(scenario.cluster)
        scenario.stack.edit(triggers={"image": "2"}, rollout=dict.fromkeys(QUICK_ROLLOUT) | {"soak": _SOAK})
        consents = _accept_what_is_refused(scenario)
        flags = [f"--override={json.dumps(consent)}" for consent in consents]
        plan = checked(lab, scenario.cluster, "--soak", _SOAK, *flags)["plan"]
        scenario.stack.start_up().wait(900, ok=True)
        return plan["estimate"]["seconds"], seconds_of_last_run(scenario.cluster)


def _accept_what_is_refused(scenario: Scenario) -> list[Json]:
    """Pastes the overrides that the preview prints, as a user would."""
    preview = scenario.stack.preview(ok=None)
    if preview.code == 0:
        return []
    consents: list[Json] = offered(preview.output)["overrides"]
    scenario.stack.edit(rollout={"overrides": consents})
    return consents
