// RUN: --cpu=x86-64-v3 fused merged

// CHECK-LABEL: @an_optimiser_makes_one_pass
// CHECK-NEXT: %{{.*}}:2 = sluice.fusion
// CHECK-NOT: sluice.fusion
// CHECK: return
func.func @an_optimiser_makes_one_pass(%g: tensor<500xf32>, %m: tensor<500xf32>, %w: tensor<500xf32>) -> (tensor<500xf32>, tensor<500xf32>) {
  %0 = sluice.add %m, %g : tensor<500xf32>
  %1 = sluice.sub %w, %0 : tensor<500xf32>
  return %0, %1 : tensor<500xf32>, tensor<500xf32>
}

// CHECK-LABEL: @a_reader_of_other_positions_waits
// CHECK-COUNT-2: sluice.fusion
func.func @a_reader_of_other_positions_waits(%x: tensor<30x30xf32>) -> (tensor<30x30xf32>, tensor<30x30xf32>) {
  %0 = sluice.exp %x : tensor<30x30xf32>
  %1 = sluice.transpose %0 {permutation = array<i64: 1, 0>} : (tensor<30x30xf32>) -> tensor<30x30xf32>
  return %0, %1 : tensor<30x30xf32>, tensor<30x30xf32>
}

// CHECK-LABEL: @a_feed_is_copied_to_its_result
// CHECK-NEXT: %[[COPY:.*]] = sluice.fusion(%arg0)
// CHECK: return %[[COPY]]
func.func @a_feed_is_copied_to_its_result(%x: tensor<3xf32>) -> tensor<3xf32> {
  return %x : tensor<3xf32>
}
