// RUN: --cpu=x86-64-v3 hoisted

// The exponential and the packing leave the loop. The broadcast stays, where it costs nothing.
// CHECK-LABEL: @recurrence
// CHECK-NEXT: %[[BIAS:.*]] = sluice.exp %arg3
// CHECK-NEXT: %[[PANELS:.*]] = sluice.transpose %arg2
// CHECK-NEXT: sluice.loop
// CHECK-DAG: sluice.broadcast %[[BIAS]]
// CHECK-DAG: sluice.packed_matmul %{{.*}}, %[[PANELS]]
func.func @recurrence(%go: tensor<i1>, %h: tensor<1x2x16xf32>, %w: tensor<1x16x2x8xf32>, %b: tensor<16xf32>) -> tensor<1x2x16xf32> {
  %last = sluice.loop %go, %h : (tensor<i1>, tensor<1x2x16xf32>) -> tensor<1x2x16xf32> {
  ^body(%state: tensor<1x2x16xf32>):
    %0 = sluice.exp %b : tensor<16xf32>
    %1 = sluice.broadcast %0 : (tensor<16xf32>) -> tensor<1x2x16xf32>
    %2 = sluice.transpose %w {permutation = array<i64: 0, 2, 1, 3>} : (tensor<1x16x2x8xf32>) -> tensor<1x2x16x8xf32>
    %3 = sluice.packed_matmul %state, %2 : (tensor<1x2x16xf32>, tensor<1x2x16x8xf32>) -> tensor<1x2x16xf32>
    %4 = sluice.add %3, %1 : tensor<1x2x16xf32>
    sluice.yield %go, %4 : tensor<i1>, tensor<1x2x16xf32>
  }
  return %last : tensor<1x2x16xf32>
}
