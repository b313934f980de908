#include "ops/convolution.h"

#include "ops/primitives/convolution_gradient.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/shape_rules.h"
#include "ops/slicing.h"
#include "ops/window_geometry.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kGroupsAttr("groups");
constexpr Attr<Dims> kSizesAttr("sizes");

// The filter's window, after the checks that all convolutions share.
Shape CheckedWindow(const Inference& op, const Dim& channels_taken) {
  RequireSameDType(op.inputs);
  RequireDType(op[0], Accepts::kNumbers);
  RequireMinimumRank(op[1], 3, "the filter");
  if (!op[1].shape.has_rank()) return op[1].shape;
  if (op[0].shape.has_rank() && op[0].shape.rank() != op[1].shape.rank()) {
    Fail("shape-mismatch", "the input %s and the filter %s differ in rank", ToString(op[0]),
         ToString(op[1]));
  }
  if (!Unify(op[0].shape[-1], channels_taken)) {
    Fail("shape-mismatch", "the input %s has %s, but the filter %s takes %d", ToString(op[0]),
         CountOf(op[0].shape[-1].size(), "channel"), ToString(op[1]), channels_taken.size());
  }
  return WithoutLastAxes(op[1].shape, 2);
}

Dim Times(const Dim& a, const Dim& b) {
  return a.is_known() && b.is_known() ? Dim(ElementCount(Dims{a.size(), b.size()})) : Dim();
}

Dims WindowOf(Value filter) {
  Dims window = SizesOf(filter);
  window.resize(window.size() - 2);
  return window;
}

// `settle` is given each window with its axis of the input.
primitive::ConvolutionGeometry GeometryOf(
    Value filter, const Attributes& attributes, int64_t groups,
    const std::function<WindowAxis(const WindowAxis&, int)>& settle) {
  primitive::ConvolutionGeometry geometry = {.groups = groups};
  int axis = 1;
  for (const WindowAxis& unsettled : WindowAxes(attributes, WindowOf(filter))) {
    const WindowAxis window = settle(unsettled, axis++);
    geometry.strides.push_back(window.stride);
    geometry.dilations.push_back(window.dilation);
    geometry.low.push_back(window.low);
    geometry.high.push_back(window.high);
  }
  return geometry;
}

Value Convolve(Value x, Value filter, const Attributes& attributes, int64_t groups) {
  const primitive::ConvolutionGeometry geometry =
      GeometryOf(filter, attributes, groups, [&](const WindowAxis& window, int axis) {
        return window.Place(x, axis, Tensor::Zeros(x.dtype(), {}));
      });
  return primitive::Convolution(x, filter, geometry);
}

int64_t CheckedGroups(const Inference& op) {
  const int64_t groups = op.Get(kGroupsAttr);
  const Dim channels = op[1].shape[-1];
  if (groups < 1 || (channels.is_known() && channels.size() % groups != 0)) {
    Fail("shape-mismatch", "the last axis of the filter %s does not divide into %d groups",
         ToString(op[1]), groups);
  }
  return groups;
}

TensorType InferConvolution(const Inference& op) {
  const int64_t groups = CheckedGroups(op);
  const Shape window = CheckedWindow(op, Times(op[1].shape[-2], groups));
  if (!window.has_rank()) return {op[0].dtype};
  return {op[0].dtype, WindowedShape(op[0], op.attributes, window, op[1].shape[-1])};
}

const OpDef& kConvolution = RegisterComposite(
    "Convolution", WindowAttributesAnd({kGroupsAttr}), InferConvolution,
    [](const Expansion& op) { return Convolve(op[0], op[1], op.attributes, op.Get(kGroupsAttr)); });

TensorType InferDepthwise(const Inference& op) {
  const Shape window = CheckedWindow(op, op[1].shape[-2]);
  if (!window.has_rank()) return {op[0].dtype};
  return {op[0].dtype,
          WindowedShape(op[0], op.attributes, window, Times(op[1].shape[-2], op[1].shape[-1]))};
}

Value ExpandDepthwise(const Expansion& op) {
  const int64_t channels = op[1].shape()[-2].size();
  if (channels == 0) return Convolve(op[0], Slice(op[1], -1, {0, 0}), op.attributes, 1);
  Dims grouped = WindowOf(op[1]);
  grouped.insert(grouped.end(), {1, channels * op[1].shape()[-1].size()});
  return Convolve(op[0], primitive::Reshape(op[1], grouped), op.attributes, channels);
}

const OpDef& kDepthwise = RegisterComposite("DepthwiseConvolution", WindowAttributesAnd({}),
                                            InferDepthwise, ExpandDepthwise);

// The size along spatial axis `i` of a transposed convolution's result, given that of its input.
Size TransposedSize(const Attributes& attributes, const WindowAxis& window, size_t i,
                    Size positions) {
  const auto& sizes = attributes.Get(kSizesAttr);
  Size size = ElementCount(Sizes{positions, window.stride});
  if (!window.same) size += window.span() - window.stride - window.low - window.high;
  if (!sizes.empty()) size = sizes[i];
  if (size < 0 || size > kMaxElements || window.Positions(size) != positions) {
    Fail("shape-mismatch",
         "a transposed convolution cannot take spatial axis %d from %d elements to %d", i,
         positions.example(), size.example());
  }
  return size;
}

TensorType InferTransposed(const Inference& op) {
  const Shape window = CheckedWindow(op, op[1].shape[-1]);
  if (!window.has_rank()) return {op[0].dtype};
  const int64_t groups = CheckedGroups(op);
  const auto& sizes = op.Get(kSizesAttr);
  if (!sizes.empty() && std::ssize(sizes) != window.rank()) {
    Fail("invalid-argument", "the sizes %s do not fit %d spatial axes", ToString(sizes),
         window.rank());
  }
  std::vector<Dim> dims = {op[0].shape[0]};
  for (int i = 0; i < window.rank(); ++i) {
    if (const Dim positions = op[0].shape[i + 1]; positions.is_known() && window.is_static()) {
      const WindowAxis axis = WindowAxes(op.attributes, window.sizes())[i];
      dims.emplace_back(TransposedSize(op.attributes, axis, i, positions.symbolic_size()));
    } else {
      dims.push_back(sizes.empty() ? Dim() : Dim(sizes[i]));
    }
  }
  dims.push_back(Times(op[1].shape[-2], groups));
  return {op[0].dtype, dims};
}

Value ExpandTransposed(const Expansion& op) {
  const Sizes sizes = InferTransposed({TypesOf(op.inputs), op.attributes}).shape.symbolic_sizes();
  const auto settle = [&](const WindowAxis& window, int axis) { return window.Over(sizes[axis]); };
  return primitive::ConvolutionInputGradient(
      op[0], op[1], sizes, GeometryOf(op[1], op.attributes, op.Get(kGroupsAttr), settle));
}

const OpDef& kTransposed =
    RegisterComposite("TransposedConvolution", WindowAttributesAnd({kGroupsAttr, kSizesAttr}),
                      InferTransposed, ExpandTransposed);

}  // namespace

Value Convolution(Operand x, Operand filter, const WindowOptions& options, int64_t groups,
                  Location location) {
  Attributes attributes = WindowAttributes(options);
  attributes.Set(kGroupsAttr, groups);
  return Apply(kConvolution, {std::move(x), std::move(filter)}, std::move(attributes), location);
}

Value DepthwiseConvolution(Operand x, Operand filter, const WindowOptions& options,
                           Location location) {
  return Apply(kDepthwise, {std::move(x), std::move(filter)}, WindowAttributes(options), location);
}

Value TransposedConvolution(Operand x, Operand filter, const WindowOptions& options, Dims sizes,
                            int64_t groups, Location location) {
  Attributes attributes = WindowAttributes(options);
  attributes.Set(kGroupsAttr, groups);
  attributes.Set(kSizesAttr, std::move(sizes));
  return Apply(kTransposed, {std::move(x), std::move(filter)}, std::move(attributes), location);
}

}  // namespace sluice
