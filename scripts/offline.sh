#!/usr/bin/env bash
# Builds, tests and benchmarks with pip's torch and a kit from scripts/kit.sh: no conda, no network.
# Usage: scripts/offline.sh KIT [first | second | third | STAGE | test [CTEST OPTIONS] | bench [FOLDER [OPTIONS]]]
# The stages go on past a failure, and log into the folder $TRAINER_REPORT. docs/gpu.md lists them.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/environment.sh"
# shellcheck source=scripts/offline_stages.sh
source "$ROOT/scripts/offline_stages.sh"

# Each stage of the three short commands has its limit in seconds. What matters most comes first.
first=(compile:300 paths:40 main-job:90 headline-epoch:130 headline-steps:130 headline-predict:70 dinov2:80)
second=(compile:300 compiled-steps:330 switches:150 compiled-epoch:200)
third=(compile-tests:400 device:240 resume:120 selftest:120 sanitize:530)
benches=(bench-{epoch,resnet50,vit_base,vit_tiny,efficientnet,resnet18,loader})
everything=(compile selftest main-job dinov2 device sanitize resume "${benches[@]}" switches rest)

stages=$(printf '%s\n' "${first[@]%:*}" "${second[@]%:*}" "${third[@]%:*}" "${everything[@]}" | sort -u | xargs)
[[ -f ${1:-} && " all first second third build test bench $stages " == *" ${2:-all} "* ]] ||
  die "usage: $0 KIT [first | second | third | build | test [CTEST OPTIONS] | bench [FOLDER [OPTIONS]] | one of: $stages]"
archive=$1 wanted=${2:-all}
shift $(($# > 1 ? 2 : 1))

TRAINER_PYTHON=${TRAINER_PYTHON:-$(command -v python3)}
facts=$("$TRAINER_PYTHON" -c 'import torch; print(torch.version.cuda, "%d.%d" % torch.cuda.get_device_capability()
  if torch.cuda.is_available() else "none", torch.utils.cmake_prefix_path)') || die "$TRAINER_PYTHON has no torch"
read -r cuda gpu torch <<<"$facts"
gpu=${gpu#none}
dir=$ROOT/build/offline
jobs=${TRAINER_JOBS:-$(nproc)}
report=$(realpath --canonicalize-missing "${TRAINER_REPORT:-$dir}")
photos=${1:-}
mkdir -p "$report" || die "TRAINER_REPORT must name a folder"
PATH=$dir/kit/bin:$PATH

# Python's torch loads these itself. cuDNN and LibTorch open some of them by name, at their first use.
packages=${torch%/torch/share/cmake}
for folder in "$packages"/nvidia/*/lib; do
  [[ -d $folder ]] && export LD_LIBRARY_PATH=$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
done

if [[ ! -e $dir/kit/.complete ]]; then
  mkdir -p "$dir/kit"
  tar --extract --file "$archive" --directory "$dir/kit"
  touch "$dir/kit/.complete"
fi

export ROOT TRAINER_PYTHON PATH cuda gpu torch dir jobs report photos
mapfile -t functions < <(compgen -A function)
export -f "${functions[@]?}"

results=()
deadline=0 # in $SECONDS; 0 is none, for timeout too

# Runs a function under a time limit, with a log that grows as it goes, and adds its end to the report.
attempt() {
  local title=$1 limit=${TRAINER_STAGE_SECONDS:-$2} status=0 start=$SECONDS verdict
  shift 2
  say "$title"
  if ((deadline > 0 && limit > deadline - SECONDS)); then limit=$((deadline - SECONDS)); fi
  if ((deadline > 0 && limit <= 0)); then
    echo "It was not started." >"$report/$title.log"
    status=124
  else
    PYTHONUNBUFFERED=1 timeout --kill-after=5 "$limit" bash -euo pipefail -c '"$@"' bash "$@" \
      </dev/null 2>&1 | tee "$report/$title.log" || status=$?
  fi
  case $status in
    0) verdict=passed ;;
    "$SKIPPED") verdict="skipped, for lack of a GPU or its tools" ;;
    124 | 137) verdict="FAILED, as its time ran out" ;;
    *) verdict=FAILED ;;
  esac
  results+=("$title: $verdict ($((SECONDS - start)) s)")
  printf '## %s\n\n~~~\n%s\n~~~\n\n' "${results[-1]}" "$(tail --lines=60 "$report/$title.log")" >>"$report/report.md"
}

# Takes NAME or NAME:SECONDS.
attempt_each() {
  local stage name limit
  for stage; do
    name=${stage%:*} limit=570
    [[ $stage == *:* ]] && limit=${stage#*:}
    case $name in
      bench-*) attempt "$name" "$limit" stage_bench "${name#bench-}" ;;
      *) attempt "$name" "$limit" "stage_${name//-/_}" ;;
    esac
  done
}

# The same within nine minutes in all, unless the stages have been given another limit.
attempt_briefly() {
  [[ -n ${TRAINER_STAGE_SECONDS:-} ]] || deadline=530
  attempt_each "$@"
}

printf '# %s, %s\n\n%s cores, compute capability %s, CUDA %s\n\n' "$wanted" "$(date -u '+%F %T UTC')" \
  "$jobs" "${gpu:-none}" "$cuda" >>"$report/report.md"
case $wanted in
  first) attempt_briefly "${first[@]}" ;;
  second) attempt_briefly "${second[@]}" ;;
  third) attempt_briefly "${third[@]}" ;;
  all) attempt_each "${everything[@]}" ;;
  build) attempt_each compile selftest ;;
  test) if (($# > 0)); then attempt test 0 run_tests "$@"; else attempt_each device sanitize resume rest; fi ;;
  bench) if (($# > 1)); then attempt bench 0 compare "${@:2}"; else attempt_each "${benches[@]}"; fi ;;
  *) attempt_each "$wanted" ;;
esac

# The benchmarks' tables, with their notes of what fell back, are the verdict on speed.
{
  printf '## Summary of %s\n\n' "$wanted"
  printf -- '- %s\n' "${results[@]}"
  for result in "${results[@]}"; do grep --no-messages '^| ' "$report/${result%%:*}.log" | sed '1s/^/\n/' || true; done
  echo
} | tee --append "$report/report.md"
echo "The report is $report/report.md"
[[ ${results[*]} != *FAILED* ]]
