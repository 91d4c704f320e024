"""Packs a release: the archives, their checksums and the registries' pages."""

import argparse
import hashlib
import json
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

from product import COMMAND, KUBECTL_PLUGIN, MACHINE, PULUMI_PLUGIN, SYSTEM, TERRAFORM_PLUGIN, Product
from publication import Publication
from registry_pages import write_registry_pages

NOTICES = "THIRD-PARTY-NOTICES.txt"
# The Debian packages whose code ends up in the binary.
_LINKED_IN = (
    *("libabsl-dev", "libc-ares-dev", "libcli11-dev", "libexpected-dev", "libfmt-dev", "libgrpc++-dev"),
    *(
        "libutfcpp-dev",
        "rapidjson-dev",
        "libprotobuf-dev",
        "libpugixml-dev",
        "libre2-dev",
        "libspdlog-dev",
        "libtomlplusplus-dev",
    ),
    *("libyaml-cpp-dev", "nlohmann-json3-dev", "zlib1g-dev"),
    *("libc6", "libcurl4-openssl-dev", "libnghttp2-14", "libssl-dev", "libstdc++6"),
)


def notices(build: Path) -> str:
    """The libraries' licences, from vcpkg if it built them, else from Debian."""
    files = sorted(build.glob("vcpkg_installed/*/share/*/copyright"))
    if not files:
        files = [Path("/usr/share/doc", package, "copyright") for package in _LINKED_IN]
        # Debian's notices only point to these.
        files += [Path("/usr/share/common-licenses", name) for name in ("Apache-2.0", "GPL-3", "LGPL-2.1")]
    if missing := [str(file) for file in files if not file.exists()]:
        raise SystemExit(f"The archives must carry these licences, which are missing: {', '.join(missing)}")
    return "\n".join(f"==== {file.parent.name}\n\n{file.read_text(errors='replace')}" for file in files)


def write_tar(archive: Path, files: dict[str, Path]) -> None:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        return entry

    with tarfile.open(archive, "w:gz", compresslevel=6) as packed:
        for name, path in files.items():
            packed.add(path, name, filter=without_owner)


def write_zip(archive: Path, files: dict[str, Path]) -> None:
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, path in files.items():
            packed.write(path, name)


def write_checksums(sums: Path, files: list[Path], signing_key: str) -> None:
    """In the form of `sha256sum`."""
    sums.write_text(
        "".join(f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}\n" for f in sorted(files))
    )
    signature = sums.with_name(sums.name + ".sig")
    signature.unlink(missing_ok=True)
    if not signing_key:
        return
    sign = [
        "gpg",
        "--batch",
        "--local-user",
        signing_key,
        "--output",
        str(signature),
        "--detach-sign",
        str(sums),
    ]
    if subprocess.run(sign).returncode != 0:
        raise SystemExit(
            f"Cannot sign {sums.name}. SIGNING_KEY must be a key that `gpg --list-secret-keys` shows."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--signing-key", default="", help="the GnuPG key that signs the checksums")
    parser.add_argument("--repository", default="", help="the address that the registries' pages point to")
    arguments = parser.parse_args()
    product, folder = Product.built_in(arguments.build), arguments.output
    version = product.version
    folder.mkdir(parents=True, exist_ok=True)
    if arguments.repository:
        write_registry_pages(Publication.at(arguments.repository, version), folder / "registry")
    with tempfile.TemporaryDirectory() as scratch:
        binary, licences = Path(scratch, "binary"), Path(scratch, NOTICES)
        shutil.copy(product.binary, binary)
        subprocess.run(["strip", binary], check=True)
        licences.write_text(notices(arguments.build))
        for name in PULUMI_PLUGIN, COMMAND, KUBECTL_PLUGIN:
            write_tar(
                folder / f"{name}-v{version}-{SYSTEM}-{MACHINE}.tar.gz", {name: binary, NOTICES: licences}
            )
        write_zip(
            folder / f"{TERRAFORM_PLUGIN}_{version}_{SYSTEM}_{MACHINE}.zip",
            {f"{TERRAFORM_PLUGIN}_v{version}": binary, NOTICES: licences},
        )
    manifest = {"version": 1, "metadata": {"protocol_versions": ["6.0"]}}
    (folder / f"{TERRAFORM_PLUGIN}_{version}_manifest.json").write_text(json.dumps(manifest) + "\n")
    # Of all platforms in the folder. Terraform's registry refuses a list that names anything else.
    for_terraform = [*folder.glob(f"*_{version}_*.zip"), *folder.glob(f"*_{version}_manifest.json")]
    write_checksums(folder / f"{TERRAFORM_PLUGIN}_{version}_SHA256SUMS", for_terraform, arguments.signing_key)
    others = list(folder.glob(f"*-v{version}-*.tar.gz"))
    write_checksums(folder / f"{COMMAND}_{version}_SHA256SUMS", others, arguments.signing_key)
    print(*sorted(folder.iterdir()), sep="\n")
    if not arguments.repository:
        print("For the registries' pages too, give REPOSITORY: see docs/architecture.md.")


if __name__ == "__main__":
    main()
