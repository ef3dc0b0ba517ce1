#!/usr/bin/env bash
# Builds and tests the conda package, into the channel build/conda.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

"$(environment package)/bin/rattler-build" build --recipe "$ROOT/packaging/recipe.yaml" \
  --channel conda-forge --output-dir "$ROOT/build/conda" "$@"
say "Install it with: micromamba install --channel $ROOT/build/conda --channel conda-forge trainer"
