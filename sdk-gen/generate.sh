#!/usr/bin/env bash
# Generates the SDKs into a folder. Usage: generate.sh OUTPUT_FOLDER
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
export CGO_ENABLED=0 GOWORK=off
go mod init sdk-gen 2>/dev/null
go mod edit -require "github.com/pulumi/pulumi/pkg/v3@v$pulumi_version" \
  -require "github.com/pulumi/pulumi/sdk/v3@v$pulumi_version"
# The flags of the CLI's build, whose compiled packages this then reuses.
go run -mod=mod -gcflags='all=-l -dwarf=false' . "$root/schema/schema.json" "$version" "$out"

# What each language's installer needs besides.
cp "$out/python/pulumi_safenodepool/README.md" "$out/python/"
cd "$out/go"
[[ -e go.mod ]] || go mod init safenodepool/sdk 2>/dev/null
go mod edit -require "github.com/pulumi/pulumi/sdk/v3@v$pulumi_version"
cd "$out/nodejs"
npm install --loglevel=error --no-audit --no-fund
npm run --silent build
cp package.json README.md bin/
npm pack --silent --pack-destination "$out" ./bin
