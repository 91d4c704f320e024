"""Fails if a file in provider/ includes one from a folder above its own."""

import re
import sys
from pathlib import Path

PROVIDER = Path(__file__).resolve().parent.parent / "provider"
# Highest first. Folders on one level may not include each other.
LEVELS = [
    "pulumi terraform cli",
    "plugin",
    "resource",
    "fleet",
    "rollout",
    "cloud",
    "kube",
    "net",
    "plan",
    "addons",
    "model",
    "base",
]
LEVEL_OF = {folder: level for level, folders in enumerate(LEVELS) for folder in folders.split()}
PURE = ("plan", "addons", "model")
IMPURE_HEADERS = re.compile(r"nlohmann/|curl/|grpc|fstream|iostream|filesystem|thread|unistd\.h|cstdio")


def problems_in(path: Path) -> list[str]:
    own = path.relative_to(PROVIDER).parts[0]
    if own not in LEVEL_OF:
        return [f"{own}/ has no place in the list of layers"]
    problems = []
    for bracket, header in re.findall(r'^#include ([<"])(.+?)[>"]', path.read_text(), re.MULTILINE):
        folder = header.partition("/")[0]
        if bracket == '"' and folder != own and LEVEL_OF.get(folder, len(LEVELS)) <= LEVEL_OF[own]:
            problems.append(f"{header} is not below {own}/")
        if bracket == "<" and own in PURE and IMPURE_HEADERS.match(header):
            problems.append(f"{own}/ does no I/O and sees no JSON, so it may not include <{header}>")
    return problems


def main() -> int:
    sources = sorted(path for path in PROVIDER.glob("*/**/*") if path.suffix in (".h", ".cpp"))
    lines = [f"{path.relative_to(PROVIDER.parent)}: {text}" for path in sources for text in problems_in(path)]
    print("\n".join(lines) or f"includes: {len(sources)} files point only down")
    return 1 if lines else 0


if __name__ == "__main__":
    sys.exit(main())
