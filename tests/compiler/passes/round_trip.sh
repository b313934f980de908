#!/usr/bin/env bash
# round_trip.sh SLUICE_OPT. The text of each stage is all that the next one needs.
set -euo pipefail
opt=$(realpath "$1")
cd "$TEST_TMPDIR"
cat >start.mlir <<END
func.func @main(%x: tensor<1x3x100xf32>) -> tensor<1x3x50xf32> {
  %w = sluice.constant dense<[[$(for row in $(seq 100); do echo "[$(seq -s, -f "$row.%g" 50)]"; done | paste -sd,)]]> : tensor<1x100x50xf32>
  %0 = sluice.matmul %x, %w : (tensor<1x3x100xf32>, tensor<1x100x50xf32>) -> tensor<1x3x50xf32>
  %1 = sluice.math "tanh" %0 : tensor<1x3x50xf32> -> tensor<1x3x50xf32>
  return %1 : tensor<1x3x50xf32>
}
END
stages=(simplified lowered folded hoisted separated fused merged ordered planned)
for device in --cpu=x86-64-v3 --cuda; do
  cp start.mlir last.mlir
  for stage in "${stages[@]}"; do
    "$opt" "$device" - "$stage" <last.mlir >next.mlir
    mv next.mlir last.mlir
  done
  "$opt" "$device" start.mlir "${stages[@]}" | diff - last.mlir
  "$opt" "$device" last.mlir asm >code.s
  grep -Eq 'vfmadd|fma\.rn' code.s
done
! "$opt" start.mlir asm 2>error || exit 1
grep -q planned error
