"""What every back end must do, starting from its example.

One stack per back end goes through the steps in turn, which saves setting it up for each. A step that is
run alone creates the stack first.
"""

from collections.abc import Iterator
from contextlib import closing

import pytest

from lab import workloads
from lab.backends import contract
from lab.backends.contract import Backend, PoolView
from lab.cluster import Cluster
from lab.faults import Match
from lab.harness import QUICK_ROLLOUT, ControlPlanes, Lab
from lab.machine import Behaviour, PodFault
from lab.pulumi import changes

pytestmark = pytest.mark.slow


class Site:
    """A back end, its cluster, and the `dev` stack of its example."""

    def __init__(self, lab: Lab, cluster: Cluster, backend: Backend) -> None:
        self.lab, self.cluster, self.backend = lab, cluster, backend
        self.stack = lab.example(backend.example).stack("dev", **backend.config() | {"size": 2})
        self.stack.env = backend.environment()
        self.stack.edit(rollout=QUICK_ROLLOUT)
        self.machines = backend.config()  # the config that the running machines were made from

    def serving(self) -> PoolView:
        """The stack's pool, with workloads on it."""
        if not self.stack.resources():
            self.stack.up()
        if not self.cluster.kube.list("Deployment"):
            self.cluster.deploy(*workloads.small(), wait=False)
        self.cluster.wait_until_whole()
        return self.settled()

    def settled(self) -> PoolView:
        """Asserts that one idle pool remains, that the state names it, and that nothing is left behind."""
        (pool,) = self.backend.pools()
        assert pool.idle
        assert not self.cluster.leftovers()
        assert set(self.cluster.placement().values()) <= set(pool.nodes)
        outputs = self.stack.outputs()
        assert (outputs["poolId"], sorted(outputs["nodes"])) == (pool.id, pool.nodes)
        return pool

    def writes(self) -> list[object]:
        return [*self.backend.writes(), *self.cluster.faults.writes()]


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in contract.NAMES],
)
def shared_site(
    request: pytest.FixtureRequest, planes: ControlPlanes, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Site]:
    with closing(Lab(planes, tmp_path_factory.mktemp(request.param))) as lab:
        cluster = lab.add_kubernetes()
        cluster.faults.clear()  # from its first use on, kubeconfigs lead through the proxy
        with closing(contract.start(request.param, lab, cluster)) as backend:
            yield Site(lab, cluster, backend)


@pytest.fixture
def site(shared_site: Site) -> Iterator[Site]:
    earlier = len(shared_site.lab.runs())
    yield shared_site
    shared_site.cluster.nodes.new_machines = Behaviour()
    for run in shared_site.lab.runs()[earlier:]:  # pytest shows this for a failed test only
        run.stop()
        print("$", *run.command, f"\n{run.output}")
    problems = shared_site.lab.problems() + shared_site.backend.problems()
    assert not problems, "\n".join(problems)


def test_create(site: Site) -> None:
    assert changes(site.stack.preview())["create"]
    assert not site.writes()

    site.stack.up()

    assert len(site.settled().nodes) == 2
    labels = [node["metadata"]["labels"] for node in site.cluster.live_nodes()]
    assert [entry.get("safenodepool/pool") for entry in labels] == ["workers"] * 2


def test_grow_moves_nothing(site: Site) -> None:
    old, placement = site.serving(), site.cluster.placement()
    site.stack.configure(size=len(old.nodes) + 1)

    site.stack.up()

    new = site.settled()
    assert (new.id, len(new.nodes)) == (old.id, len(old.nodes) + 1)
    assert set(old.nodes) < set(new.nodes)
    assert site.cluster.placement() == placement


def test_shrink_loses_no_request(site: Site) -> None:
    old = site.serving()
    site.stack.configure(size=len(old.nodes) - 1)

    with site.cluster.witness() as seen:
        site.stack.up()

    seen.assert_no_failed_request()
    assert not seen.shortfall
    new = site.settled()
    assert len(new.nodes) == len(old.nodes) - 1
    assert (new.id == old.id) == (set(new.nodes) < set(old.nodes)) == site.backend.shrinks_in_place


def test_replace_loses_no_request(site: Site) -> None:
    old = site.serving()
    site.machines = site.backend.other_machines(0)
    site.stack.configure(**site.machines)
    assert "will be replaced" in site.stack.preview().output

    with site.cluster.witness() as seen:
        run = site.stack.up()

    seen.assert_no_failed_request()
    assert not seen.shortfall
    assert seen.starts == {"single": 1, "pair": 2}, "each pod starts once"
    assert changes(run)["update"] == 1
    new = site.settled()
    assert len(new.nodes) == len(old.nodes)
    assert not set(new.nodes) & set(old.nodes)


def test_rolling_keeps_within_its_surge_or_is_refused(site: Site) -> None:
    old = site.serving()
    site.stack.edit(triggers={"turn": "rolling"}, rollout={"strategy": "rolling"})

    with site.cluster.witness() as seen:
        run = site.stack.up(ok=site.backend.shrinks_in_place)

    site.stack.edit(rollout={"strategy": None})
    seen.assert_no_failed_request()
    assert not seen.shortfall
    if site.backend.shrinks_in_place:
        assert seen.most_machines == len(old.nodes) + 1
        assert not set(site.settled().nodes) & set(old.nodes)
    else:
        site.stack.edit(triggers=None)
        assert "[cannot-roll]" in run.output
        assert site.settled() == old


def test_roll_back_keeps_the_old_machines(site: Site) -> None:
    old = site.serving()
    site.cluster.nodes.new_machines.pod_faults = [PodFault(stuck="ImagePullBackOff")]
    site.stack.configure(**site.backend.other_machines(1))
    site.stack.edit(rollout={"readyTimeout": "15s"})

    with site.cluster.witness() as seen:
        run = site.stack.up(ok=False)

    site.stack.configure(**site.machines)
    site.stack.edit(rollout=QUICK_ROLLOUT)
    seen.assert_no_failed_request()
    assert "ImagePullBackOff" in run.output
    assert site.settled() == old


def test_resume_after_a_kill(site: Site) -> None:
    old = site.serving()
    site.machines = site.backend.other_machines(2)
    site.stack.configure(**site.machines)
    site.cluster.faults.on(
        Match("POST", "/eviction", body="^(?!.*dryRun)"), lambda: site.lab.runs()[-1].stop()
    )

    with site.cluster.witness() as seen:
        site.stack.up(ok=False)
        (started,) = (pool for pool in site.backend.pools() if pool.id != old.id)
        assert old in site.backend.pools()
        site.stack.unlock()
        site.stack.up()

    seen.assert_no_failed_request()
    assert not seen.shortfall
    assert site.settled() == started


def test_refresh_finds_no_drift(site: Site) -> None:
    pool = site.serving()
    site.stack.up()
    before = site.writes()

    site.stack.refresh()

    assert not changes(site.stack.up())
    assert site.writes() == before
    assert site.settled() == pool


def test_destroy_finishes_under_workloads(site: Site) -> None:
    site.serving()

    site.stack.stop_and_destroy()

    assert site.backend.pools() == []
    assert site.stack.resources() == []
    assert site.cluster.live_nodes() == []


def test_import_replaces_no_node(site: Site) -> None:
    if site.stack.resources():
        site.stack.stop_and_destroy()
    site.stack.configure(**site.backend.config() | {"size": 2})
    site.stack.edit(triggers=None)
    import_id = site.backend.add_native_pool("workers", 2)
    (native,) = site.backend.pools()
    site.cluster.wait_for_nodes(native.nodes)
    site.cluster.wait_until_whole()

    site.stack.import_pool("workers", import_id, "--generate-code=false")
    site.stack.up()

    assert site.settled() == native
    assert not changes(site.stack.up())
