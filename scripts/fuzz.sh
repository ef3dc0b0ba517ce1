#!/usr/bin/env bash
# Fuzzes the parsers with libFuzzer, under ASan and UBSan. Usage: scripts/fuzz.sh [SECONDS]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

build cpu trainer trainer_tests
prefix=$(environment cpu)
dir=$ROOT/build/fuzz
cmake -S "$ROOT" -B "$dir" -G Ninja --log-level=ERROR -Wno-dev -DTRAINER_FUZZ=ON \
  -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$prefix/bin/clang++" \
  -DCMAKE_CXX_FLAGS_RELEASE=-O1
cmake --build "$dir" --parallel "${TRAINER_JOBS:-$(nproc)}" --target trainer_fuzz
TRAINER_PYTHON=$(environment dev)/bin/python TRAINER_CORPUS=$dir/corpus \
  "$ROOT/build/cpu/tests/trainer_tests" --gtest_filter='Fuzz.Mutated*'
# LibTorch leaks a few bytes when it refuses a damaged zip file.
echo leak:mz_zip_reader >"$dir/known-leaks"
export LSAN_OPTIONS=suppressions=$dir/known-leaks
"$dir/tests/trainer_fuzz" -max_total_time="${1:-300}" -timeout=20 -artifact_prefix="$dir/" \
  "$dir/corpus"
