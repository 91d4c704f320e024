"""Reads the settings that `make` passes on, asks for the opt-in, and runs the contract."""

import os
import signal
import sys
import tempfile
from pathlib import Path

from acceptance.contract import run_contract
from acceptance.load import ask_over_http
from acceptance.site import COST, Settings

USAGE = """Usage: make acceptance CLOUD=exoscale ZONE=<zone> CLUSTER=<SKS cluster id> SECURITY_GROUPS=<id,id>
with EXOSCALE_API_KEY and EXOSCALE_API_SECRET set. See docs/exoscale.md."""


def main() -> int:
    given = os.environ
    if given.get("CLOUD") != "exoscale":
        print(f"CLOUD must be exoscale, the only cloud that has such a run.\n{USAGE}", file=sys.stderr)
        return 2
    needed = ("ZONE", "CLUSTER", "EXOSCALE_API_KEY", "EXOSCALE_API_SECRET")
    if missing := [name for name in needed if not given.get(name, "").strip()]:
        print(f"Not set: {', '.join(missing)}.\n{USAGE}", file=sys.stderr)
        return 2
    print(COST)
    if given.get("ACCEPT_COST") != "yes":
        print("Nothing was made. To go ahead, add ACCEPT_COST=yes.", file=sys.stderr)
        return 2
    settings = Settings(
        zone=given["ZONE"].strip(),
        cluster_id=given["CLUSTER"].strip(),
        security_groups=given.get("SECURITY_GROUPS", "").replace(",", " ").split(),
        image=given.get("IMAGE", "nginx:stable"),
        environment={name: value for name, value in given.items() if _is_passed_on(name)},
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up then too
    with tempfile.TemporaryDirectory() as directory:
        return 0 if run_contract(settings, Path(directory), ask_over_http) else 1


def _is_passed_on(name: str) -> bool:
    return name.startswith("EXOSCALE_API_") or name.upper() in ("HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE")


sys.exit(main())
