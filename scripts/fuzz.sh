#!/usr/bin/env bash
# Fuzzes the parsers with libFuzzer, under ASan and UBSan. Usage: scripts/fuzz.sh [SECONDS]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

build cpu trainer trainer_tests
build_sanitized fuzz address,undefined,fuzzer-no-link -O1 trainer_fuzz
dir=$ROOT/build/fuzz
TRAINER_PYTHON=$(environment dev)/bin/python TRAINER_CORPUS=$dir/corpus \
  "$ROOT/build/cpu/tests/trainer_tests" --gtest_filter='Fuzz.Mutated*'
"$dir/tests/trainer_fuzz" -max_total_time="${1:-300}" -timeout=20 -artifact_prefix="$dir/" \
  "$dir/corpus"
