# shellcheck shell=bash
# Sourced by the other scripts: creates the pinned conda-forge environments on demand.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${TRAINER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/trainer}

MICROMAMBA_RELEASE=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0
MICROMAMBA_SHA256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }

fetch_micromamba() {
  local target=$1 url=${TRAINER_MICROMAMBA_URL:-$MICROMAMBA_RELEASE/micromamba-linux-64}
  say "Fetching $url"
  mkdir -p "$(dirname "$target")"
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 3 --output "$target.part" "$url"
  else
    wget --quiet --output-document "$target.part" "$url"
  fi || die "could not fetch micromamba; install micromamba, mamba or conda and run this again"
  if [[ $(sha256sum <"$target.part") != "$MICROMAMBA_SHA256 "* ]]; then
    rm "$target.part"
    die "$url does not have the expected SHA-256 checksum, so it was not run"
  fi
  chmod +x "$target.part"
  mv "$target.part" "$target"
}

# Prints the path of a program that can create conda environments.
package_manager() {
  local name
  for name in micromamba mamba conda; do
    command -v "$name" && return
  done
  [[ -x $CACHE/bin/micromamba ]] || fetch_micromamba "$CACHE/bin/micromamba"
  echo "$CACHE/bin/micromamba"
}

# Prints the prefix of an environment from environment/, creating it first if need be.
# The prefix is named after the pins, so a changed pin never meets a stale environment.
environment() {
  local name=$1 files=("$ROOT/environment/$1.txt") pins prefix manager
  local from_pip=$ROOT/environment/$name.pip.txt
  case $name in
    cpu | cuda) files+=("$ROOT"/environment/{toolchain,libraries}.txt) ;;
    wheel-cpu) files+=("$ROOT"/environment/{wheel,toolchain,libraries}.txt) ;;
    wheel-cuda) files+=("$ROOT"/environment/{cuda,wheel,toolchain,libraries}.txt) ;;
    kit) files+=("$ROOT/environment/libraries.txt") ;;
  esac
  mapfile -t pins < <(grep --no-filename '^[a-z]' "${files[@]}" |
    if [[ $name == wheel-cuda ]]; then grep --invert-match ^libtorch; else cat; fi)
  prefix=$CACHE/$name-$({ echo "${pins[*]}"; [[ ! -e $from_pip ]] || cat "$from_pip"; } | sha256sum | cut -c1-8)
  if [[ ! -e $prefix/.complete ]]; then
    [[ $(uname -sm) == "Linux x86_64" ]] || die "the pinned environment needs Linux on x86-64"
    manager=$(package_manager) || exit
    say "Creating the $name environment in $prefix"
    rm -rf "$prefix"
    # The override lets the CUDA build install on a machine without a GPU.
    CONDA_OVERRIDE_CUDA=13.0 MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$CACHE/packages} \
      "$manager" create --yes --quiet --prefix "$prefix" \
      --override-channels --channel conda-forge "${pins[@]}" >&2 ||
      die "could not create the $name environment"
    [[ ! -e $from_pip ]] ||
      "$prefix/bin/python" -m pip install --quiet --no-deps --root-user-action ignore -r "$from_pip" >&2 ||
      die "could not install $from_pip"
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}

# Prints cuda if the machine has an NVIDIA driver new enough for CUDA 13, else cpu.
best_flavor() {
  local driver
  driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null) || driver=
  if [[ ! $driver =~ ^([0-9]+)\. ]]; then
    echo cpu
  elif ((BASH_REMATCH[1] < 580)); then
    say "This NVIDIA driver is older than 580, which CUDA 13 needs: building for the CPU"
    echo cpu
  else
    echo cuda
  fi
}

CMAKE_OPTIONS=()

use_ccache() {
  # No base directory: a precompiled header names its checkout's files, so no other may get it.
  export CCACHE_DIR=${CCACHE_DIR:-$CACHE/ccache}
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# Configures build/<flavor> or build/$BUILD_NAME, also with CMAKE_OPTIONS, and builds the given targets.
compile() {
  local flavor=$1 prefix options=("${CMAKE_OPTIONS[@]}")
  shift
  prefix=$(environment "$flavor")
  local dir=$ROOT/build/${BUILD_NAME:-$flavor}
  export PATH=$prefix/bin:$PATH
  use_ccache
  if [[ $flavor == *cuda ]]; then
    options+=(-DCMAKE_CUDA_COMPILER="$prefix/bin/nvcc" -DCMAKE_CUDA_HOST_COMPILER="$prefix/bin/g++"
      -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache -DCUDA_TOOLKIT_ROOT_DIR="$prefix/targets/x86_64-linux")
  fi
  grep --quiet --no-messages --fixed-strings "=$prefix" "$dir/CMakeCache.txt" || options+=(--fresh)
  say "Building for $flavor"
  cmake -S "$ROOT" -B "$dir" -G Ninja --log-level=ERROR -Wno-dev "${options[@]}" \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$prefix/bin/clang++" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DTRAINER_WERROR=ON >&2
  cmake --build "$dir" --parallel "${TRAINER_JOBS:-$(nproc)}" --target "$@" >&2
}

# The same, and points build/trainer at the result.
build() {
  compile "$@"
  ln -sfn "$1/trainer" "$ROOT/build/trainer"
}

# Builds a target in build/<name>, for $FLAVOR or the CPU, with these sanitizers and this optimisation level.
build_sanitized() {
  local CMAKE_OPTIONS=(-DTRAINER_SANITIZE="$2" -DCMAKE_CXX_FLAGS_RELEASE="$3")
  export LSAN_OPTIONS=suppressions=$ROOT/tests/fuzz/known-leaks.txt
  BUILD_NAME=$1 compile "${FLAVOR:-cpu}" "$4"
}

# Runs a command whose tests share one oracle, in $TRAINER_PYTHON.
with_oracle() (
  export TRAINER_ORACLE
  TRAINER_ORACLE=$(mktemp -d)/socket
  OMP_NUM_THREADS=1 "$TRAINER_PYTHON" -B "$ROOT/tests/oracles" "$TRAINER_ORACLE" &
  trap 'rm -r "${TRAINER_ORACLE%/*}"; kill $!' EXIT
  while [[ ! -S $TRAINER_ORACLE ]]; do kill -0 $! && sleep 0.1 || exit; done
  "$@"
)

# Runs the tests of build/<name>, with further arguments for ctest.
test_build() {
  local built=$ROOT/build/$1 python
  shift
  python=$(environment dev)/bin/python
  TRAINER_PYTHON=$python with_oracle ctest --test-dir "$built" --output-on-failure \
    --parallel "${TRAINER_JOBS:-$(nproc)}" --no-tests=error --output-junit tests.xml "$@"
  "$python" "$ROOT/scripts/skips.py" "$built/tests.xml"
}

# Sets FLAVOR from a script's arguments, which may be --cuda or nothing.
parse_flavor() {
  case "$*" in
    "") FLAVOR=cpu ;;
    --cuda) FLAVOR=cuda ;;
    *) die "usage: $0 [--cuda]" ;;
  esac
  export FLAVOR
}
