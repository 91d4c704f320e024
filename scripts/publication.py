"""The names that a release has in the registries. They all follow from its repository's address."""

import argparse
import json
import re
from dataclasses import dataclass

from schema import SCHEMA, Json

# The SDKs that are built in a clone keep these, since programs import them.
LOCAL_NPM_PACKAGE = "@pulumi/safenodepool"
LOCAL_GO_MODULE = "safenodepool/sdk"

_ADDRESS = re.compile(r"(?P<address>https?://[-\w.:]+/(?P<owner>[-\w.]+)(/[-\w.]+?)+)(\.git)?/*", re.ASCII)


@dataclass(frozen=True)
class Publication:
    repository: str
    owner: str
    version: str

    @classmethod
    def at(cls, repository: str, version: str) -> "Publication":
        parts = _ADDRESS.fullmatch(repository)
        if not parts:
            raise SystemExit(
                "REPOSITORY must be a web address with an owner and a name, such as "
                "https://example.com/acme/safenodepool"
            )
        return cls(parts["address"], parts["owner"], version)

    @property
    def download_url(self) -> str:
        return f"{self.repository}/releases/download/v{self.version}"

    @property
    def manual_url(self) -> str:
        return f"{self.repository}/blob/v{self.version}/docs"

    @property
    def npm_package(self) -> str:
        return f"@{self.owner.lower()}/safenodepool"

    @property
    def go_module(self) -> str:
        return f"{self.repository.partition('://')[2]}/sdk"

    @property
    def terraform_source(self) -> str:
        return f"{self.owner.lower()}/safenodepool"

    def pulumi_schema(self) -> Json:
        """With what Pulumi's registry requires, and the names of the published SDKs."""
        return SCHEMA | {
            "version": self.version,
            "publisher": self.owner,
            "repository": self.repository,
            "pluginDownloadURL": self.download_url,
            "language": {
                "go": {"importBasePath": f"{self.go_module}/safenodepool"},
                "nodejs": {"packageName": self.npm_package},
            },
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Prints the schema of a published release.")
    parser.add_argument("repository")
    parser.add_argument("version")
    arguments = parser.parse_args()
    print(json.dumps(Publication.at(arguments.repository, arguments.version).pulumi_schema()))
