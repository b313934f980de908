// RUN: --cpu=x86-64-v3 simplified

// CHECK-LABEL: @views_cancel
// CHECK-NEXT: return %arg0
func.func @views_cancel(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = sluice.transpose %x {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = sluice.transpose %0 {permutation = array<i64: 1, 0>} : (tensor<3x2xf32>) -> tensor<2x3xf32>
  %2 = sluice.reshape %1 : (tensor<2x3xf32>) -> tensor<6xf32>
  %3 = sluice.reshape %2 : (tensor<6xf32>) -> tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}

// Adding zero changes -0.0, and multiplying by it changes NaN.
// CHECK-LABEL: @only_true_identities_go
// CHECK: %[[SUM:.*]] = sluice.add %arg0
// CHECK-NEXT: sluice.mul %[[SUM]]
// CHECK-NEXT: return
func.func @only_true_identities_go(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = sluice.constant dense<0.0> : tensor<4xf32>
  %one = sluice.constant dense<1.0> : tensor<4xf32>
  %0 = sluice.mul %one, %x : tensor<4xf32>
  %1 = sluice.add %0, %zero : tensor<4xf32>
  %2 = sluice.mul %1, %zero : tensor<4xf32>
  return %2 : tensor<4xf32>
}

// CHECK-LABEL: @empty_reduction_is_its_identity
// CHECK-NEXT: sluice.constant dense<1> : tensor<3x1xi32>
// CHECK-NEXT: return
func.func @empty_reduction_is_its_identity(%x: tensor<3x0xi32>) -> tensor<3x1xi32> {
  %0 = sluice.reduce %x {combiner = "mul", axes = array<i64: 1>} : (tensor<3x0xi32>) -> tensor<3x1xi32>
  return %0 : tensor<3x1xi32>
}

// Scaled weights would round before the products cancel.
// CHECK-LABEL: @scale_stays_after_the_product
// CHECK: %[[PRODUCT:.*]] = sluice.matmul %arg0
// CHECK-NEXT: sluice.mul %[[PRODUCT]]
// CHECK-NEXT: return
func.func @scale_stays_after_the_product(%x: tensor<1x5x1xf32>) -> tensor<1x5x2xf32> {
  %w = sluice.constant dense<[[[1.0, 2.0]]]> : tensor<1x1x2xf32>
  %scale = sluice.constant dense<3.0> : tensor<1x5x2xf32>
  %0 = sluice.matmul %x, %w : (tensor<1x5x1xf32>, tensor<1x1x2xf32>) -> tensor<1x5x2xf32>
  %1 = sluice.mul %0, %scale : tensor<1x5x2xf32>
  return %1 : tensor<1x5x2xf32>
}

// CHECK-LABEL: @sparse_sum_stays_sparse
// CHECK-NEXT: sluice.scatter %arg0, %arg1, %arg2
// CHECK-NEXT: return
func.func @sparse_sum_stays_sparse(%sum: tensor<99x4xf32>, %rows: tensor<2xi64>, %g: tensor<2x4xf32>) -> tensor<99x4xf32> {
  %zeros = sluice.constant dense<0.0> : tensor<99x4xf32>
  %0 = sluice.scatter %zeros, %rows, %g {combiner = "add"} : (tensor<99x4xf32>, tensor<2xi64>, tensor<2x4xf32>) -> tensor<99x4xf32>
  %1 = sluice.add %sum, %0 : tensor<99x4xf32>
  return %1 : tensor<99x4xf32>
}

// CHECK-LABEL: @transposes_meet_and_cancel
// CHECK-NOT: sluice.transpose
// CHECK: sluice.add %arg0, %{{.*}} : tensor<2x5x3xf32>
// CHECK-NEXT: return
func.func @transposes_meet_and_cancel(%x: tensor<2x5x3xf32>, %bias: tensor<3x1xf32>) -> tensor<2x5x3xf32> {
  %0 = sluice.transpose %x {permutation = array<i64: 0, 2, 1>} : (tensor<2x5x3xf32>) -> tensor<2x3x5xf32>
  %1 = sluice.broadcast %bias : (tensor<3x1xf32>) -> tensor<2x3x5xf32>
  %2 = sluice.add %0, %1 : tensor<2x3x5xf32>
  %3 = sluice.transpose %2 {permutation = array<i64: 0, 2, 1>} : (tensor<2x3x5xf32>) -> tensor<2x5x3xf32>
  return %3 : tensor<2x5x3xf32>
}
