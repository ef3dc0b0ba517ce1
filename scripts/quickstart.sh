#!/usr/bin/env bash
# Sets up, builds, and trains on a small data set that trainer draws itself.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

build "$(best_flavor)" trainer
demo=$ROOT/runs/demo
[[ -e $demo/config.yaml ]] || "$ROOT/build/trainer" init "$demo" --demo
"$ROOT/build/trainer" --folder "$demo"
