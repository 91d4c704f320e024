"""The built binary, and the names that it is shipped under."""

import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path

COMMAND = "safenodepool"
KUBECTL_PLUGIN = "kubectl-safenodepool"
PULUMI_PLUGIN = "pulumi-resource-safenodepool"
TERRAFORM_PLUGIN = "terraform-provider-safenodepool"

# Both engines use Go's names.
SYSTEM = platform.system().lower()
MACHINE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


@dataclass(frozen=True)
class Product:
    binary: Path
    version: str

    @classmethod
    def built_in(cls, build: Path) -> "Product":
        binary = build.resolve() / "bin" / PULUMI_PLUGIN
        if not binary.exists():
            raise SystemExit(f"{binary} is missing. Run `make build` first.")
        return cls(binary, subprocess.check_output([binary, "--version"], text=True).strip())
