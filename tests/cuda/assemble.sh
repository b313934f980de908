#!/usr/bin/env bash
# assemble.sh PTXAS SLUICE MODEL [FLAG...]: fails unless NVIDIA's assembler takes every kernel of
# the model, for the oldest GPU and a newer one, and keeps all its values in registers.
set -euo pipefail
readonly PTXAS=$1 SLUICE=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$SLUICE" compile "$@" --device cuda --emit asm |
  csplit --quiet --elide-empty-files --prefix="$scratch/" --suffix-format=%04d.ptx \
    - '/^\/\/ Kernel /' '{*}'
kernels=("$scratch"/*.ptx)
for kernel in "${kernels[@]}"; do
  for gpu in sm_80 sm_90; do
    if ! "$PTXAS" --gpu-name "$gpu" --warn-on-spills --warning-as-error -o /dev/null "$kernel"; then
      echo "$1, for $gpu: $(head -n 1 "$kernel")" >&2
      exit 1
    fi
  done
done
echo "$1: ${#kernels[@]} kernels, no spills"
