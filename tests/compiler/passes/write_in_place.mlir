// RUN: --cpu=x86-64-v3 fused merged ordered

// CHECK-LABEL: @a_write_waits_for_readers_and_checks
// CHECK: sluice.reduce
// CHECK: sluice.assert
// CHECK-NEXT: sluice.fusion(%arg1) attributes {in_place}
func.func @a_write_waits_for_readers_and_checks(%ok: tensor<i1>, %v: tensor<99xf32>) -> (tensor<1xf32>, tensor<99xf32> {sluice.overwrites = 1}) {
  %0 = sluice.neg %v : tensor<99xf32>
  %1 = sluice.reduce %v {combiner = "add", axes = array<i64: 0>} : (tensor<99xf32>) -> tensor<1xf32>
  sluice.assert %ok {code = "assertion-failed", message = ""} : tensor<i1>
  return %1, %0 : tensor<1xf32>, tensor<99xf32>
}

// CHECK-LABEL: @a_transpose_goes_through_a_shadow
// CHECK-NEXT: %[[SHADOW:.*]] = sluice.fusion(%arg0) :
// CHECK: %[[COPY:.*]] = sluice.fusion(%[[SHADOW]]) :
// CHECK: return %[[COPY]]
func.func @a_transpose_goes_through_a_shadow(%v: tensor<9x9xf32>) -> (tensor<9x9xf32> {sluice.overwrites = 0}) {
  %0 = sluice.transpose %v {permutation = array<i64: 1, 0>} : (tensor<9x9xf32>) -> tensor<9x9xf32>
  return %0 : tensor<9x9xf32>
}

// CHECK-LABEL: @rows_are_updated_in_place
// CHECK: sluice.gather
// CHECK: sluice.fusion({{.*}}) attributes {in_place}
// CHECK: sluice.scatter
// CHECK-NOT: sluice.fusion
func.func @rows_are_updated_in_place(%v: tensor<99x4xf32>, %rows: tensor<2xi64>) -> (tensor<99x4xf32> {sluice.overwrites = 0}) {
  %0 = sluice.reshape %v : (tensor<99x4xf32>) -> tensor<1x1x99x4xf32>
  %1 = sluice.reshape %rows : (tensor<2xi64>) -> tensor<1x2xi64>
  %2 = sluice.gather %0, %1 : (tensor<1x1x99x4xf32>, tensor<1x2xi64>) -> tensor<1x1x2x4xf32>
  %3 = sluice.reshape %2 : (tensor<1x1x2x4xf32>) -> tensor<2x4xf32>
  %4 = sluice.scatter %v, %rows, %3 {combiner = "add"} : (tensor<99x4xf32>, tensor<2xi64>, tensor<2x4xf32>) -> tensor<99x4xf32>
  return %4 : tensor<99x4xf32>
}

// CHECK-LABEL: @a_write_waits_for_an_all_reduce_that_is_never_folded
// CHECK: sluice.all_reduce
// CHECK: sluice.fusion({{.*}}) attributes {in_place}
func.func @a_write_waits_for_an_all_reduce_that_is_never_folded(%v: tensor<99xf32>) -> (tensor<f32>, tensor<99xf32> {sluice.overwrites = 0}) {
  %0 = sluice.neg %v : tensor<99xf32>
  %one = sluice.constant dense<1.0> : tensor<f32>
  %1 = sluice.all_reduce %one {label = "count"} : tensor<f32>
  return %1, %0 : tensor<f32>, tensor<99xf32>
}
