#!/usr/bin/env bash
# From a saved graph to a running C program. Run it from the top of the checkout, after `./dev build`:
#
#   examples/aot/run.sh FOLDER
set -euo pipefail
out=${1:?name a folder for the files}
bin=${SLUICE_BIN:-bazel-bin}
mkdir -p "$out"

"$bin/examples/aot_train" "$out/circle.sluice"
"$bin/tools/sluice" compile "$out/circle.sluice" -o "$out/libcircle.a"
cc examples/aot/classify.c -I "$out" -L "$out" -lcircle -lm -pthread -o "$out/classify"
"$out/classify"
