#!/usr/bin/env bash
# Runs the tests of the kernels, the transforms, the loader and the readers under ASan and UBSan.
# With --cuda, does so in a CUDA build, which must also train. With --threads, runs those of the loader's
# threads under TSan.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"

case "$*" in
  "" | --cuda) name=address sanitizers=address,undefined tests='*'
    parse_flavor "$@"
    export ASAN_OPTIONS=protect_shadow_gap=0 ;; # CUDA maps its memory there
  # TSan cannot see OpenMP's own synchronisation inside LibTorch.
  --threads) name=thread sanitizers=thread tests='Loader.*:ImageCache.Threads*'
    export OMP_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1 ;;
  *) die "usage: $0 [--cuda | --threads]" ;;
esac

build_sanitized $name $sanitizers -O0 trainer_tests
TRAINER_PYTHON=$(environment dev)/bin/python
export TRAINER_PYTHON
# A sanitized process takes longer to start and to end than most tests to run, so the tests share a few.
shards=12
seq 0 $((shards - 1)) | with_oracle xargs --max-procs="${TRAINER_JOBS:-$(nproc)}" -I{} \
  env GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX={} timeout 1800 \
  "$ROOT/build/$name/tests/trainer_tests" --gtest_brief=1 --gtest_filter="$tests"

if [[ ${FLAVOR:-} == cuda ]]; then
  demo=$(mktemp -d)
  trap 'rm -r "$demo"' EXIT
  "$ROOT/build/$name/trainer" init "$demo" --demo
  "$ROOT/build/$name/trainer" --folder "$demo" solver.epochs=1 augmentation.img_size=8 data_loader.train_split=val
fi
