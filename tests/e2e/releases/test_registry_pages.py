"""The pages that `make dist` writes for the registries, against what the real engines say."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from lab.harness import assert_settled
from lab.paths import ROOT, product_dir, product_version
from lab.terraform import Module

REPOSITORY = "http://127.0.0.1:9/Acme/safenodepool"
pytestmark = pytest.mark.xdist_group("registry_pages")


def pack(folder, repository):
    command = [sys.executable, ROOT / "scripts/dist.py", product_dir().parent, folder]
    return subprocess.run([*command, f"--repository={repository}"], capture_output=True, text=True)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    packed = pack(folder, f"{REPOSITORY}.git")
    assert packed.returncode == 0, packed.stderr
    return folder / "registry"


def example_in(page, language):
    return re.search(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)[1]


def meaning(description):
    """Without the default, which the pages give in a column of its own."""
    return re.sub(r" Default: `[^`]*`\.$", "", " ".join(description.split()))


def documented(page):
    """Each row of the page's tables, as a name, whether it is required, and a description."""
    rows = [
        re.split(r" ?(?<!\\)\| ", line[:-2])[1:]
        for line in page.read_text().splitlines()
        if line[:3] == "| `"
    ]
    return {
        (row[0].strip("`"), "required" in row[2:-1], meaning(row[-1].replace(r"\|", "|"))) for row in rows
    }


def served(attributes):
    found = set()
    for name, attribute in attributes.items():
        found.add((name, attribute.get("required", False), meaning(attribute["description"])))
        found |= served(attribute.get("nested_type", {}).get("attributes", {}))
    return {row for row in found if row[0] != "provider_notes"}


def test_terraforms_pages_have_the_attributes_that_the_provider_serves(lab, pages):
    (schema,) = json.loads(Module.of_example(lab).schemas())["provider_schemas"].values()
    blocks = {"index.md": schema["provider"]}
    for folder, kind in ("resources", "resource_schemas"), ("data-sources", "data_source_schemas"):
        for name, block in schema[kind].items():
            blocks[f"{folder}/{name.removeprefix('safenodepool_')}.md"] = block
    docs = pages / "terraform/docs"

    assert set(docs.rglob("*.md")) == {docs / name for name in blocks}
    for name, block in blocks.items():
        on_page, real = documented(docs / name), served(block["block"]["attributes"])
        # An output is never required, whatever its type says.
        assert {(name, text) for name, _, text in on_page} == {(name, text) for name, _, text in real}
        assert {row for row in real if row[1]} <= on_page
    assert 'source  = "acme/safenodepool"' in (docs / "index.md").read_text()


def test_terraforms_examples_are_valid(lab, pages):
    module = Module(lab)
    module.change({})
    for page in pages.glob("terraform/docs/*/*.md"):
        (module.directory / f"{page.stem}.tf").write_text(example_in(page, "terraform"))

    assert len(list(module.directory.glob("*.tf"))) == 4
    assert "is valid" in module.run("validate").output


def test_pulumis_pages_name_the_published_sdks_and_their_program_makes_a_pool(lab, sks, pages):
    index, schema = pages / "pulumi/docs/_index.md", json.loads((pages / "pulumi/schema.json").read_text())
    assert (schema["publisher"], schema["version"]) == ("Acme", product_version())
    assert schema["pluginDownloadURL"] == f"{REPOSITORY}/releases/download/v{product_version()}"
    assert '"@acme/safenodepool"' in example_in(index, "typescript")
    assert '"127.0.0.1:9/Acme/safenodepool/sdk/safenodepool"' in example_in(index, "go")

    lab.upgrade(sks, "1.34")
    project = lab.project(yaml.safe_load(example_in(index, "yaml")))
    project.stack("dev", clusterId=sks.id, securityGroupId=sks.default_security_group).up()

    assert assert_settled(sks).size == 3


@pytest.mark.parametrize("repository", ["acme/safenodepool", "https://example.com/safenodepool"])
def test_an_address_with_no_host_or_owner_is_refused(tmp_path, repository):
    packed = pack(tmp_path, repository)
    assert packed.returncode == 1 and "REPOSITORY must be a web address with an owner" in packed.stderr
