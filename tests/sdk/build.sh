#!/usr/bin/env bash
# Builds each program here with its SDK, installed as a user would, and compiles the registry's examples.
# It does so with the SDKs of `make sdks`, and with those of a published release. Usage: build.sh BUILD_FOLDER
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$here/../..
build=$(cd "$1" && pwd)
examples=$root/registry/pulumi/examples
export CGO_ENABLED=0 GOWORK=off

# build_programs SDK_FOLDER NPM_PACKAGE GO_MODULE
build_programs() {
  local sdk=$1 out=$1-programs
  rm -rf "$out"
  cp -R "$here" "$out"
  cp "$examples/index.ts" "$out/typescript"
  install -D -t "$out/go/example" "$examples/main.go"
  sed -i "s|@pulumi/safenodepool|$2|; s|safenodepool/sdk|$3|" "$out"/typescript/*.ts "$out"/go/{,example/}*.go

  cd "$out/python"
  "$root/.tools/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --target . "$sdk/python"

  cd "$out/typescript"
  echo '{"private": true}' >package.json
  npm install --loglevel=error --no-audit --no-fund "$sdk"/*.tgz @pulumi/pulumi@3 typescript@5 @types/node@20
  npx tsc --strict --skipLibCheck --target es2020 --module commonjs deploy.ts index.ts

  cd "$out/go"
  go mod init deploy 2>/dev/null
  go mod edit -require "$3@v0.0.0" -replace "$3=$sdk/go"
  go build -mod=mod -gcflags='all=-l -dwarf=false' -o bin/ . ./example
}

"$root/sdk-gen/generate.sh" "$build/published-sdk" http://git.localhost/Acme/safenodepool
build_programs "$build/sdk" @pulumi/safenodepool safenodepool/sdk
build_programs "$build/published-sdk" @acme/safenodepool git.localhost/Acme/safenodepool/sdk
