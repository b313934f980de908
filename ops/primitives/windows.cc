// Sliding windows along one axis, and the sum that undoes them. Pooling and transposed convolution
// are built from these.

#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/strided.h"

namespace sluice::primitive {
namespace {

constexpr Attr<int64_t> kDilationAttr("dilation");
constexpr Attr<int64_t> kStrideAttr("stride");
constexpr Attr<int64_t> kSizeAttr("size");
constexpr Attr<Sizes> kOpenExtentAttr("open_extent", Presence::kOptional);
constexpr Attr<int64_t> kExtentAttr("extent");

// The windows of a tensor of shape `dims`.
StridedView WindowView(const Dims& dims, const Attributes& attributes) {
  const int64_t axis = attributes.Get(kAxisAttr);
  Dims strides = RowMajorStrides(dims);
  const int64_t dilation = StepWithin(dims[axis], attributes.Get(kDilationAttr));
  strides.insert(strides.begin() + axis + 1, strides[axis] * dilation);
  strides[axis] *= StepWithin(dims[axis], attributes.Get(kStrideAttr));
  return {strides};
}

TensorType InferWindows(const Inference& op) {
  const size_t axis = AxisOf(op);
  const int64_t size = op.Get(kSizeAttr);
  Sizes sizes = op[0].shape.symbolic_sizes();
  sizes[axis] = WindowPositions(sizes[axis], size, op.Get(kStrideAttr), op.Get(kDilationAttr));
  sizes.insert(sizes.begin() + static_cast<int64_t>(axis) + 1, size);
  return {op[0].dtype, sizes};
}

const OpDef& kWindows = RegisterOp({
    .name = "windows",
    .attributes = {kAxisAttr, kSizeAttr, kStrideAttr, kDilationAttr},
    .traits = {.kind = Kind::kView, .picks_elements = true, .rereads_operands = true},
    .infer = InferWindows,
    .evaluate =
        [](const Evaluation& op) {
          return ReadView(op[0], WindowView(op[0].dims(), op.attributes), op.result.shape.sizes());
        },
    .gradient =
        [](const Backward& op) {
          const int64_t axis = op.Get(kAxisAttr);
          return OverlapAdd(op.gradient, axis, SizeAt(op[0], axis), op.Get(kStrideAttr),
                            op.Get(kDilationAttr));
        },
});

TensorType InferOverlapAdd(const Inference& op) {
  const size_t axis = AxisOf(op);
  const Size extent =
      ElementCount(op.Has(kOpenExtentAttr) ? op.Get(kOpenExtentAttr) : Sizes{op.Get(kExtentAttr)});
  Sizes sizes = op[0].shape.symbolic_sizes();
  RequireDType(op[0], Accepts::kNumbers);
  Expect(axis + 1 < sizes.size() &&
             sizes[axis] == WindowPositions(extent, sizes[axis + 1], op.Get(kStrideAttr),
                                            op.Get(kDilationAttr)),
         "the windows of its extent");
  sizes[axis] = extent;
  sizes.erase(sizes.begin() + static_cast<int64_t>(axis) + 1);
  return {op[0].dtype, sizes};
}

Tensor EvaluateOverlapAdd(const Evaluation& op) {
  const Dims dims = op.result.shape.sizes();
  return InWideType(op[0].dtype(), [&]<typename Wide>() {
    const std::vector<Wide> windows = Elements<Wide>(op[0]);
    std::vector<Wide> sums(ElementCount(dims));
    ForEachPosition(
        op[0].dims(), {RowMajorStrides(op[0].dims())}, WindowView(dims, op.attributes),
        [&](int64_t from, int64_t to) { sums[to] = scalar::Add(sums[to], windows[from]); });
    return FromElements(op.result.dtype, dims, sums);
  });
}

Value OverlapAddGradient(const Backward& op) {
  const int64_t axis = op.Get(kAxisAttr);
  return Windows(op.gradient, axis, op[0].shape()[axis + 1].size(), op.Get(kStrideAttr),
                 op.Get(kDilationAttr));
}

const OpDef& kOverlapAdd =
    RegisterOp({.name = "overlap_add",
                .attributes = {kAxisAttr, kExtentAttr, kOpenExtentAttr, kStrideAttr, kDilationAttr},
                .traits = {.kind = Kind::kReduction, .is_linear = true},
                .infer = InferOverlapAdd,
                .evaluate = EvaluateOverlapAdd,
                .gradient = OverlapAddGradient});

}  // namespace

Size WindowPositions(Size extent, int64_t size, int64_t stride, int64_t dilation) {
  if (size < 1 || stride < 1 || dilation < 1) {
    Fail("invalid-argument",
         "a window's size, stride and dilation must be positive, not %d, %d and %d", size, stride,
         dilation);
  }
  ElementCount(Dims{size, stride, dilation});
  const int64_t span = ((size - 1) * dilation) + 1;
  if (extent + stride < span) {
    Fail("shape-mismatch", "a window that spans %d does not fit in %s", span,
         CountOf(extent, "element"));
  }
  return (extent + stride - span) / stride;
}

Value Windows(Value x, int64_t axis, int64_t size, int64_t stride, int64_t dilation) {
  return Apply(
      kWindows, {x},
      {{kAxisAttr, axis}, {kSizeAttr, size}, {kStrideAttr, stride}, {kDilationAttr, dilation}});
}

Value OverlapAdd(Value x, int64_t axis, Size extent, int64_t stride, int64_t dilation) {
  Attributes attributes = {{kAxisAttr, axis},
                           {kExtentAttr, extent.example()},
                           {kStrideAttr, stride},
                           {kDilationAttr, dilation}};
  if (!extent.is_constant()) attributes.Set(kOpenExtentAttr, Sizes{extent});
  return Apply(kOverlapAdd, {x}, std::move(attributes));
}

}  // namespace sluice::primitive
