#!/usr/bin/env bash
# Builds the conda package into the channel build/conda, and the wheels into build/wheels.
# Usage: scripts/package.sh [cpu | cuda | conda | RATTLER-BUILD OPTIONS]. By default, all three.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

TORCH_VERSION=2.11.0
WHEELS=${TRAINER_WHEELS:-$ROOT/build/wheels}

conda_package() {
  "$(environment package)/bin/rattler-build" build --recipe "$ROOT/packaging/recipe.yaml" \
    --channel conda-forge --output-dir "$ROOT/build/conda" "$@"
  say "Install it with: micromamba install --channel $ROOT/build/conda --channel conda-forge trainer"
}

cpu_wheel() (
  CMAKE_OPTIONS=(-DTRAINER_TESTS=OFF)
  compile wheel-cpu trainer
  "$(environment wheel-cpu)/bin/python" "$ROOT/packaging/make_wheel.py" "$ROOT/build/wheel-cpu/trainer" "$WHEELS"
)

cuda_wheel() (
  local packages=$CACHE/torch-$TORCH_VERSION python
  python=$(environment wheel-cuda)/bin/python
  if [[ ! -e $packages/.complete ]]; then
    say "Fetching torch $TORCH_VERSION with pip"
    "$python" -m pip install --quiet --no-compile --upgrade --target "$packages" "torch==$TORCH_VERSION"
    touch "$packages/.complete"
  fi
  CMAKE_OPTIONS=(-DTRAINER_TESTS=OFF -DTorch_DIR="$packages/torch/share/cmake/Torch")
  compile wheel-cuda trainer
  "$python" "$ROOT/packaging/make_wheel.py" "$ROOT/build/wheel-cuda/trainer" "$WHEELS" --torch "$packages/torch"
)

case "$*" in
  "") cpu_wheel; cuda_wheel; conda_package ;;
  cpu) cpu_wheel ;;
  cuda) cuda_wheel ;;
  conda) conda_package ;;
  *) conda_package "$@" ;;
esac
