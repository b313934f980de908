// RUN: --cpu=x86-64-v3 folded

// CHECK-LABEL: @packing_is_done_once
// CHECK-NEXT: %[[W:.*]] = sluice.constant dense<{{.*}}[1, 3], [2, 4]]>
// CHECK-NEXT: sluice.add %arg0, %[[W]]
func.func @packing_is_done_once(%x: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %w = sluice.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %0 = sluice.transpose %w {permutation = array<i64: 1, 0>} : (tensor<2x2xi32>) -> tensor<2x2xi32>
  %1 = sluice.add %x, %0 : tensor<2x2xi32>
  return %1 : tensor<2x2xi32>
}

// CHECK-LABEL: @a_broadcast_stays_a_view
// CHECK-NEXT: %[[BIAS:.*]] = sluice.constant dense<[-1, -2]>
// CHECK-NEXT: sluice.broadcast %[[BIAS]]
func.func @a_broadcast_stays_a_view(%x: tensor<50x2xi32>) -> tensor<50x2xi32> {
  %bias = sluice.constant dense<[1, 2]> : tensor<2xi32>
  %0 = sluice.neg %bias : tensor<2xi32>
  %1 = sluice.broadcast %0 : (tensor<2xi32>) -> tensor<50x2xi32>
  %2 = sluice.add %x, %1 : tensor<50x2xi32>
  return %2 : tensor<50x2xi32>
}
