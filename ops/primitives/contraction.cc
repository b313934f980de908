// Sums of products: matrix multiplication and convolution.

#include "ops/primitives/convolution_gradient.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/strided.h"

namespace sluice::primitive {
namespace {

// sums[0, count) += factor * row[0, count)
template <typename Wide>
void AddScaledRow(Wide* sums, Wide factor, const Wide* row, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] = scalar::Add(sums[i], scalar::Mul(factor, row[i]));
}

TensorType InferMatMul(const Inference& op) {
  RequireSameDType(op.inputs);
  RequireDType(op[0], Accepts::kNumbers);
  const Dims a = SizesOfRank(op[0], 3);
  const Dims b = SizesOfRank(op[1], 3);
  Expect(a[0] == b[0] && a[2] == b[1], "[b, m, k] and [b, k, n]");
  return {op[0].dtype, {a[0], a[1], b[2]}};
}

Tensor EvaluateMatMul(const Evaluation& op) {
  const Dims dims = op.result.shape.sizes();
  const int64_t depth = op[0].dims()[2];
  const int64_t columns = dims[2];
  return InWideType(op.result.dtype, [&]<typename Wide>() {
    const std::vector<Wide> a = Elements<Wide>(op[0]);
    const std::vector<Wide> b = Elements<Wide>(op[1]);
    std::vector<Wide> sums(ElementCount(dims));
    for (int64_t row = 0; row < dims[0] * dims[1]; ++row) {
      for (int64_t k = 0; k < depth; ++k) {
        AddScaledRow(sums.data() + (row * columns), a[(row * depth) + k],
                     b.data() + (((row / dims[1] * depth) + k) * columns), columns);
      }
    }
    return FromElements(op.result.dtype, dims, sums);
  });
}

Value MatMulGradient(const Backward& op) {
  const Value other = Transpose(op[1 - op.input], {0, 2, 1});
  return op.input == 0 ? MatMul(op.gradient, other) : MatMul(other, op.gradient);
}

const OpDef& kMatMul = RegisterOp({.name = "matmul",
                                   .infer = InferMatMul,
                                   .evaluate = EvaluateMatMul,
                                   .gradient = MatMulGradient});

ConvolutionGeometry GeometryOf(const Attributes& attributes) {
  return {.strides = attributes.Get<Dims>("strides"),
          .dilations = attributes.Get<Dims>("dilations"),
          .low = attributes.Get<Dims>("low"),
          .high = attributes.Get<Dims>("high"),
          .groups = attributes.Get<int64_t>("groups")};
}

TensorType InferConvolution(const Inference& op) {
  RequireSameDType(op.inputs);
  RequireDType(op[0], Accepts::kNumbers);
  const auto [strides, dilations, low, high, groups] = GeometryOf(op.attributes);
  const size_t spatial = strides.size();
  Expect(dilations.size() == spatial && low.size() == spatial && high.size() == spatial,
         "a setting for each spatial axis");
  Dims sizes = SizesOfRank(op[0], spatial + 2);
  const Dims filter = SizesOfRank(op[1], spatial + 2);
  Expect(groups > 0 && filter[spatial] * groups == sizes.back() && filter.back() % groups == 0,
         "channels that divide into its groups");
  for (size_t i = 0; i < spatial; ++i) {
    sizes[i + 1] =
        WindowPositions(low[i] + sizes[i + 1] + high[i], filter[i], strides[i], dilations[i]);
  }
  sizes.back() = filter.back();
  return {op[0].dtype, sizes};
}

Tensor EvaluateConvolution(const Evaluation& op) {
  const auto [strides, dilations, low, high, groups] = GeometryOf(op.attributes);
  const size_t spatial = strides.size();
  const Dims& filter_dims = op[1].dims();
  const Dims dims = op.result.shape.sizes();

  Dims padded_dims = op[0].dims();
  for (size_t i = 0; i < spatial; ++i) padded_dims[i + 1] += low[i] + high[i];
  const Dims input_strides = RowMajorStrides(padded_dims);
  StridedView interior = {input_strides};
  StridedView pixels = {input_strides};  // Where each output pixel's window starts.
  StridedView taps = {Dims(spatial)};    // Where each tap lies within a window.
  for (size_t i = 0; i < spatial; ++i) {
    interior.offset += low[i] * input_strides[i + 1];
    pixels.strides[i + 1] *= strides[i];
    taps.strides[i] = dilations[i] * input_strides[i + 1];
  }
  Tensor padded = Tensor::Zeros(op[0].dtype(), padded_dims);
  WriteView(padded, interior, op[0]);

  const Dims pixel_dims(dims.begin(), dims.end() - 1);
  const Dims tap_dims(filter_dims.begin(), filter_dims.end() - 2);
  const StridedView filter_taps = {RowMajorStrides(filter_dims)};
  const int64_t inputs = filter_dims[spatial];
  const int64_t outputs = dims.back() / groups;
  return InWideType(op.result.dtype, [&]<typename Wide>() {
    const std::vector<Wide> x = Elements<Wide>(padded);
    const std::vector<Wide> filter = Elements<Wide>(op[1]);
    std::vector<Wide> sums(ElementCount(dims));
    ForEachPosition(
        pixel_dims, pixels, {RowMajorStrides(dims)}, [&](int64_t window, int64_t pixel) {
          ForEachPosition(tap_dims, taps, filter_taps, [&](int64_t tap, int64_t weights) {
            for (int64_t channel = 0; channel < groups * inputs; ++channel) {
              const int64_t first_output = channel / inputs * outputs;
              AddScaledRow(
                  sums.data() + pixel + first_output, x[window + tap + channel],
                  filter.data() + weights + (channel % inputs * dims.back()) + first_output,
                  outputs);
            }
          });
        });
    return FromElements(op.result.dtype, dims, sums);
  });
}

Value ConvolutionGradient(const Backward& op) {
  const ConvolutionGeometry geometry = GeometryOf(op.attributes);
  return op.input == 0 ? InputGradient(op.gradient, op[1], SizesOf(op[0]), geometry)
                       : FilterGradient(op.gradient, op[0], SizesOf(op[1]), geometry);
}

const OpDef& kConvolution = RegisterOp({.name = "convolution",
                                        .infer = InferConvolution,
                                        .evaluate = EvaluateConvolution,
                                        .gradient = ConvolutionGradient});

}  // namespace

Value MatMul(Value a, Value b) { return Apply(kMatMul, {a, b}); }

Value Convolution(Value x, Value filter, const ConvolutionGeometry& geometry) {
  return Apply(kConvolution, {x, filter},
               {{"strides", geometry.strides},
                {"dilations", geometry.dilations},
                {"low", geometry.low},
                {"high", geometry.high},
                {"groups", geometry.groups}});
}

}  // namespace sluice::primitive
