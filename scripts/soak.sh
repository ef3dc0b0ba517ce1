#!/usr/bin/env bash
# Kills a run 100 times, on one process and on two, then injects 200 faults of the disk and of memory.
# Each run must end with the same bits as an unbroken one. Usage: scripts/soak.sh [KILLS [FAULTS]]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

build cpu trainer trainer_tests
TRAINER_KILLS=${1:-100} TRAINER_FAULTS=${2:-200} "$ROOT/build/cpu/tests/trainer_tests" \
  --gtest_filter='Kills.*/cpu:KillsOnRanks.Two*:Faults.AtSeeded*'
