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


def precompile(build: str) -> Path:
    header = Path(build, "tidy.pch")
    flags = ["-std=c++20", "-fpch-instantiate-templates", "-x", "c++-header"]
    clang = next(CLANG_TIDY.resolve().parent.glob("clang-[0-9]*"))
    subprocess.run(
        [clang, "--no-default-config", *flags, ROOT / "cmake/precompiled.h", "-o", header], check=True
    )
    return header.resolve()


def passes(build: str, header: Path, source: Path) -> bool:
    stamp = PASSED / fingerprint(source)
    flags = ["-O0", "-include-pch", header, "-Xclang", "-fno-validate-pch"]
    command = [
        str(CLANG_TIDY),
        "--quiet",
        "-p",
        build,
        *(f"--extra-arg={flag}" for flag in flags),
        str(source),
    ]
    run = subprocess.run(command, capture_output=True, text=True)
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
    changed = [source for source in sources if not (PASSED / fingerprint(source)).exists()]
    header = precompile(build)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = list(pool.map(lambda source: passes(build, header, source), changed)).count(False)
    print(
        f"clang-tidy: {len(sources)} files, {len(changed)} changed since they passed, {failed} with findings"
    )
    return 0 if sources and not failed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
