"""Earlier releases, which `scripts/tools.sh releases` builds from this repository's history."""

from pathlib import Path

from lab.paths import TOOLS

# Both call themselves 0.1.0. The second added holds, checks and hooks.
VERSIONS = ("0.1", "0.1-steering")


def release_dir(version: str) -> Path:
    folder = TOOLS.with_name("releases") / version
    assert folder.exists(), f"{folder} is missing: run `scripts/tools.sh releases`"
    return folder.resolve()
