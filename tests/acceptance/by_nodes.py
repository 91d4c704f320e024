"""The run on any other managed cloud. The provider makes each call, and the nodes show its effect."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from acceptance.load import Address, Ask, under_load
from acceptance.report import CREATE, DESTROY, REPLACE, ROLL, Verdict, judge, report
from acceptance.site import RUN_SECONDS, Settings, Site, seconds_until
from lab.loop import Json
from lab.process import Run
from lab.pulumi import POOL_TYPE, Stack, changes

COST = (
    "This run makes up to 9 machines of the block's type, at most 5 at a time, and one load balancer."
    " It removes them when it ends, also after a failure."
)
BUSY_IS_KNOWN = "A busy or throttling cloud is waited for, when two pools are made at once"
NODES_ARE_FOUND = "The cloud's credentials open the cluster, and each machine is matched to its node"
LABELS_REACH_NODES = "A pool's labels and taints reach its new nodes"
STAMPS_ARE_KNOWN = "What the cloud adds to a pool is no change"
WRITES_KEEP_NODES = "Marking an autoscaled pool and growing it replace no node"
MARKS_STAY = "The cloud leaves our labels and taints on a node"
REMOVAL_IS_EXACT = "Shrinking leaves the size that was asked for, and no machine comes back"
ASSUMPTIONS = (
    BUSY_IS_KNOWN,
    NODES_ARE_FOUND,
    LABELS_REACH_NODES,
    STAMPS_ARE_KNOWN,
    WRITES_KEEP_NODES,
    MARKS_STAY,
    REMOVAL_IS_EXACT,
)
_PROBE = "example.com/probe"


@dataclass(kw_only=True)
class BlockSettings(Settings):
    cloud: str  # the block's name
    block: Json
    kubeconfig: Path
    # How long the cloud gets to undo what it would not leave.
    grace_seconds: float = 120


def run_contract(settings: BlockSettings, directory: Path, ask: Ask) -> bool:
    """Prints a line for each step and each assumption. True if all of them hold."""
    site = Site(settings, directory, settings.kubeconfig)
    pool = {"taints": [site.taint], settings.cloud: settings.block, "rollout": settings.rollout}
    main = pool | {"size": 2, "maxSize": 3, "labels": {_PROBE: "true"}}
    pools = {site.name: main, site.name + "b": pool | {"size": 1}}
    stack = site.stack({name: {"type": POOL_TYPE, "properties": given} for name, given in pools.items()})
    try:
        server = json.loads(site.kubectl("get", "--raw=/version"))["gitVersion"]
    except AssertionError as error:
        print(f"Cannot reach the cluster: {error}\nNothing was made.")
        return False
    print(f"{settings.cloud}, Kubernetes {server}")

    def force_destroy() -> None:
        stack.unlock()
        stack.env["SAFENODEPOOL_FORCE_DELETE"] = "1"
        stack.start("destroy", "--yes", "--skip-preview").wait(RUN_SECONDS, ok=True)

    verdicts = _Steps(site, stack, settings, ask).all()
    planned = (CREATE, *ASSUMPTIONS, REPLACE, ROLL, DESTROY)
    return report(site.name, planned, verdicts, (stack.project.stop, site.delete_app, force_destroy))


@dataclass
class _Steps:
    site: Site
    stack: Stack
    settings: BlockSettings
    ask: Ask

    def all(self) -> Iterator[Verdict]:
        yield from self._create()
        self.site.deploy_app()
        balancer = self.site.add_balancer({})
        yield from self._resize()
        yield from self._replace(balancer)
        self.site.delete_app()
        self.stack.start("destroy", "--yes", "--skip-preview").wait(RUN_SECONDS, ok=True)
        seconds_until(lambda: not self.site.nodes(), "the nodes to go")
        yield DESTROY, not self.stack.resources(), "no node is left"

    def _up(self, *flags: str, **properties: object) -> Run:
        self.stack.edit(self.site.name, None, **properties)
        return self.stack.start_up(*flags).wait(RUN_SECONDS, ok=True)

    def _boots(self) -> set[tuple[str, str]]:
        return {(node["metadata"]["uid"], node["status"]["nodeInfo"]["bootID"]) for node in self.site.nodes()}

    def _create(self) -> Iterator[Verdict]:
        self._up()
        names, nodes = sorted(self.stack.outputs(self.site.name)["nodes"]), self.site.nodes()
        yield CREATE, len(names) == 2, f"its nodes are {', '.join(names)}"
        yield BUSY_IS_KNOWN, len(self.stack.resources()) == 2, "both were made"
        assert nodes, "kubectl sees none of them. Is KUBECONFIG that cluster's?"
        seen = sorted(node["metadata"]["name"] for node in nodes)
        yield NODES_ARE_FOUND, seen == names, f"the first is {nodes[0]['spec']['providerID']}"
        whole = sum(
            _PROBE in node["metadata"]["labels"] and self.site.taint in node["spec"].get("taints", [])
            for node in nodes
        )
        yield LABELS_REACH_NODES, whole == len(nodes), f"{whole} of {len(nodes)} nodes have both"
        steps = changes(self._up("--refresh"))
        yield STAMPS_ARE_KNOWN, not steps, f"a second apply had {steps.total()} steps"
        program = self.stack.project.program
        del program["resources"][self.site.name + "b"]
        self.stack.project.program = program
        self._up()

    def _resize(self) -> Iterator[Verdict]:
        before, name = self._boots(), self.site.nodes()[0]["metadata"]["name"]
        self.site.kubectl("label", "node", name, f"{_PROBE}-by-hand=true")
        self.site.kubectl("taint", "node", name, f"{_PROBE}-by-hand=true:PreferNoSchedule")
        self._up(size=3)
        time.sleep(self.settings.grace_seconds)
        after, node = self._boots(), self.site.get("node", name)
        yield (
            WRITES_KEEP_NODES,
            before < after,
            f"{len(before & after)} of 2 nodes stayed, beside {len(after - before)} new",
        )
        keys = [*node["metadata"]["labels"], *(taint["key"] for taint in node["spec"].get("taints", []))]
        kept = keys.count(f"{_PROBE}-by-hand")
        yield MARKS_STAY, kept == 2, f"{kept} of 2 stayed"

        self._up(size=2, maxSize=2)
        time.sleep(self.settings.grace_seconds)
        left = sorted(node["metadata"]["name"] for node in self.site.nodes())
        is_exact = len(left) == 2 and left == sorted(self.stack.outputs(self.site.name)["nodes"])
        yield REMOVAL_IS_EXACT, is_exact, f"{len(left)} nodes are left"

    def _replace(self, balancer: Address) -> Iterator[Verdict]:
        with under_load(self.ask, lambda: [balancer]) as tally:
            self.site.replace_nodes(self.stack, "blueGreen")
        yield judge(REPLACE, tally)
        self.stack.edit(self.site.name, triggers={"turn": "rolling"}, rollout={"strategy": "rolling"})
        if "[cannot-roll]" in self.stack.preview(ok=None).output:
            yield ROLL, True, "it is refused, as this cloud cannot roll"
            return
        with under_load(self.ask, lambda: [balancer]) as tally:
            self.site.replace_nodes(self.stack, "rolling")
        yield judge(ROLL, tally)
