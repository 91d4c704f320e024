"""Runs clang-tidy on a build's sources, but for those that have passed as they are now.

Usage: tidy.py BUILD_FOLDER [PATH_PREFIX...]
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = ROOT / ".tools/bin/clang-tidy"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "safenodepool/tidy"


@cache
def own_includes(path: Path) -> list[Path]:
    names = re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
    folders = (path.parent, ROOT / "provider", ROOT / "tests/unit")
    return [folder / name for name in names for folder in folders if (folder / name).is_file()]


def fingerprint(source: Path) -> str:
    """Of all that decides the verdict: the source, our headers in it, the checks and the tool."""
    seen, pending = {ROOT / ".clang-tidy"}, [source]
    while pending:
        if (path := pending.pop()) not in seen:
            seen.add(path)
            pending += own_includes(path)
    digest = hashlib.sha256(str(CLANG_TIDY.resolve()).encode())
    for path in sorted(seen):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(build: str, source: Path) -> bool:
    stamp = PASSED / fingerprint(source)
    if stamp.exists():
        return True
    run = subprocess.run(
        [str(CLANG_TIDY), "--quiet", "-p", build, str(source)], capture_output=True, text=True
    )
    if run.returncode:
        print(run.stdout or run.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main(build: str, *prefixes: str) -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    compiled = {Path(entry["file"]) for entry in json.loads(Path(build, "compile_commands.json").read_text())}
    wanted = tuple(str(ROOT / prefix) for prefix in prefixes or ("provider", "tests"))
    sources = sorted(path for path in compiled if str(path).startswith(wanted))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(lambda source: passes(build, source), sources))
    print(f"clang-tidy: {sum(verdicts)} of {len(sources)} files are clean")
    return 0 if sources and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
