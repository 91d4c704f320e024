"""Earlier releases, which `scripts/tools.sh releases` builds from this repository's history."""

from pathlib import Path

from lab.paths import TOOLS

VERSIONS = ("0.1",)


def release_dir(version: str) -> Path:
    folder = TOOLS.with_name("releases") / version
    assert folder.exists(), f"{folder} is missing: run `scripts/tools.sh releases`"
    return folder.resolve()
