#!/usr/bin/env bash
# Kills a run 100 times, on one process and on two, and checks that it ends with the same bits as
# an unbroken run. Usage: scripts/soak.sh [KILLS]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

build cpu trainer trainer_tests
TRAINER_KILLS=${1:-100} "$ROOT/build/cpu/tests/trainer_tests" \
  --gtest_filter='Kills.*/cpu:KillsOnRanks.Two*'
