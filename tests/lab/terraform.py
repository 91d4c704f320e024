"""Drives the real OpenTofu or Terraform, offline, with a local state."""

import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.loop import Json
from lab.paths import EXAMPLES, TOOLS, product_dir, tool
from lab.process import Run
from lab.pulumi import merged, sealed_environment

SOURCE = "safenodepool/safenodepool"
POOL = "safenodepool_pool.workers"
QUICK_ROLLOUT = {
    "soak": "1s",
    "settle": "1s",
    "deregister_delay": "1s",
    "ready_timeout": "120s",
    "timeout": "4m",
}
_PROVIDER_BUGS = re.compile(r"inconsistent|invalid plan|invalid object|bug in|Plugin did not respond")


def pool_block(sks: SksCluster, **attributes: Any) -> Json:
    """A two-node pool with short waits. Maps in `attributes` are merged in; None removes a key."""
    defaults = {
        "name": "workers",
        "size": 2,
        "version": sks.version.rpartition(".")[0],
        "exoscale": {"zone": sks.zone, "cluster_id": sks.id, "instance_type": "standard.medium"},
        "rollout": QUICK_ROLLOUT,
    }
    return merged(defaults, attributes)


def said(run: Run) -> str:
    """The output on one line, since messages are wrapped."""
    return " ".join(run.output.split())


class Module:
    """A root module. Commands that wait assert success unless `ok` says otherwise, and no provider bug."""

    def __init__(self, lab: Lab, program: str = "tofu") -> None:
        self.lab = lab
        self.program = program
        self.directory = Path(tempfile.mkdtemp(prefix="module-", dir=lab.directory))
        self._settings = self.directory / "cli.tfrc"
        self.env = sealed_environment(lab.directory / "home") | lab.cloud.environment()
        self.env |= {
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": str(self._settings),
            "TF_IN_AUTOMATION": "1",
            "TF_INPUT": "0",
            "TF_CLI_ARGS": "-no-color",
        }
        self.use_product(product_dir())

    @classmethod
    def of_pool(cls, lab: Lab, sks: SksCluster, program: str = "tofu", **attributes: Any) -> "Module":
        module = cls(lab, program)
        module.change({"resource": {"safenodepool_pool": {"workers": pool_block(sks, **attributes)}}})
        return module

    @classmethod
    def of_example(cls, lab: Lab, program: str = "tofu") -> "Module":
        module = cls(lab, program)
        shutil.copytree(EXAMPLES / "exoscale-terraform", module.directory, dirs_exist_ok=True)
        return module

    def use_product(self, folder: Path) -> None:
        self._install(f'dev_overrides {{ "{SOURCE}" = "{folder}" }}')

    def use_vendors_provider(self, name: str) -> None:
        """The real one, such as `aws`, beside ours."""
        folder = TOOLS.with_name(f"{name}-provider")
        assert folder.exists(), f"{folder} is missing: run `scripts/tools.sh vendors_providers`"
        self._install(
            f'dev_overrides {{\n"{SOURCE}" = "{product_dir()}"\n"hashicorp/{name}" = "{folder}"\n}}'
        )
        self.change({"terraform": {"required_providers": {name: {"source": f"hashicorp/{name}"}}}})

    def install_from_mirror(self, archive: Path) -> None:
        """Instead of `dev_overrides`."""
        mirror = self.directory / "mirror"
        # Each program puts its own default host before the source address.
        (address,) = set(re.findall(rf"provider\[(\S+/{SOURCE})\]", self.run("providers").output))
        (mirror / address).mkdir(parents=True)
        shutil.copy(archive, mirror / address)
        self._install(f'filesystem_mirror {{ path = "{mirror}" }}')
        self.run("init")

    def install_from_home(self) -> None:
        """From where `make install` puts it."""
        del self.env["TF_CLI_CONFIG_FILE"]
        self.run("init")

    def _install(self, method: str) -> None:
        self._settings.write_text(f"provider_installation {{\n  {method}\n}}\n")

    def change(self, blocks: Json) -> None:
        """Merges the blocks into main.tf.json. None removes a key."""
        path = self.directory / "main.tf.json"
        empty = {"terraform": {"required_providers": {"safenodepool": {"source": SOURCE}}}}
        before = json.loads(path.read_text()) if path.exists() else empty
        path.write_text(json.dumps(merged(before, blocks), indent=2))

    def edit(self, address: str = POOL, **attributes: Any) -> None:
        type_, name = address.split(".")
        self.change({"resource": {type_: {name: attributes}}})

    def start(self, *arguments: str) -> Run:
        return self.lab.watch(Run([str(tool(self.program)), *arguments], self.directory, self.env))

    def run(self, *arguments: str, ok: bool | None = True) -> Run:
        run = self.start(*arguments).wait(timeout=600, ok=ok)
        assert not _PROVIDER_BUGS.search(said(run)), run.output
        return run

    def plan(self, *flags: str, ok: bool | None = True) -> Run:
        return self.run("plan", *flags, ok=ok)

    def apply(self, *flags: str, ok: bool | None = True) -> Run:
        return self.run("apply", "-auto-approve", *flags, ok=ok)

    def destroy(self, *flags: str, ok: bool | None = True) -> Run:
        return self.run("destroy", "-auto-approve", *flags, ok=ok)

    def schemas(self) -> str:
        """Every provider's, as JSON."""
        return self.run("providers", "schema", "-json").output

    def assert_no_change(self, *flags: str) -> None:
        self.plan("-detailed-exitcode", *flags)

    def assert_only_sensitivity_changes(self) -> None:
        """With no refresh, Terraform itself plans an update to mark an attribute as sensitive. Applies it."""
        before = self.instances()[POOL]["sensitive_attributes"]
        self.plan("-out=plan.bin", "-refresh=false")
        (resource,) = json.loads(self.run("show", "-json", "plan.bin").output)["resource_changes"]
        change = resource["change"]
        assert change["after"] == change["before"] and not change["after_unknown"], change
        with self.lab.no_writes():
            self.apply("plan.bin")
        assert len(self.instances()[POOL]["sensitive_attributes"]) > len(before)
        self.assert_no_change("-refresh=false")

    def has_sensitive(self, attribute: str) -> bool:
        """Whether the stored pool has that attribute marked as sensitive."""
        return any(path[-1]["value"] == attribute for path in self.instances()[POOL]["sensitive_attributes"])

    def instances(self, workspace: str = "") -> dict[str, Json]:
        """By address, read from the state's file."""
        path = self.directory / (workspace and f"terraform.tfstate.d/{workspace}") / "terraform.tfstate"
        resources = json.loads(path.read_text())["resources"]
        return {f"{r['type']}.{r['name']}": r["instances"][0] for r in resources if r["instances"]}

    def attributes(self, address: str = POOL, workspace: str = "") -> Json:
        return dict(self.instances(workspace)[address]["attributes"])
