"""Installs the command, and the plugin for Pulumi, OpenTofu and Terraform, for the present user."""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from product import COMMAND, KUBECTL_PLUGIN, MACHINE, PULUMI_PLUGIN, SYSTEM, TERRAFORM_PLUGIN, Product

SOURCE = "safenodepool/safenodepool"


def place(product: Product, target: Path, purpose: str) -> None:
    """Renames into place, so that a rollout that runs the old file goes on."""
    unfinished = target.with_name(f".{target.name}.new")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(product.binary, unfinished)
        unfinished.replace(target)
    except OSError as error:
        raise SystemExit(
            f"Cannot install {purpose} as {target}: {error.strerror}. Make that folder writable, or choose "
            "another: PREFIX moves the command, and PULUMI_HOME the Pulumi plugin."
        ) from None
    print(f"{purpose}: {target}")


def address_for(program: str) -> str:
    """Each program puts its own default host before a provider's source, and looks only under that."""
    with tempfile.TemporaryDirectory() as module:
        needs = {"terraform": {"required_providers": {"safenodepool": {"source": SOURCE}}}}
        Path(module, "main.tf.json").write_text(json.dumps(needs))
        env = os.environ | {"CHECKPOINT_DISABLE": "1"}
        answer = subprocess.run([program, "providers"], cwd=module, env=env, capture_output=True, text=True)
    found = re.search(rf"provider\[(\S+/{SOURCE})\]", answer.stdout)
    if not found:
        raise SystemExit(f"`{program} providers` failed. Mend it, or take it off PATH:\n{answer.stderr}")
    return found[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("prefix", type=Path)
    arguments = parser.parse_args()
    product = Product.built_in(arguments.build)

    commands = arguments.prefix.expanduser().absolute() / "bin"
    place(product, commands / COMMAND, "the command")
    place(product, commands / KUBECTL_PLUGIN, "the plugin for kubectl")
    if str(commands) not in os.get_exec_path():
        print(f"  Add {commands} to your PATH.")

    pulumi = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    folder = pulumi / "plugins" / f"resource-safenodepool-v{product.version}"
    place(product, folder / PULUMI_PLUGIN, "the plugin for pulumi")

    for program in "tofu", "terraform":
        if not shutil.which(program):
            print(f"the plugin for {program}: skipped, since {program} is not on PATH")
            continue
        folder = Path.home() / ".terraform.d" / "plugins" / address_for(program) / product.version
        target = folder / f"{SYSTEM}_{MACHINE}" / f"{TERRAFORM_PLUGIN}_v{product.version}"
        place(product, target, f"the plugin for {program}")


if __name__ == "__main__":
    main()
