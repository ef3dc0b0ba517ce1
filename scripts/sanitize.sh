#!/usr/bin/env bash
# Runs the tests of the readers and the loader under ASan and UBSan, and those of its threads under TSan.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

TRAINER_PYTHON=$(environment dev)/bin/python
export TRAINER_PYTHON

build_sanitized address address,undefined -O0 trainer_tests
"$ROOT/build/address/tests/trainer_tests"

build_sanitized thread thread -O0 trainer_tests
# TSan cannot see OpenMP's own synchronisation inside LibTorch.
OMP_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1 "$ROOT/build/thread/tests/trainer_tests" \
  --gtest_filter='Loader.*:ImageCache.Threads*'
