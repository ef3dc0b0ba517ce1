#!/usr/bin/env bash
# Builds the conda package into the channel build/conda, and the wheels into build/wheels.
# Usage: scripts/package.sh [cpu | cuda | conda | RATTLER-BUILD OPTIONS]. By default, all three.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

TORCH_VERSION=2.11.0

conda_package() {
  "$(environment package)/bin/rattler-build" build --recipe "$ROOT/packaging/recipe.yaml" \
    --channel conda-forge --output-dir "$ROOT/build/conda" "$@"
  say "Install it with: micromamba install --channel $ROOT/build/conda --channel conda-forge trainer"
}

wheel() (
  local flavor=wheel-$1 packages=$CACHE/torch-$TORCH_VERSION python options=() pack=()
  python=$(environment "$flavor")/bin/python
  if [[ ! -e $packages/.complete ]]; then
    say "Fetching torch $TORCH_VERSION with pip"
    "$python" -m pip install --quiet --no-compile --upgrade --target "$packages" "torch==$TORCH_VERSION"
    touch "$packages/.complete"
  fi
  if [[ $1 == cpu ]]; then
    options=(-DTorch_DIR="$ROOT/packaging/cpu_torch" -DTORCH_INSTALL_PREFIX="$packages/torch")
  else
    options=(-DTorch_DIR="$packages/torch/share/cmake/Torch")
    pack=(--with-cuda)
  fi
  CMAKE_OPTIONS=(-DTRAINER_TESTS=OFF "${options[@]}")
  compile "$flavor" trainer
  "$python" "$ROOT/packaging/make_wheel.py" "$ROOT/build/$flavor/trainer" "$packages/torch" \
    "$ROOT/build/wheels" "${pack[@]}"
)

case "$*" in
  "") wheel cpu; wheel cuda; conda_package ;;
  cpu | cuda) wheel "$1" ;;
  conda) conda_package ;;
  *) conda_package "$@" ;;
esac
