#!/usr/bin/env bash
# Runs each fuzz target for so many inputs, from a fixed seed. Usage: run.sh BUILD_FOLDER RUNS
set -euo pipefail
fuzzer=$1/tests/fuzz_parsers
for target in $("$fuzzer" 2>/dev/null); do
  corpus=$(mktemp -d)
  if ! FUZZ_TARGET=$target FUZZ_SCRATCH_FILE=$1/fuzz.input "$fuzzer" -seed=1 -runs="$2" -timeout=20 -artifact_prefix="$1/" \
    "$corpus" "$(dirname "$0")/seeds" 2>"$1/fuzz.log"; then
    tail -n 40 "$1/fuzz.log"
    echo "fuzz: $target failed"
    exit 1
  fi
  rm -r "$corpus"
  echo "fuzz: $target passed $2 inputs"
done
