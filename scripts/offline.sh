#!/usr/bin/env bash
# Builds, tests and benchmarks with pip's torch and a kit from scripts/kit.sh: no conda, no network.
# Usage: scripts/offline.sh KIT [STAGE | test [CTEST OPTIONS] | bench [FOLDER [OPTIONS]]]
# The stages go on past a failure, and each adds its part to $TRAINER_REPORT. docs/gpu.md lists them.
# shellcheck disable=SC2329 # the stages' functions are called by name
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

benches=(bench-{epoch,resnet50,vit_base,vit_tiny,efficientnet,resnet18,loader})
stages=(compile selftest device sanitize resume "${benches[@]}" rest)
[[ -f ${1:-} && " all build test bench ${stages[*]} " == *" ${2:-all} "* ]] ||
  die "usage: $0 KIT [build | test [CTEST OPTIONS] | bench [FOLDER [OPTIONS]] | one of: ${stages[*]}]"
archive=$1 wanted=${2:-all}
shift $(($# > 1 ? 2 : 1))

TRAINER_PYTHON=${TRAINER_PYTHON:-$(command -v python3)}
ask_torch() { "$TRAINER_PYTHON" -c "import torch; print($1)"; }
facts=$(ask_torch 'torch.version.cuda, "%d.%d" % torch.cuda.get_device_capability()
  if torch.cuda.is_available() else "none", torch.utils.cmake_prefix_path') ||
  die "$TRAINER_PYTHON has no torch"
read -r cuda gpu torch <<<"$facts"
gpu=${gpu#none}
dir=$ROOT/build/offline
jobs=${TRAINER_JOBS:-$(nproc)}
report=${TRAINER_REPORT:-$dir/report.md}
SKIPPED=77
PATH=$dir/kit/bin:$PATH

if [[ ! -e $dir/kit/.complete ]]; then
  mkdir -p "$dir/kit"
  tar --extract --file "$archive" --directory "$dir/kit"
  touch "$dir/kit/.complete"
fi

make_target() {
  local options=(-DTRAINER_VIDEO=OFF) nvcc
  if [[ $cuda != None ]]; then
    nvcc=$(command -v nvcc) || die "this torch is built for CUDA, so nvcc must be on the PATH"
    options+=(-DCMAKE_CUDA_COMPILER="$(realpath "$nvcc")" -DTORCH_CUDA_ARCH_LIST="${gpu:-9.0}")
  fi
  # The kit's libraries need its libstdc++, which may be newer than the compiler's.
  cmake -S "$ROOT" -B "$dir" -G Ninja --log-level=ERROR -Wno-dev "${options[@]}" \
    -DCMAKE_PREFIX_PATH="$dir/kit;$torch" \
    -DCMAKE_EXE_LINKER_FLAGS="-L$dir/kit/lib -Wl,-rpath,$dir/kit/lib" >"$dir/build.log" 2>&1 &&
    cmake --build "$dir" --parallel "$jobs" --target "$1" -- -k 0 >>"$dir/build.log" 2>&1 && return
  grep -E -A4 'error|Error|FAILED' "$dir/build.log" | cut -c1-400
  return 1
}

stage_compile() { make_target trainer && ln -sfn offline/trainer "$ROOT/build/trainer"; }

stage_selftest() {
  local model status=0
  stage_compile
  [[ -e $dir/demo/config.yaml ]] || "$dir/trainer" init "$dir/demo" --demo
  "$dir/trainer" selftest || status=1
  for model in resnet50 cotnet50 efficientnet_b0 convnext_tiny vit_small_patch16_224 \
    swin_tiny_patch4_window7_224; do
    "$dir/trainer" selftest --folder "$dir/demo" model.name=$model augmentation.img_size=96 2>&1 |
      grep -E 'gradients of|Times as fast|error' || status=1
  done
  return $status
}

run_tests() {
  make_target trainer_tests
  with_oracle ctest --test-dir "$dir" --parallel "$jobs" --output-on-failure --no-tests=error "$@"
}
stage_device() { run_tests --tests-regex '/cuda$' --exclude-regex Kills; }
stage_resume() { run_tests --tests-regex Kills; }
stage_rest() { run_tests --exclude-regex '/cuda$|Kills'; }

stage_sanitize() {
  local tool status=0
  [[ -n $gpu ]] && hash compute-sanitizer || return "$SKIPPED"
  make_target trainer_tests
  for tool in memcheck racecheck synccheck; do
    # LibTorch's pool would hide an overrun from one tensor into the next.
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool $tool --error-exitcode 1 \
      --kernel-name kns=trainer "$dir/tests/trainer_tests" --gtest_brief=1 \
      --gtest_filter='GpuKernels.*:FusedOps.*/cuda:Aggregation.*/cuda' || status=1
  done
  return $status
}

compare() {
  local photos=$1
  shift
  stage_compile
  if [[ -z $photos ]]; then
    photos=$dir/drawn
    echo "The photos are drawn: JPEG files of ImageNet's size, of smooth noise."
    [[ -d $photos ]] || "$TRAINER_PYTHON" "$ROOT/scripts/bench/draw_photos.py" "$photos"
  fi
  "$TRAINER_PYTHON" "$ROOT/scripts/bench/compare.py" --trainer "$dir/trainer" ${gpu:+--device cuda} \
    "$photos" "$@"
}

stage_bench() {
  case $1 in
    epoch) compare "${2:-}" --only epoch --best-only --rounds 2 ;;
    loader) compare "${2:-}" --only loader,launch ;;
    *) compare "${2:-}" --only step,families --match "$1" --best-only --rounds 2 ;;
  esac
}

export ROOT TRAINER_PYTHON PATH SKIPPED cuda gpu torch dir jobs
mapfile -t functions < <(compgen -A function)
export -f "${functions[@]?}"

results=()
# Runs a function under a time limit, and reports on it under a title.
attempt() {
  local title=$1 status=0 start=$SECONDS verdict
  shift
  say "$title"
  timeout --kill-after=10 "${TRAINER_STAGE_SECONDS:-570}" bash -euo pipefail -c '"$@"' bash "$@" \
    </dev/null 2>&1 | tee "$dir/stage.log" || status=$?
  case $status in
    0) verdict=passed ;;
    "$SKIPPED") verdict="skipped, for lack of a GPU or its tools" ;;
    124 | 137) verdict="FAILED, as its time ran out" ;;
    *) verdict=FAILED ;;
  esac
  results+=("$title: $verdict ($((SECONDS - start)) s)")
  printf '## %s\n\n~~~\n%s\n~~~\n\n' "${results[-1]}" "$(tail --lines=400 "$dir/stage.log")" >>"$report"
}

attempt_each() {
  local name
  for name; do
    case $name in
      bench-*) attempt "$name" stage_bench "${name#bench-}" "${photos:-}" ;;
      *) attempt "$name" "stage_$name" ;;
    esac
  done
}

printf '# %s, %s\n\n%s cores, compute capability %s, CUDA %s\n\n' "$wanted" "$(date -u '+%F %T UTC')" \
  "$jobs" "${gpu:-none}" "$cuda" >>"$report"
photos=${1:-}
case $wanted in
  all) attempt_each "${stages[@]}" ;;
  build) attempt_each compile selftest ;;
  test) if (($# > 0)); then TRAINER_STAGE_SECONDS=0 attempt test run_tests "$@"; else attempt_each device sanitize resume rest; fi ;;
  bench) if (($# > 1)); then TRAINER_STAGE_SECONDS=0 attempt bench compare "$@"; else attempt_each "${benches[@]}"; fi ;;
  *) attempt_each "$wanted" ;;
esac
printf '%s\n' "${results[@]}" "The report is $report"
[[ ${results[*]} != *FAILED* ]]
