#!/usr/bin/env bash
# Generates the SDKs into a folder. With a repository, they get the names that they are published under.
# Usage: generate.sh OUTPUT_FOLDER [REPOSITORY]
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
out=$(mkdir -p "$1" && cd "$1" && pwd)
version=$(sed -n 's/^project(safenodepool VERSION \([0-9.]*\).*/\1/p' "$root/CMakeLists.txt")
pulumi_version=$(sed -n 's/^pulumi_version=//p' "$root/scripts/tools.sh")

for program in go npm; do
  command -v $program >/dev/null || { echo "$program is not on PATH. Install it to make the SDKs." >&2; exit 1; }
done

module=$(mktemp -d)
trap 'rm -rf "$module"' EXIT
cd "$module"
cp "$root/sdk-gen/main.go" .
python3 "$root/scripts/schema.py" >schema.json
if [[ -n ${2:-} ]]; then python3 "$root/scripts/publication.py" "$2" "$version" >schema.json; fi
export CGO_ENABLED=0 GOWORK=off
go mod init sdk-gen 2>/dev/null
go mod edit -require "github.com/pulumi/pulumi/pkg/v3@v$pulumi_version" \
  -require "github.com/pulumi/pulumi/sdk/v3@v$pulumi_version"
rm -rf "$out"/{go,nodejs,python} "$out"/*.tgz
# The flags of the CLI's build, whose compiled packages this then reuses.
go run -mod=mod -gcflags='all=-l -dwarf=false' . schema.json "$version" "$out"

# What each language's installer needs besides.
cp "$out/python/pulumi_safenodepool/README.md" "$out/python/"
cd "$out/go"
go mod edit -require "github.com/pulumi/pulumi/sdk/v3@v$pulumi_version"
cd "$out/nodejs"
npm install --loglevel=error --no-audit --no-fund
npm run --silent build
cp package.json README.md bin/
npm pack --silent --pack-destination "$out" ./bin
