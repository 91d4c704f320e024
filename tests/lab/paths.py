"""Where the lab finds programs and examples."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools" / "bin"
EXAMPLES = ROOT / "examples"
OTHER_KUBERNETES = os.environ.get("SAFENODEPOOL_KUBERNETES", "")  # such as 1.29; see `make test-older`


def tool(name: str) -> Path:
    path = TOOLS / name
    if OTHER_KUBERNETES and name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        path = TOOLS.with_name(f"kubernetes-{OTHER_KUBERNETES}") / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `make tools`")
    return path


def product_dir() -> Path:
    return Path(os.environ.get("SAFENODEPOOL_BIN_DIR") or ROOT / "build" / "bin").resolve()


def product_version() -> str:
    match = re.search(r"project\(safenodepool VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert match, "CMakeLists.txt names no version"
    return match[1]
