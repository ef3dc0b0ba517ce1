#!/usr/bin/env bash
# Runs timm and trainer alternately on the same work and prints the ratios.
# Usage: scripts/bench.sh FOLDER [--only loader,step,run,video] [--rounds N] [--epochs N]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

dev=$(environment dev)
if [[ " $* " == *[\ ,=]video[\ ,]* ]]; then
  # conda-forge does not have the decoder of the video peer.
  export PYTHONPATH=$CACHE/decord-0.6.0
  [[ -d $PYTHONPATH ]] ||
    "$dev/bin/python" -m pip install --quiet --no-deps --target "$PYTHONPATH" decord==0.6.0
fi
(build cpu trainer)
exec "$dev/bin/python" "$ROOT/scripts/bench/compare.py" --trainer "$ROOT/build/cpu/trainer" "$@"
