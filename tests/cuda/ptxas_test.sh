#!/usr/bin/env bash
# ptxas_test.sh ASSEMBLE PTXAS SLUICE WRITE_MODEL
set -euo pipefail
assemble() {
  local folder=$TEST_TMPDIR/model
  "$4" "${@:5}" "$folder"
  "$1" "$2" "$3" "$folder/model.sluice" --feeds "$folder/feeds.npz" ${ROUNDING:+"$ROUNDING"}
}

assemble "$@" --small train_resnet18
assemble "$@" train_encoder
ROUNDING=--tf32 assemble "$@" --small resnet18
ROUNDING=--bf16 assemble "$@" encoder
assemble "$@" bilstm
assemble "$@" --small decoder
assemble "$@" encoder
