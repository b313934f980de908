// Convolution and its two adjoints. All three sum the products of one set of triples, an element
// each of an input, a filter and a result, so the gradients of each are the other two.

#include <array>

#include "ops/primitives/convolution_gradient.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/strided.h"

namespace sluice::primitive {
namespace {

constexpr Attr<Dims> kHighPaddingAttr("high");
constexpr Attr<Dims> kDilationsAttr("dilations");
constexpr Attr<int64_t> kGroupsAttr("groups");

ConvolutionGeometry GeometryOf(const Attributes& attributes) {
  return {.strides = attributes.Get(kStridesAttr),
          .dilations = attributes.Get(kDilationsAttr),
          .low = attributes.Get(kLowAttr),
          .high = attributes.Get(kHighPaddingAttr),
          .groups = attributes.Get(kGroupsAttr)};
}

Attributes AttributesOf(const ConvolutionGeometry& geometry) {
  return {{kStridesAttr, geometry.strides},
          {kDilationsAttr, geometry.dilations},
          {kLowAttr, geometry.low},
          {kHighPaddingAttr, geometry.high},
          {kGroupsAttr, geometry.groups}};
}

Sizes ResultSizes(const Inference& op, Sizes input, const Dims& filter) {
  RequireSameDType(op.inputs);
  RequireDType(op[0], Accepts::kNumbers);
  const auto [strides, dilations, low, high, groups] = GeometryOf(op.attributes);
  const size_t spatial = strides.size();
  Expect(dilations.size() == spatial && low.size() == spatial && high.size() == spatial &&
             input.size() == spatial + 2 && filter.size() == spatial + 2,
         "a setting for each spatial axis");
  ElementCount(filter);
  Expect(groups > 0 && input.back() % groups == 0 && input.back() / groups == filter[spatial] &&
             filter.back() % groups == 0,
         "channels that divide into its groups");
  for (size_t i = 0; i < spatial; ++i) input[i + 1] = PaddedSize(input[i + 1], low[i], high[i]);
  ElementCount(input);
  for (size_t i = 0; i < spatial; ++i)
    input[i + 1] = WindowPositions(input[i + 1], filter[i], strides[i], dilations[i]);
  input.back() = filter.back();
  return input;
}

// The type of the operand that an adjoint is not given.
TensorType AdjointType(const Inference& op, const Sizes& input, const Dims& filter,
                       const TensorType& gradient) {
  Expect(ResultSizes(op, input, filter) == gradient.shape.symbolic_sizes(),
         "the gradient of its result");
  return {op[0].dtype, op.Get(kResultSizesAttr)};
}

class Triples {
 public:
  Triples(const Evaluation& op, Dims input, Dims filter, Dims result)
      : geometry_(GeometryOf(op.attributes)),
        filter_(std::move(filter)),
        result_(std::move(result)),
        padded_(std::move(input)) {
    for (size_t i = 0; i < geometry_.low.size(); ++i)
      padded_[i + 1] += geometry_.low[i] + geometry_.high[i];
  }

  const Dims& padded_dims() const { return padded_; }

  // Where the input lies within its padding.
  StridedView Interior() const {
    StridedView interior = {RowMajorStrides(padded_)};
    for (size_t i = 0; i < geometry_.low.size(); ++i)
      interior.offset += geometry_.low[i] * interior.strides[i + 1];
    return interior;
  }

  Tensor Padded(const Tensor& input) const {
    Tensor padded = Tensor::Zeros(input.dtype(), padded_);
    WriteView(padded, Interior(), input);
    return padded;
  }

  // Calls `body` with the positions of each triple in the padded input, the filter and the result.
  template <typename Body>
  void ForEach(const Body& body) const {
    const size_t spatial = geometry_.strides.size();
    StridedView pixels = {RowMajorStrides(padded_)};  // Where each output pixel's window starts.
    StridedView taps = {Dims(spatial)};               // Where each tap lies within a window.
    for (size_t i = 0; i < spatial; ++i) {
      taps.strides[i] = StepWithin(padded_[i + 1], geometry_.dilations[i]) * pixels.strides[i + 1];
      pixels.strides[i + 1] *= StepWithin(padded_[i + 1], geometry_.strides[i]);
    }
    const Dims pixel_dims(result_.begin(), result_.end() - 1);
    const Dims tap_dims(filter_.begin(), filter_.end() - 2);
    const StridedView filter_taps = {RowMajorStrides(filter_)};
    const int64_t inputs = filter_[spatial];
    const int64_t outputs = result_.back() / geometry_.groups;
    ForEachPosition(
        pixel_dims, pixels, {RowMajorStrides(result_)}, [&](int64_t window, int64_t pixel) {
          ForEachPosition(tap_dims, taps, filter_taps, [&](int64_t tap, int64_t weights) {
            for (int64_t channel = 0; channel < padded_.back(); ++channel) {
              const int64_t first = channel / inputs * outputs;
              const int64_t row = weights + (channel % inputs * result_.back());
              for (int64_t output = first; output < first + outputs; ++output)
                body(window + tap + channel, row + output, pixel + output);
            }
          });
        });
  }

 private:
  ConvolutionGeometry geometry_;
  Dims filter_;
  Dims result_;
  Dims padded_;
};

// The roles of a triple's elements, in the order in which `Triples` gives them.
enum Member : uint8_t { kInput, kFilter, kResult };

// The tensor of shape `dims` in the role `kSum`, from those in the other two.
template <Member kA, Member kB, Member kSum>
Tensor SumProducts(const Triples& triples, const Tensor& a, const Tensor& b, const Dims& dims) {
  return InWideType(a.dtype(), [&]<typename Wide>() {
    const std::vector<Wide> lhs = Elements<Wide>(a);
    const std::vector<Wide> rhs = Elements<Wide>(b);
    std::vector<Wide> sums(ElementCount(dims));
    triples.ForEach([&](int64_t input, int64_t filter, int64_t result) {
      const std::array at = {input, filter, result};
      sums[at[kSum]] = scalar::Add(sums[at[kSum]], scalar::Mul(lhs[at[kA]], rhs[at[kB]]));
    });
    return FromElements(a.dtype(), dims, sums);
  });
}

const OpDef& kConvolution = RegisterOp({
    .name = "convolution",
    .attributes = {kStridesAttr, kDilationsAttr, kLowAttr, kHighPaddingAttr, kGroupsAttr},
    .traits = {Kind::kContraction},
    .infer = [](const Inference& op) -> TensorType {
      return {op[0].dtype, ResultSizes(op, op[0].shape.symbolic_sizes(), op[1].shape.sizes())};
    },
    .evaluate =
        [](const Evaluation& op) {
          const Dims result = op.result.shape.sizes();
          const Triples triples(op, op[0].dims(), op[1].dims(), result);
          return SumProducts<kInput, kFilter, kResult>(triples, triples.Padded(op[0]), op[1],
                                                       result);
        },
    .gradient =
        [](const Backward& op) {
          const ConvolutionGeometry geometry = GeometryOf(op.attributes);
          return op.input == 0
                     ? ConvolutionInputGradient(op.gradient, op[1], SizesOf(op[0]), geometry)
                     : ConvolutionFilterGradient(op[0], op.gradient, SizesOf(op[1]), geometry);
        },
});

const OpDef& kInputGradient = RegisterOp({
    .name = "convolution_input_gradient",
    .attributes = {kStridesAttr, kDilationsAttr, kLowAttr, kHighPaddingAttr, kGroupsAttr,
                   kResultSizesAttr},
    .traits = {Kind::kContraction},
    .infer =
        [](const Inference& op) {
          return AdjointType(op, op.Get(kResultSizesAttr), op[1].shape.sizes(), op[0]);
        },
    .evaluate =
        [](const Evaluation& op) {
          const Dims input = op.result.shape.sizes();
          const Triples triples(op, input, op[1].dims(), op[0].dims());
          return ReadView(
              SumProducts<kResult, kFilter, kInput>(triples, op[0], op[1], triples.padded_dims()),
              triples.Interior(), input);
        },
    .gradient =
        [](const Backward& op) {
          const ConvolutionGeometry geometry = GeometryOf(op.attributes);
          return op.input == 0
                     ? Convolution(op.gradient, op[1], geometry)
                     : ConvolutionFilterGradient(op.gradient, op[0], SizesOf(op[1]), geometry);
        },
});

const OpDef& kFilterGradient = RegisterOp({
    .name = "convolution_filter_gradient",
    .attributes = {kStridesAttr, kDilationsAttr, kLowAttr, kHighPaddingAttr, kGroupsAttr,
                   kResultSizesAttr},
    .traits = {Kind::kContraction},
    .infer =
        [](const Inference& op) {
          return AdjointType(op, op[0].shape.symbolic_sizes(), op.Get(kResultSizesAttr), op[1]);
        },
    .evaluate =
        [](const Evaluation& op) {
          const Dims filter = op.result.shape.sizes();
          const Triples triples(op, op[0].dims(), filter, op[1].dims());
          return SumProducts<kInput, kResult, kFilter>(triples, triples.Padded(op[0]), op[1],
                                                       filter);
        },
    .gradient =
        [](const Backward& op) {
          const ConvolutionGeometry geometry = GeometryOf(op.attributes);
          return op.input == 0
                     ? ConvolutionInputGradient(op[1], op.gradient, SizesOf(op[0]), geometry)
                     : Convolution(op[0], op.gradient, geometry);
        },
});

Value ApplyAdjoint(const OpDef& op, Value a, Value b, const Sizes& sizes,
                   const ConvolutionGeometry& geometry) {
  Attributes attributes = AttributesOf(geometry);
  attributes.Set(kResultSizesAttr, sizes);
  return Apply(op, {a, b}, std::move(attributes));
}

}  // namespace

Value Convolution(Value x, Value filter, const ConvolutionGeometry& geometry) {
  return Apply(kConvolution, {x, filter}, AttributesOf(geometry));
}

Value ConvolutionInputGradient(Value gradient, Value filter, const Sizes& input_sizes,
                               const ConvolutionGeometry& geometry) {
  return ApplyAdjoint(kInputGradient, gradient, filter, input_sizes, geometry);
}

Value ConvolutionFilterGradient(Value input, Value gradient, const Dims& filter_sizes,
                                const ConvolutionGeometry& geometry) {
  return ApplyAdjoint(kFilterGradient, input, gradient, filter_sizes, geometry);
}

}  // namespace sluice::primitive
