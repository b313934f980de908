// RUN: --cpu=x86-64-v3 fused

// CHECK-LABEL: @epilogue_joins_its_matmul_but_a_producer_does_not
// CHECK-NEXT: sluice.fusion(%arg0)
// CHECK: sluice.exp
// CHECK: sluice.fusion
// CHECK-NOT: sluice.fusion
// CHECK: sluice.packed_matmul
// CHECK-NEXT: sluice.math "tanh"
// CHECK-NOT: sluice.fusion
// CHECK: return
func.func @epilogue_joins_its_matmul_but_a_producer_does_not(%a: tensor<1x5x7xf32>, %b: tensor<1x1x7x8xf32>) -> tensor<1x5x8xf32> {
  %0 = sluice.exp %a : tensor<1x5x7xf32>
  %1 = sluice.packed_matmul %0, %b : (tensor<1x5x7xf32>, tensor<1x1x7x8xf32>) -> tensor<1x5x8xf32>
  %2 = sluice.math "tanh" %1 : tensor<1x5x8xf32> -> tensor<1x5x8xf32>
  return %2 : tensor<1x5x8xf32>
}

// CHECK-LABEL: @normalising_rows_is_one_kernel
// CHECK-NEXT: sluice.fusion(%arg0) attributes {rows = 20 : i64}
// CHECK-NOT: sluice.fusion
// CHECK: return
func.func @normalising_rows_is_one_kernel(%x: tensor<20x9xf32>) -> tensor<20x9xf32> {
  %0 = sluice.reduce %x {combiner = "add", axes = array<i64: 1>} : (tensor<20x9xf32>) -> tensor<20x1xf32>
  %1 = sluice.broadcast %0 : (tensor<20x1xf32>) -> tensor<20x9xf32>
  %2 = sluice.div %x, %1 : tensor<20x9xf32>
  return %2 : tensor<20x9xf32>
}

// Inside the map, each column's sum would be computed again for every row.
// CHECK-LABEL: @normalising_columns_is_two
// CHECK-COUNT-2: sluice.fusion
func.func @normalising_columns_is_two(%x: tensor<20x9xf32>) -> tensor<20x9xf32> {
  %0 = sluice.reduce %x {combiner = "add", axes = array<i64: 0>} : (tensor<20x9xf32>) -> tensor<1x9xf32>
  %1 = sluice.broadcast %0 : (tensor<1x9xf32>) -> tensor<20x9xf32>
  %2 = sluice.div %x, %1 : tensor<20x9xf32>
  return %2 : tensor<20x9xf32>
}
