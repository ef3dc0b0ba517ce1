#!/usr/bin/env bash
# Runs the tests of the kernels, the transforms, the loader and the readers under ASan and UBSan.
# With --threads, runs those of the loader's threads under TSan.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

case "$*" in
  "") name=address sanitizers=address,undefined tests=. ;;
  # TSan cannot see OpenMP's own synchronisation inside LibTorch.
  --threads) name=thread sanitizers=thread tests='^(Loader\.|ImageCache\.Threads)'
    export OMP_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1 ;;
  *) die "usage: $0 [--threads]" ;;
esac

build_sanitized $name $sanitizers -O0 trainer_tests
test_build $name --tests-regex "$tests" --exclude-regex '^Install\.'
