"""Stands in for the three `exo compute sks` commands of docs/getting-started.md."""

import argparse
import base64
import os
import sys

from exoscale.api.exceptions import ExoscaleAPIException
from exoscale.api.v2 import Client


def main() -> None:
    parser = argparse.ArgumentParser(
        "exo", description="The lab's stand-in for a few of Exoscale's commands."
    )
    parser.add_argument("product", choices=["compute"])
    parser.add_argument("service", choices=["sks"])
    commands = parser.add_subparsers(dest="command", required=True)
    positions = {"versions": (), "upgrade": ("cluster", "version"), "kubeconfig": ("cluster", "user")}
    for name, names in positions.items():
        command = commands.add_parser(name)
        for position in names:
            command.add_argument(position)
        command.add_argument("--zone")
    commands.choices["kubeconfig"].add_argument("--group", action="append", default=[])
    given, env = parser.parse_args(), os.environ
    cloud = Client(env["EXOSCALE_API_KEY"], env["EXOSCALE_API_SECRET"], url=env["EXOSCALE_API_ENDPOINT"])
    if given.command == "versions":
        print(*cloud.list_sks_cluster_versions()["sks-cluster-versions"], sep="\n")
    elif given.command == "upgrade":
        cloud.wait(cloud.upgrade_sks_cluster(id=given.cluster, version=given.version)["id"])
    else:
        reply = cloud.generate_sks_cluster_kubeconfig(id=given.cluster, user=given.user, groups=given.group)
        print(base64.b64decode(reply["kubeconfig"]).decode())


if __name__ == "__main__":
    try:
        main()
    except ExoscaleAPIException as error:
        sys.exit(f"error: {error}")
