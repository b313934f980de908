// RUN: --cuda lowered

// CHECK-LABEL: @a_library_reads_a_transpose_and_adds_the_bias
// CHECK-NEXT: sluice.gemm %arg0, %arg1, %arg2 {{.*}}rhs_layout = array<i64: 0, 0, 1, 300>
// CHECK-NEXT: return
func.func @a_library_reads_a_transpose_and_adds_the_bias(%a: tensor<1x200x300xf64>, %b: tensor<1x400x300xf64>, %bias: tensor<400xf64>) -> tensor<1x200x400xf64> {
  %0 = sluice.transpose %b {permutation = array<i64: 0, 2, 1>} : (tensor<1x400x300xf64>) -> tensor<1x300x400xf64>
  %1 = sluice.matmul %a, %0 : (tensor<1x200x300xf64>, tensor<1x300x400xf64>) -> tensor<1x200x400xf64>
  %2 = sluice.broadcast %bias : (tensor<400xf64>) -> tensor<1x200x400xf64>
  %3 = sluice.add %1, %2 : tensor<1x200x400xf64>
  return %3 : tensor<1x200x400xf64>
}

// CHECK-LABEL: @a_small_matmul_is_a_reduction
// CHECK-NOT: sluice.gemm
// CHECK: sluice.reduce {{.*}}(tensor<1x5x7x60xf32>)
func.func @a_small_matmul_is_a_reduction(%a: tensor<1x5x7xf32>, %b: tensor<1x7x60xf32>) -> tensor<1x5x60xf32> {
  %0 = sluice.matmul %a, %b : (tensor<1x5x7xf32>, tensor<1x7x60xf32>) -> tensor<1x5x60xf32>
  return %0 : tensor<1x5x60xf32>
}

// cuDNN pads both sides alike, so it is given only what they have in common.
// CHECK-LABEL: @uneven_padding_is_split
// CHECK: sluice.pad %arg0, {{.*}} -> tensor<2x10x16xf16>
// CHECK: sluice.library_convolution {{.*}}padding = array<i64: 0, 1>
func.func @uneven_padding_is_split(%x: tensor<2x9x16xf16>, %w: tensor<4x16x8xf16>) -> tensor<2x9x8xf16> {
  %0 = sluice.convolution %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = array<i64: 1>, high = array<i64: 2>, groups = 1}
      : (tensor<2x9x16xf16>, tensor<4x16x8xf16>) -> tensor<2x9x8xf16>
  return %0 : tensor<2x9x8xf16>
}

// CHECK-LABEL: @a_loop_over_constants_is_counted
// CHECK: sluice.loop {{.*}}sluice.trips = 5
// CHECK: sluice.entry {{.*}}(tensor<5xi64>)
// CHECK-NOT: sluice.less
func.func @a_loop_over_constants_is_counted(%x: tensor<i64>) -> tensor<i64> {
  %go = sluice.constant dense<true> : tensor<i1>
  %zero = sluice.constant dense<0> : tensor<i64>
  %one = sluice.constant dense<1> : tensor<i64>
  %five = sluice.constant dense<5> : tensor<i64>
  %last:2 = sluice.loop %go, %zero, %x : (tensor<i1>, tensor<i64>, tensor<i64>) -> (tensor<i64>, tensor<i64>) {
  ^body(%i: tensor<i64>, %sum: tensor<i64>):
    %0 = sluice.add %i, %one : tensor<i64>
    %1 = sluice.less %0, %five : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %2 = sluice.add %sum, %i : tensor<i64>
    sluice.yield %1, %0, %2 : tensor<i1>, tensor<i64>, tensor<i64>
  }
  return %last#1 : tensor<i64>
}
