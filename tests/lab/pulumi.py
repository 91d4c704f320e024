"""Drives the real Pulumi CLI, offline, with a file backend."""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from lab.loop import Json
from lab.paths import TOOLS, product_dir, product_version, tool
from lab.process import Run

POOL_TYPE = "safenodepool:index:SafeNodePool"
STOP_PODS = {"SAFENODEPOOL_STOP_PODS": "1"}
_PLUGIN = "pulumi-resource-safenodepool"
_PASSED_ON = ("TERM", "LANG", "NO_COLOR", "TMPDIR", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")

# (CLI, project, stack) to the salt and the backend's files that `stack init` wrote
_initialised: dict[tuple[Path, str, str], tuple[str, dict[str, bytes]]] = {}


def link_plugin(pulumi_home: Path, version: str) -> None:
    folder = pulumi_home / "plugins" / f"resource-safenodepool-v{version}"
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / _PLUGIN).symlink_to(product_dir() / _PLUGIN)


def sealed_environment(home: Path) -> dict[str, str]:
    """Holds none of the user's credentials, kubeconfigs or proxies."""
    home.mkdir(parents=True, exist_ok=True)
    path = os.pathsep.join([str(product_dir()), str(TOOLS), os.defpath])
    return {key: os.environ[key] for key in _PASSED_ON if key in os.environ} | {
        "HOME": str(home),
        "PATH": path,
        # No search for credentials may end at a real metadata service.
        "AZURE_POD_IDENTITY_AUTHORITY_HOST": "http://127.0.0.1:9",
        "GCE_METADATA_HOST": "127.0.0.1:9",
    }


def changes(run: Run) -> Counter[str]:
    """The steps in the summary of an `up` or a preview, such as {"update": 1}. Empty: no change."""
    _, found, summary = run.output.rpartition("\nResources:\n")
    assert found, f"no summary in:\n{run.output}"
    steps = re.findall(r"(\d+) (?:to )?(creat|updat|delet|replac|import)", summary)
    return Counter({verb if verb == "import" else verb + "e": int(count) for count, verb in steps})


def errors(run: Run) -> list[str]:
    """Each error's whole text, without the engine's closing `update failed`."""
    diagnostics = run.output.rpartition("Diagnostics:\n")[2]
    parts = re.split(r"^(?= {0,4}(?:[Ee]rror: |warning: )| {0,2}\S)", diagnostics, flags=re.MULTILINE)
    found = [part.strip()[len("error: ") :] for part in parts if part.strip().lower().startswith("error: ")]
    return [text for text in found if not re.fullmatch(r"(update|preview|refresh|destroy) failed", text)]


class Project:
    """A folder with a Pulumi.yaml, and the backend that its stacks share."""

    def __init__(self, directory: Path, home: Path, env: Mapping[str, str]) -> None:
        self.directory = directory
        self.cli = tool("pulumi")
        self.runs: list[Run] = []
        self.backend = directory.with_name(directory.name + "-state")
        self.backend.mkdir()
        self.env = sealed_environment(home) | {
            "PULUMI_HOME": str(home / ".pulumi"),
            "PULUMI_BACKEND_URL": self.backend.as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": "lab",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_DISABLE_REGISTRY_RESOLVE": "true",
            "PULUMI_IGNORE_AMBIENT_PLUGINS": "true",
            "PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
            "GOGC": "800",
            **env,
        }
        self.install_plugin(product_version())

    def install_plugin(self, version: str) -> None:
        """Installs the provider under that version. Pulumi takes the newest, unless a resource pins one."""
        link_plugin(Path(self.env["PULUMI_HOME"]), version)

    def use_product(self, folder: Path) -> None:
        """Every installed version of the plugin becomes the one in that folder."""
        for link in Path(self.env["PULUMI_HOME"], "plugins").glob(f"*/{_PLUGIN}"):
            link.unlink()
            link.symlink_to(folder / _PLUGIN)

    def uninstall_plugins(self) -> None:
        """From now on, only what the test installs is found."""
        shutil.rmtree(Path(self.env["PULUMI_HOME"], "plugins"))
        self.env["PATH"] = os.pathsep.join([str(TOOLS), os.defpath])

    def use_oldest_pulumi(self) -> None:
        folder = TOOLS.with_name("oldest-pulumi")
        assert folder.exists(), f"{folder} is missing: run `scripts/tools.sh oldest_pulumi`"
        self.cli = folder / "pulumi"
        self.env["PATH"] = os.pathsep.join([str(folder), os.defpath])

    def start(self, *arguments: str) -> Run:
        """Runs a Pulumi command that needs no stack, in the background."""
        self.runs.append(Run([str(self.cli), *arguments], self.directory, self.env))
        return self.runs[-1]

    def stop(self) -> None:
        """Ends every command that still runs."""
        for run in self.runs:
            run.stop()

    @property
    def program(self) -> Json:
        program: Json = yaml.safe_load((self.directory / "Pulumi.yaml").read_text())
        return program

    @program.setter
    def program(self, program: Json) -> None:
        unshared = json.loads(json.dumps(program))  # the YAML host takes no aliases
        text = yaml.safe_dump({"name": "lab", "runtime": "yaml"} | unshared, sort_keys=False)
        (self.directory / "Pulumi.yaml").write_text(text)

    def stack(self, name: str, **config: Any) -> "Stack":
        stack = Stack(self, name)
        self._initialise(stack)
        stack.configure(**config)
        return stack

    def _initialise(self, stack: "Stack") -> None:
        """`stack init` spends a second on deriving keys, so each process runs it once per name."""
        project = self.program["name"]
        settings = self.directory / f"Pulumi.{stack.name}.yaml"
        key = self.cli, project, stack.name
        if key not in _initialised:
            stack.start("stack", "init", "--no-select").wait(ok=True)
            names = (".pulumi/meta.yaml", f".pulumi/stacks/{project}/{stack.name}.json")
            files = {name: (self.backend / name).read_bytes() for name in names}
            _initialised[key] = yaml.safe_load(settings.read_text())["encryptionsalt"], files
            return
        salt, files = _initialised[key]
        for name, content in files.items():
            (self.backend / name).parent.mkdir(parents=True, exist_ok=True)
            (self.backend / name).write_bytes(content)
        with settings.open("a") as file:
            file.write(f"encryptionsalt: {salt}\n")


class Stack:
    """`up`, `preview`, `refresh` and `destroy` wait, and assert success unless `ok` says otherwise."""

    def __init__(self, project: Project, name: str) -> None:
        self.project = project
        self.name = name
        self.env: dict[str, str] = {}  # for this stack only
        self.echo = False

    def configure(self, **values: Any) -> None:
        path = self.project.directory / f"Pulumi.{self.name}.yaml"
        settings = yaml.safe_load(path.read_text())
        prefix = self.project.program["name"]
        settings.setdefault("config", {}).update({f"{prefix}:{key}": value for key, value in values.items()})
        path.write_text(yaml.safe_dump(settings, sort_keys=False))

    def edit(self, resource: str = "workers", options: Json | None = None, **properties: Any) -> None:
        """Changes a resource in the program. Maps are merged, and None removes a key."""
        program = self.project.program
        change = {"properties": properties} | ({"options": options} if options else {})
        program["resources"][resource] = merged(program["resources"][resource], change)
        self.project.program = program

    def start(self, *arguments: str) -> Run:
        """Runs any Pulumi command on this stack, in the background."""
        flags = ["--stack", self.name]
        if not (self.echo and os.isatty(0) and os.isatty(1)):
            flags += ["--non-interactive", "--color=never"]
        command = [str(self.project.cli), *arguments, *flags]
        self.project.runs.append(Run(command, self.project.directory, self.project.env | self.env, self.echo))
        return self.project.runs[-1]

    def start_up(self, *flags: str) -> Run:
        return self.start("up", "--yes", "--skip-preview", *flags)

    def up(self, *flags: str, ok: bool | None = True) -> Run:
        return self.start_up(*flags).wait(ok=ok)

    def preview(self, *flags: str, ok: bool | None = True) -> Run:
        return self.start("preview", *flags).wait(ok=ok)

    def refresh(self, *flags: str, ok: bool | None = True) -> Run:
        return self.start("refresh", "--yes", "--skip-preview", *flags).wait(ok=ok)

    def destroy(self, *flags: str, ok: bool | None = True) -> Run:
        return self.start("destroy", "--yes", "--skip-preview", *flags).wait(ok=ok)

    def stop_and_destroy(self) -> Run:
        """Destroys the stack though workloads run on its nodes."""
        before, self.env = self.env, self.env | STOP_PODS
        try:
            return self.destroy()
        finally:
            self.env = before

    def import_pool(self, name: str, id_: str, *flags: str, ok: bool | None = True) -> Run:
        command = ("import", POOL_TYPE, name, id_, "--yes", "--skip-preview", "--protect=false")
        return self.start(*command, *flags).wait(ok=ok)

    def unlock(self) -> None:
        """Removes the lock that a killed engine leaves."""
        self.start("cancel", "--yes").wait(ok=True)

    def state(self) -> Json:
        """The stored deployment, read from the backend's file."""
        (path,) = self.project.backend.glob(f".pulumi/stacks/*/{self.name}.json")
        deployment: Json = json.loads(path.read_text())["checkpoint"].get("latest", {})
        return deployment

    def resources(self, type_: str = POOL_TYPE) -> list[Json]:
        return [entry for entry in self.state().get("resources", []) if entry["type"] == type_]

    def resource(self, name: str = "workers") -> Json:
        entries: list[Json] = self.state().get("resources", [])
        (entry,) = (e for e in entries if e["urn"].endswith(f"::{name}") and not e.get("delete"))
        return entry

    def outputs(self, name: str = "workers") -> Json:
        """A resource's outputs."""
        return dict(self.resource(name)["outputs"])

    def urn(self, name: str = "workers") -> str:
        return str(self.resource(name)["urn"])


def merged(base: Json, change: Json) -> Json:
    result = dict(base)
    for key, value in change.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result
