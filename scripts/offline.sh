#!/usr/bin/env bash
# Builds, tests and benchmarks with pip's torch and a kit from scripts/kit.sh: no conda, no network.
# Usage: scripts/offline.sh KIT [build | test [CTEST OPTIONS] | bench [FOLDER [OPTIONS]]]
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

[[ -f ${1:-} && ${2:-all} =~ ^(all|build|test|bench)$ ]] ||
  die "usage: $0 KIT [build | test [CTEST OPTIONS] | bench [FOLDER [OPTIONS]]]"
archive=$1 stage=${2:-all}
shift $(($# > 1 ? 2 : 1))
export TRAINER_PYTHON=${TRAINER_PYTHON:-$(command -v python3)}
dir=$ROOT/build/offline
jobs=${TRAINER_JOBS:-$(nproc)}
ask_torch() { "$TRAINER_PYTHON" -c "import torch; print($1)"; }

if [[ ! -e $dir/kit/.complete ]]; then
  mkdir -p "$dir/kit"
  tar --extract --file "$archive" --directory "$dir/kit"
  touch "$dir/kit/.complete"
fi
export PATH=$dir/kit/bin:$PATH
torch=$(ask_torch 'torch.utils.cmake_prefix_path') || die "$TRAINER_PYTHON has no torch"
gpu=$(ask_torch '"%d.%d" % torch.cuda.get_device_capability() if torch.cuda.is_available() else ""')
options=(-DTRAINER_VIDEO=OFF)
if [[ $(ask_torch 'torch.version.cuda') != None ]]; then
  nvcc=$(command -v nvcc) || die "this torch is built for CUDA, so nvcc must be on the PATH"
  options+=(-DCMAKE_CUDA_COMPILER="$(realpath "$nvcc")" -DTORCH_CUDA_ARCH_LIST="${gpu:-9.0}")
fi
# The kit's libraries need its libstdc++, which may be newer than the compiler's.
cmake -S "$ROOT" -B "$dir" -G Ninja --log-level=ERROR -Wno-dev "${options[@]}" \
  -DCMAKE_PREFIX_PATH="$dir/kit;$torch" \
  -DCMAKE_EXE_LINKER_FLAGS="-L$dir/kit/lib -Wl,-rpath,$dir/kit/lib"
cmake --build "$dir" --parallel "$jobs" --target trainer
ln -sfn offline/trainer "$ROOT/build/trainer"
"$dir/trainer" selftest

if [[ $stage == all || $stage == test ]]; then
  cmake --build "$dir" --parallel "$jobs" --target trainer_tests
  ctest --test-dir "$dir" --parallel $(((jobs + 3) / 4)) --output-on-failure --no-tests=error "$@"
fi
if [[ $stage == all || $stage == bench ]]; then
  if (($# == 0)); then
    say "Without a folder of photos, the loader is not compared"
    [[ -e $dir/demo/config.yaml ]] || "$dir/trainer" init "$dir/demo" --demo
    set -- "$dir/demo/data" --only step,launch
  fi
  "$TRAINER_PYTHON" "$ROOT/scripts/bench/compare.py" --trainer "$dir/trainer" ${gpu:+--device cuda} "$@"
fi
