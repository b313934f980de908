// RUN: --cpu=x86-64-v3 separated

// CHECK-LABEL: @main
// CHECK-SAME: %arg2: tensor<4xf32>)
// CHECK-NEXT: sluice.broadcast %arg2
// CHECK-NEXT: sluice.mul
// CHECK-LABEL: @precompute
// CHECK-NEXT: %[[ROOT:.*]] = sluice.sqrt %arg1
// CHECK-NEXT: return %[[ROOT]]
func.func @main(%x: tensor<9x4xf32>, %variance: tensor<4xf32> {sluice.read_only}) -> tensor<9x4xf32> {
  %0 = sluice.sqrt %variance : tensor<4xf32>
  %1 = sluice.broadcast %0 : (tensor<4xf32>) -> tensor<9x4xf32>
  %2 = sluice.mul %x, %1 : tensor<9x4xf32>
  return %2 : tensor<9x4xf32>
}
