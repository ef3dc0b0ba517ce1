# shellcheck shell=bash
# The stages of scripts/offline.sh, which sets the variables that they use and calls them by name.
# shellcheck disable=SC2154,SC2329

export SKIPPED=77

make_target() {
  local options=(-DTRAINER_{HEIC,ONNX_RUNTIME,PARQUET,VIDEO}"=OFF") nvcc
  if [[ $cuda != None ]]; then
    nvcc=$(command -v nvcc) || die "this torch is built for CUDA, so nvcc must be on the PATH"
    options+=(-DCMAKE_CUDA_COMPILER="$(realpath "$nvcc")" -DTORCH_CUDA_ARCH_LIST="${gpu:-9.0}")
  fi
  # The kit's libraries need its libstdc++, which may be newer than the compiler's.
  cmake -S "$ROOT" -B "$dir" -G Ninja --log-level=ERROR -Wno-dev "${options[@]}" \
    -DCMAKE_PREFIX_PATH="$dir/kit;$torch" \
    -DCMAKE_EXE_LINKER_FLAGS="-L$dir/kit/lib -Wl,-rpath,$dir/kit/lib" >"$report/build.log" 2>&1 &&
    cmake --build "$dir" --parallel "$jobs" --target "$1" -- -k 0 >>"$report/build.log" 2>&1 && return
  grep -E -A4 'error|Error|FAILED' "$report/build.log" | cut -c1-400
  return 1
}

# $TRAINER_PROGRAM, the trainer.xz of an earlier report, spares a new machine the build.
need_program() {
  if [[ -z ${TRAINER_PROGRAM:-} ]]; then
    make_target trainer
  elif [[ ! -x $dir/trainer ]]; then
    xz --decompress --stdout "$TRAINER_PROGRAM" >"$dir/trainer"
    chmod +x "$dir/trainer"
  fi
  ln -sfn offline/trainer "$ROOT/build/trainer"
}

# Prints the user's folder of photos, or one that it draws. A CPU only rehearses, and gets few.
photo_folder() {
  local each=6
  [[ -n $gpu ]] && each=128
  if [[ -z $photos && ! -d $dir/drawn ]]; then
    "$TRAINER_PYTHON" "$ROOT/scripts/bench/draw_photos.py" "$dir/drawn" --per-class $each
  fi
  echo "${photos:-$dir/drawn}"
}

note_versions() {
  nvidia-smi 2>&1 || true
  lscpu | grep 'Model name'
  c++ --version | head -1
  nvcc --version 2>&1 | tail -1 || true
  "$TRAINER_PYTHON" -m pip list 2>/dev/null | grep -iE '^(torch|timm|triton|pillow|nvidia-(cudnn|nccl))' || true
}

stage_compile() {
  photo_folder >/dev/null &
  note_versions &
  need_program
  wait
  "$dir/trainer" --version
  xz --stdout -1 --threads=0 "$dir/trainer" >"$report/trainer.xz"
}

stage_compile_tests() { make_target trainer_tests; }

stage_paths() { "$dir/trainer" selftest; }

need_demo() { [[ -e $dir/demo/config.yaml ]] || "$dir/trainer" init "$dir/demo" --demo; }

stage_selftest() {
  local model status=0
  need_program
  need_demo
  stage_paths || status=1
  for model in vit_small_patch14_dinov2 resnet50 cotnet50 efficientnet_b0 convnext_tiny \
    vit_small_patch16_224 swin_tiny_patch4_window7_224; do
    "$dir/trainer" selftest --folder "$dir/demo" model.name=$model augmentation.img_size=96 ${gpu:+amp=true} 2>&1 |
      grep -E 'gradients of|Times as fast|warning|error' || status=1
  done
  return $status
}

main_job() {
  [[ -x $dir/trainer ]] || need_program
  "$TRAINER_PYTHON" "$ROOT/scripts/main_job.py" "$dir/trainer" "$dir/jobs" ${gpu:+--gpu} "$@"
}
stage_main_job() { main_job; }
stage_dinov2() { main_job --dinov2 "$(photo_folder)"; }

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
  [[ -x $dir/trainer ]] || need_program
  [[ -n $photos ]] || echo "The photos are drawn: JPEG files of ImageNet's size, of smooth noise."
  "$TRAINER_PYTHON" "$ROOT/scripts/bench/compare.py" --trainer "$dir/trainer" ${gpu:+--device cuda} \
    "$(photo_folder)" "$@"
}

stage_bench() {
  case $1 in
    epoch) compare --only epoch --best-only --rounds 2 ;;
    loader) compare --only loader,launch ;;
    *) compare --only step,families --match "$1" --best-only --rounds 2 ;;
  esac
}

beside_uncompiled() {
  echo "These figures are of one round, against timm without torch.compile."
  compare --tuning channels-last --best-only --rounds 1 "$@"
}
stage_headline_epoch() { beside_uncompiled --only epoch; }
stage_headline_steps() { beside_uncompiled --only step,families --match 'resnet50,|dinov2'; }
stage_headline_predict() {
  echo "trainer's figure includes decoding; timm's does not."
  beside_uncompiled --only predict --match resnet50
}

stage_compiled_steps() {
  compare --tuning reduce-overhead --best-only --rounds 2 --only step,families --match 'resnet50,|dinov2'
}
stage_compiled_epoch() { compare --tuning reduce-overhead --best-only --rounds 1 --only epoch; }

# What our kernels, the graph and each back end of attention are worth.
stage_switches() {
  local status=0 model switch batch=128 switches
  [[ -n $gpu ]] || batch=2
  need_demo
  for model in resnet50 vit_base_patch14_dinov2; do
    switches=(fast_kernels=true fast_kernels=false cuda_graph=false)
    [[ $model == vit* && -n $gpu ]] && switches+=("--attention="{flash,cudnn,efficient})
    for switch in "${switches[@]}"; do
      printf '%s, %s: ' $model "$switch"
      "$dir/trainer" bench step --folder "$dir/demo" model.name=$model augmentation.img_size=224 \
        data_loader.batch_size=$batch ${gpu:+amp=true} "$switch" 2>&1 | grep -E '^[{]|warning|error' || status=1
    done
  done
  return $status
}
