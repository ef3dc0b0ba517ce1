#!/usr/bin/env bash
# Runs timm and trainer alternately on the same work and prints the ratios.
# Usage: scripts/bench.sh FOLDER [OPTIONS]; --help lists them.
# scripts/bench.sh --runtimes [OPTIONS] does so for the forward pass, ONNX Runtime and OpenVINO.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

flavor=$(best_flavor)
if [[ $flavor == cuda ]]; then peer=$(environment peer-cuda); else peer=$(environment dev); fi
if [[ " $* " == *[\ ,=]video[\ ,]* ]]; then
  # conda-forge does not have the decoder of the video peer.
  export PYTHONPATH=$CACHE/decord-0.6.0
  [[ -d $PYTHONPATH ]] ||
    "$peer/bin/python" -m pip install --quiet --no-deps --target "$PYTHONPATH" decord==0.6.0
fi
(build "$flavor" trainer)
if [[ ${1-} == --runtimes ]]; then
  exec "$(environment dev)/bin/python" "$ROOT/scripts/bench/runtimes.py" "$ROOT/build/$flavor/trainer" "${@:2}"
fi
command -v g++ >/dev/null || PATH=$PATH:$(environment "$flavor")/bin # for torch.compile
exec "$peer/bin/python" "$ROOT/scripts/bench/compare.py" --trainer "$ROOT/build/$flavor/trainer" \
  --device "$flavor" "$@"
