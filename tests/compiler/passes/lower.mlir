// RUN: --cpu=x86-64-v3 lowered

// Panels are two vectors wide, and the last is padded.
// CHECK-LABEL: @matmul
// CHECK: sluice.pad %arg1{{.*}} -> tensor<1x7x64xf32>
// CHECK: sluice.packed_matmul %arg0, {{.*}}tensor<1x4x7x16xf32>) -> tensor<1x5x60xf32>
func.func @matmul(%a: tensor<1x5x7xf32>, %b: tensor<1x7x60xf32>) -> tensor<1x5x60xf32> {
  %0 = sluice.matmul %a, %b : (tensor<1x5x7xf32>, tensor<1x7x60xf32>) -> tensor<1x5x60xf32>
  return %0 : tensor<1x5x60xf32>
}

// CHECK-LABEL: @convolution_is_a_matmul_of_windows
// CHECK: sluice.windows %arg0
// CHECK: sluice.packed_matmul {{.*}}(tensor<1x14x12xf32>, tensor<1x1x12x8xf32>)
// CHECK-NOT: sluice.convolution
func.func @convolution_is_a_matmul_of_windows(%x: tensor<2x9x4xf32>, %w: tensor<3x4x8xf32>) -> tensor<2x7x8xf32> {
  %0 = sluice.convolution %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = array<i64: 0>, high = array<i64: 0>, groups = 1}
      : (tensor<2x9x4xf32>, tensor<3x4x8xf32>) -> tensor<2x7x8xf32>
  return %0 : tensor<2x7x8xf32>
}

// CHECK-LABEL: @depthwise_keeps_its_kernel
// CHECK: sluice.convolution {{.*}} -> tensor<2x1x7x4xf32>
func.func @depthwise_keeps_its_kernel(%x: tensor<2x9x4xf32>, %w: tensor<3x1x4xf32>) -> tensor<2x7x4xf32> {
  %0 = sluice.convolution %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = array<i64: 0>, high = array<i64: 0>, groups = 4}
      : (tensor<2x9x4xf32>, tensor<3x1x4xf32>) -> tensor<2x7x4xf32>
  return %0 : tensor<2x7x4xf32>
}

// CHECK-LABEL: @long_sum_is_done_in_pieces
// CHECK: sluice.reduce {{.*}}(tensor<1x64x1024xf32>)
// CHECK: sluice.reduce {{.*}}(tensor<1x64x1xf32>)
func.func @long_sum_is_done_in_pieces(%x: tensor<65536xf32>) -> tensor<1xf32> {
  %0 = sluice.reduce %x {combiner = "add", axes = array<i64: 0>} : (tensor<65536xf32>) -> tensor<1xf32>
  return %0 : tensor<1xf32>
}

// CHECK-LABEL: @dense_input_gradient_is_a_convolution_back
// CHECK-NOT: sluice.overlap_add
// CHECK: sluice.packed_matmul {{.*}} -> tensor<1x18x8xf32>
func.func @dense_input_gradient_is_a_convolution_back(%g: tensor<2x7x4xf32>, %w: tensor<3x8x4xf32>) -> tensor<2x9x8xf32> {
  %0 = sluice.convolution_input_gradient %g, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = array<i64: 0>, high = array<i64: 0>, groups = 1}
      : (tensor<2x7x4xf32>, tensor<3x8x4xf32>) -> tensor<2x9x8xf32>
  return %0 : tensor<2x9x8xf32>
}

// CHECK-LABEL: @strided_input_gradient_adds_windows
// CHECK: sluice.packed_matmul {{.*}} -> tensor<1x8x24xf32>
// CHECK: sluice.overlap_add
func.func @strided_input_gradient_adds_windows(%g: tensor<2x4x4xf32>, %w: tensor<3x8x4xf32>) -> tensor<2x9x8xf32> {
  %0 = sluice.convolution_input_gradient %g, %w {strides = array<i64: 2>, dilations = array<i64: 1>, low = array<i64: 0>, high = array<i64: 0>, groups = 1}
      : (tensor<2x4x4xf32>, tensor<3x8x4xf32>) -> tensor<2x9x8xf32>
  return %0 : tensor<2x9x8xf32>
}

// CHECK-LABEL: @filter_gradient_is_a_matmul_over_pixels
// CHECK: sluice.packed_matmul {{.*}}(tensor<1x24x14xf32>, {{.*}} -> tensor<1x24x4xf32>
func.func @filter_gradient_is_a_matmul_over_pixels(%x: tensor<2x9x8xf16>, %g: tensor<2x7x4xf16>) -> tensor<3x8x4xf16> {
  %0 = sluice.convolution_filter_gradient %x, %g {strides = array<i64: 1>, dilations = array<i64: 1>, low = array<i64: 0>, high = array<i64: 0>, groups = 1}
      : (tensor<2x9x8xf16>, tensor<2x7x4xf16>) -> tensor<3x8x4xf16>
  return %0 : tensor<3x8x4xf16>
}
