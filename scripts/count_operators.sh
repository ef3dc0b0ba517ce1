#!/usr/bin/env bash
# Counts what one update would queue on a GPU, on the tests' simulator. It says nothing of speed.
# Usage: scripts/count_operators.sh MODEL [KEY=VALUE...]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

(($# > 0)) || die "usage: $0 MODEL [KEY=VALUE...]"
build cpu trainer simulated_trainer
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
"$ROOT/build/trainer" init "$folder/demo" --demo 2>/dev/null
for fast in true false; do
  printf 'fast_kernels=%s: ' $fast
  "$ROOT/build/cpu/tests/simulator/simulated_trainer" bench step --folder "$folder/demo" --images 1 \
    device=cuda deterministic=true cuda_graph=false amp=true amp_dtype=bfloat16 fast_kernels=$fast \
    augmentation.img_size=224 data_loader.batch_size=16 solver.opt=adamw model.name="$1" "${@:2}" 2>&1 |
    grep --only-matching -E 'error.*|[0-9]+ operators.*'
done
