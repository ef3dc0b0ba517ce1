#!/usr/bin/env bash
# Sets up, builds and runs every test. Usage: scripts/test.sh [--cuda]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

parse_flavor "$@"
dev=$(environment dev)
build "$FLAVOR" trainer trainer_tests
TRAINER_PYTHON=$dev/bin/python ctest --test-dir "$ROOT/build/$FLAVOR" \
  --parallel "${TRAINER_JOBS:-$(nproc)}" --output-on-failure --no-tests=error
