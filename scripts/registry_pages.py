"""Writes what the Terraform and Pulumi registries show, from the schema and the templates in registry/."""

import json
import shutil
import string
from collections.abc import Iterator
from pathlib import Path

import terraform_names
from publication import LOCAL_GO_MODULE, LOCAL_NPM_PACKAGE, Publication
from schema import ROOT, SCHEMA
from schema_tables import outputs, table, type_section

_TEMPLATES = ROOT / "registry"


class _Template(string.Template):
    # Both engines use the dollar sign themselves.
    delimiter = "%"


def _filled(template: str, release: Publication, **values: str) -> str:
    return _Template((_TEMPLATES / template).read_text()).substitute(
        description=SCHEMA["description"],
        version=release.version,
        download_url=release.download_url,
        manual=release.manual_url,
        npm_package=release.npm_package,
        go_module=release.go_module,
        terraform_source=release.terraform_source,
        **values,
    )


def _example(path: str) -> str:
    return (_TEMPLATES / path).read_text().rstrip()


def _terraform_page(block: terraform_names.Block, kind: str) -> Iterator[str]:
    name = f"safenodepool_{block.name}"
    summary = block.description.partition("\n")[0]
    yield f'---\npage_title: "{name} {kind} - safenodepool"\ndescription: {json.dumps(summary)}\n---\n'
    yield f"# {name} ({kind})\n\n{block.description}\n"
    yield f"## Example Usage\n\n```terraform\n{_example(f'terraform/examples/{block.name}.tf')}\n```\n"
    yield "## Arguments\n"
    yield from table("argument", block.arguments, block.required)
    yield "## Read-only attributes\n"
    yield from outputs(block.results)
    yield "## Nested types\n"
    for token, type_ in sorted(terraform_names.nested_types(block.arguments | block.results).items()):
        yield from type_section(token, type_)


def _terraform_files(release: Publication) -> Iterator[tuple[str, str]]:
    settings = table("argument", terraform_names.attributes(SCHEMA["provider"]["inputProperties"]), [])
    yield "docs/index.md", _filled("terraform/index.md", release, settings="\n".join(settings))
    for block in map(terraform_names.resource, SCHEMA["resources"]):
        yield f"docs/resources/{block.name}.md", "\n".join(_terraform_page(block, "Resource"))
    for block in map(terraform_names.data_source, SCHEMA["functions"]):
        yield f"docs/data-sources/{block.name}.md", "\n".join(_terraform_page(block, "Data Source"))


def _pulumi_files(release: Publication) -> Iterator[tuple[str, str]]:
    """The registry makes the page of each resource itself, from schema.json."""
    examples = {
        "yaml": _filled("pulumi/examples/Pulumi.yaml", release).rstrip(),
        "typescript": _example("pulumi/examples/index.ts").replace(LOCAL_NPM_PACKAGE, release.npm_package),
        "python": _example("pulumi/examples/program.py"),
        "go": _example("pulumi/examples/main.go").replace(LOCAL_GO_MODULE, release.go_module),
    }
    settings = "\n".join(table("setting", SCHEMA["provider"]["inputProperties"], []))
    installation = "installation-configuration.md"
    yield "docs/_index.md", _filled("pulumi/_index.md", release, **examples)
    yield f"docs/{installation}", _filled(f"pulumi/{installation}", release, settings=settings)
    yield "schema.json", json.dumps(release.pulumi_schema(), indent=2)


def write_registry_pages(release: Publication, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for registry, files in ("terraform", _terraform_files(release)), ("pulumi", _pulumi_files(release)):
        for name, text in files:
            path = folder / registry / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.rstrip() + "\n")
