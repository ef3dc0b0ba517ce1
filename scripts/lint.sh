#!/usr/bin/env bash
# Checks formatting and runs the linters. With --cuda, lints only what the CUDA build adds.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

parse_flavor "$@"
tools=$(environment dev)/bin
cd "$ROOT"

# clang-tidy reads the build's compile commands and precompiled headers.
tidy() {
  say "clang-tidy on $# files"
  printf '%s\n' "$@" | xargs --max-args=1 --max-procs="${TRAINER_JOBS:-$(nproc)}" \
    clang-tidy --config-file=.clang-tidy --extra-arg=-I"$ROOT"/{src,tests} \
    --extra-arg=-isystem"$(environment cpu)/include/opencv4" -p "build/$FLAVOR" --quiet
}

if [[ $FLAVOR == cuda ]]; then
  build_sanitized address address,undefined -O0 trainer
  FLAVOR=address
  tidy src/device/cuda.cpp src/dist/nccl.cpp
  exit
fi

say "clang-format, ruff, mypy and shellcheck"
find examples include src tests \( -name '*.h' -o -name '*.cpp' -o -name '*.cu' \) \
  -exec "$(environment cpu)/bin/clang-format" --dry-run --Werror {} +
"$tools/ruff" check --quiet
"$tools/ruff" format --check --quiet
"$tools/mypy" --no-error-summary
"$tools/shellcheck" --external-sources .ci/run scripts/*.sh tests/*/*.sh

say "Layering, and types of one name"
"$tools/python" scripts/layering.py
"$tools/python" scripts/namesakes.py

build cpu trainer trainer_tests
say "Each file alone"
"$tools/python" scripts/alone.py build/cpu

# The units that the build compiles, most of which are a whole part; the largest go first.
mapfile -t sources < <(sed -n 's/^ *"file": "\(.*\)",$/\1/p' build/cpu/compile_commands.json |
  grep -Ev 'cmake_pch|(_paths|/resources)\.cpp$' | xargs -d '\n' ls -S)
sources+=(src/media/{heic,video}_absent.cpp src/core/archives/parquet_absent.cpp src/onnx/session_absent.cpp)
sources+=(tests/fuzz/main.cpp examples/own_model/main.cpp)
tidy "${sources[@]}"
