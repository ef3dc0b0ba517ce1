#!/usr/bin/env bash
# Sets up the environment and leaves build/trainer. Usage: scripts/build.sh [--cuda]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

parse_flavor "$@"
build "$FLAVOR" trainer
