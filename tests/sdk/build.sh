#!/usr/bin/env bash
# Builds each program here with its SDK, installed as a user would. Usage: build.sh BUILD_FOLDER
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
sdk=$(cd "$1/sdk" && pwd)
out=$sdk-programs
rm -rf "$out"
cp -R "$here" "$out"

cd "$out/python"
"$here/../../.tools/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --target . "$sdk/python"

cd "$out/typescript"
echo '{"private": true}' >package.json
npm install --loglevel=error --no-audit --no-fund "$sdk"/pulumi-safenodepool-*.tgz @pulumi/pulumi@3 \
  typescript@5 @types/node@20
npx tsc --strict --skipLibCheck --target es2020 --module commonjs deploy.ts

cd "$out/go"
export CGO_ENABLED=0 GOWORK=off
go mod init deploy 2>/dev/null
go mod edit -require safenodepool/sdk@v0.0.0 -replace "safenodepool/sdk=$sdk/go"
go build -mod=mod -gcflags='all=-l -dwarf=false' -o deploy .
