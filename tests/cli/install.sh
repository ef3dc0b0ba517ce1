#!/usr/bin/env bash
# Installs the build, runs it from elsewhere, and builds and runs the example against it.
# Usage: install.sh CMAKE SOURCE BUILD PREFIX_PATH [CMAKE OPTIONS]
set -euo pipefail
cmake=$1 source=$2 build=$3 prefix_path=${4//:/;}
shift 4
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"
echo "No library is loaded from the current folder." >libc10.so
"$build/trainer" --version

"$cmake" --install "$build" --prefix installed >/dev/null
headers=$(find installed/include -type f | wc -l)
((headers <= 30)) || { echo "$headers headers are installed, of which users need few"; exit 1; }
installed/bin/trainer init demo --demo
installed/bin/trainer init recipe --data demo/data --recipe resnet50-a3
grep 'name: resnet50' recipe/config.yaml

options=(--log-level=ERROR -Wno-dev "$@" -DCMAKE_PREFIX_PATH="$scratch/installed;$prefix_path")
"$cmake" -S "$source/examples/own_model" -B example "${options[@]}"
"$cmake" --build example
example/own_trainer --folder demo model.name=two_convs solver.epochs=1
example/own_trainer eval --folder demo | grep '"samples":600'
example/own_trainer embed --folder demo --out features demo/data/val/ring 2>&1 | grep 'of 32 features'
{ installed/bin/trainer eval --folder demo 2>&1 || true; } | grep "no model 'two_convs'"
