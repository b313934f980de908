// RUN: --cpu=x86-64-v3 fused merged ordered planned

// Three temporaries take turns in two places, and the last kernel writes the result, buffer 2.
// CHECK-LABEL: @a_chain_reuses_its_buffers
// CHECK-SAME: sluice.arena_bytes = 512
// CHECK: buffers = array<i64: 0>, offsets = array<i64: 0>
// CHECK: buffers = array<i64: 0>, offsets = array<i64: 256>
// CHECK: buffers = array<i64: 0>, offsets = array<i64: 0>
// CHECK: buffers = array<i64: 2>, offsets = array<i64: 0>
func.func @a_chain_reuses_its_buffers(%x: tensor<1x64x1xf32>) -> tensor<1x64x1xf32> {
  %0 = sluice.cumulative %x {combiner = "add"} : (tensor<1x64x1xf32>) -> tensor<1x64x1xf32>
  %1 = sluice.cumulative %0 {combiner = "add"} : (tensor<1x64x1xf32>) -> tensor<1x64x1xf32>
  %2 = sluice.cumulative %1 {combiner = "add"} : (tensor<1x64x1xf32>) -> tensor<1x64x1xf32>
  %3 = sluice.cumulative %2 {combiner = "add"} : (tensor<1x64x1xf32>) -> tensor<1x64x1xf32>
  return %3 : tensor<1x64x1xf32>
}

// CHECK-LABEL: @a_carried_value_has_one_place
// CHECK-SAME: sluice.arena_bytes = 256
// CHECK: sluice.fusion(%arg1) attributes {buffers = array<i64: 0>, offsets = array<i64: 0>}
// CHECK: sluice.loop {{.*}} attributes {buffers = array<i64: 0>, offsets = array<i64: 0>}
// CHECK: sluice.fusion({{.*}}) attributes {buffers = array<i64: 0>, in_place, offsets = array<i64: 0>}
func.func @a_carried_value_has_one_place(%go: tensor<i1>, %x: tensor<64xf32>) -> tensor<64xf32> {
  %first = sluice.exp %x : tensor<64xf32>
  %last = sluice.loop %go, %first : (tensor<i1>, tensor<64xf32>) -> tensor<64xf32> {
  ^body(%state: tensor<64xf32>):
    %0 = sluice.math "tanh" %state : tensor<64xf32> -> tensor<64xf32>
    sluice.yield %go, %0 : tensor<i1>, tensor<64xf32>
  }
  return %last : tensor<64xf32>
}
