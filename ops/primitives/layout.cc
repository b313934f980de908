// The primitives that only move elements. In generated code they are index arithmetic.

#include <numeric>

#include "absl/numeric/int128.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/strided.h"

namespace sluice::primitive {
namespace {

const OpDef& kIota = RegisterOp({
    .name = "iota",
    .attributes = {kResultSizesAttr},
    .traits = {Kind::kPositional},
    .infer =
        [](const Inference& op) {
          const Sizes shape = op.Get(kResultSizesAttr);
          Expect(shape.size() == 1, "a vector");
          ElementCount(shape);
          return TensorType{kI64, shape};
        },
    .evaluate =
        [](const Evaluation& op) {
          Tensor result = Tensor::Uninitialized(kI64, op.result.shape.sizes());
          const std::span<int64_t> elements = result.mutable_data<int64_t>();
          std::iota(elements.begin(), elements.end(), int64_t{0});
          return result;
        },
});

const OpDef& kSize = RegisterOp({
    .name = "size",
    .attributes = {kSizeValueAttr},
    .traits = {Kind::kPositional},
    .infer =
        [](const Inference& op) {
          Expect(op.Get(kSizeValueAttr).size() == 1, "one size");
          return TensorType{kI64, {}};
        },
    .evaluate = [](const Evaluation& op) { return Tensor(int64_t{op.Get(kSizeValueAttr)[0]}); },
});

const OpDef& kReshape = RegisterOp({
    .name = "reshape",
    .attributes = {kResultSizesAttr},
    .traits = {.kind = Kind::kView, .picks_elements = true, .is_exact = true},
    .infer =
        [](const Inference& op) {
          const Sizes shape = op.Get(kResultSizesAttr);
          Expect(ElementCount(shape) == ElementCount(op[0].shape.symbolic_sizes()),
                 "as many elements");
          return TensorType{op[0].dtype, shape};
        },
    .evaluate = [](const Evaluation& op) { return op[0].Reshaped(op.result.shape.sizes()); },
    .gradient = [](const Backward& op) { return Reshape(op.gradient, SizesOf(op[0])); },
});

const OpDef& kBroadcast = RegisterOp({
    .name = "broadcast",
    .attributes = {kResultSizesAttr},
    .traits = {.kind = Kind::kView, .picks_elements = true, .rereads_operands = true},
    .infer =
        [](const Inference& op) {
          ElementCount(op.Get(kResultSizesAttr));
          const Shape shape = op.Get(kResultSizesAttr);
          Expect(BroadcastShapes(op[0].shape, shape) == shape,
                 "a shape that contains its operand's");
          return TensorType{op[0].dtype, shape};
        },
    .evaluate =
        [](const Evaluation& op) {
          const Dims dims = op.result.shape.sizes();
          return ReadView(op[0], BroadcastView(op[0].dims(), dims), dims);
        },
    .gradient = [](const Backward& op) { return op.gradient; },
});

template <typename List>
List Permuted(const List& values, const Dims& permutation) {
  List result;
  for (const int64_t axis : permutation) result.push_back(values[axis]);
  return result;
}

const OpDef& kTranspose = RegisterOp({
    .name = "transpose",
    .attributes = {kPermutationAttr},
    .traits = {.kind = Kind::kView, .picks_elements = true},
    .infer =
        [](const Inference& op) {
          const auto& permutation = op.Get(kPermutationAttr);
          const Sizes sizes = SizesOfRank(op[0], permutation.size());
          Expect(NormalizeAxes(permutation, op[0].shape.rank()) == permutation, "a permutation");
          return TensorType{op[0].dtype, Permuted(sizes, permutation)};
        },
    .evaluate =
        [](const Evaluation& op) {
          const Dims strides = Permuted(RowMajorStrides(op[0].dims()), op.Get(kPermutationAttr));
          return ReadView(op[0], {strides}, op.result.shape.sizes());
        },
    .gradient =
        [](const Backward& op) {
          const auto& permutation = op.Get(kPermutationAttr);
          Dims inverse(permutation.size());
          for (int64_t axis = 0; axis < std::ssize(inverse); ++axis)
            inverse[permutation[axis]] = axis;
          return Transpose(op.gradient, inverse);
        },
});

TensorType InferSlice(const Inference& op) {
  const Sizes starts = op.Get(kStartsAttr);
  const auto& strides = op.Get(kStridesAttr);
  const Sizes shape = op.Get(kResultSizesAttr);
  const Sizes sizes = SizesOfRank(op[0], shape.size());
  Expect(starts.size() == shape.size() && strides.size() == shape.size(), "a range for each axis");
  ElementCount(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto is_inside = [&](Size position) { return position >= 0 && position < sizes[axis]; };
    const Size first = starts[axis];
    Expect(strides[axis] != 0 || shape[axis] <= 1, "strides that move");
    const absl::int128 reach = absl::int128(shape[axis].example() - 1) * strides[axis];
    Expect(shape[axis] == 0 ? first >= -kMaxElements && first <= kMaxElements
                            : is_inside(first) && reach <= kMaxElements && reach >= -kMaxElements &&
                                  is_inside(first + ((shape[axis] - 1) * strides[axis])),
           "ranges inside its operand");
  }
  return {op[0].dtype, shape};
}

// The view whose element i is element `starts + i * steps` of a tensor of shape `dims`.
StridedView Box(const Dims& dims, const Dims& starts, const Dims& steps) {
  StridedView view = {RowMajorStrides(dims)};
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    view.offset += StepWithin(dims[axis], starts[axis]) * view.strides[axis];
    view.strides[axis] *= StepWithin(dims[axis], steps[axis]);
  }
  return view;
}

Value SliceGradient(const Backward& op) {
  // An empty range may start anywhere.
  if (Same(ElementCount(SizesOf(op.gradient)), 0)) return Filled(op[0], 0);
  const Sizes sizes = SizesOf(op[0]);
  const Dims ones(sizes.size(), 1);
  Sizes low = op.Get(kStartsAttr);
  Sizes high(sizes.size());
  Value spread = op.gradient;
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    Sizes shape = SizesOf(spread);
    const int64_t stride = shape[axis] > 1 ? op.Get(kStridesAttr)[axis] : 1;
    const Size extent = ((shape[axis] - 1) * std::abs(stride)) + 1;
    if (stride < 0) {
      Sizes starts(sizes.size());
      Dims strides = ones;
      starts[axis] = shape[axis] - 1;
      strides[axis] = -1;
      spread = Slice(spread, starts, strides, shape);
      low[axis] -= extent - 1;
    }
    if (std::abs(stride) > 1) {
      shape.insert(shape.begin() + axis + 1, 1);
      spread = OverlapAdd(Reshape(spread, shape), axis, extent, std::abs(stride), 1);
    }
    high[axis] = sizes[axis] - low[axis] - extent;
  }
  // A pad's low amounts are constants, so open ones become parts of their own.
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (low[axis].is_constant()) continue;
    Sizes before = SizesOf(spread);
    before[axis] = std::exchange(low[axis], 0);
    spread = Concat({Filled(spread, 0, before), spread}, axis);
  }
  return Pad(spread, Filled(spread, 0, {}), low, high);
}

const OpDef& kSlice = RegisterOp({
    .name = "slice",
    .attributes = {kStartsAttr, kStridesAttr, kResultSizesAttr},
    .traits = {.kind = Kind::kView, .picks_elements = true},
    .infer = InferSlice,
    .evaluate =
        [](const Evaluation& op) {
          const StridedView view = Box(op[0].dims(), op.Get(kStartsAttr), op.Get(kStridesAttr));
          return ReadView(op[0], view, op.result.shape.sizes());
        },
    .gradient = SliceGradient,
});

TensorType InferPad(const Inference& op) {
  const auto& low = op.Get(kLowAttr);
  const Sizes high = op.Get(kHighAttr);
  Sizes sizes = SizesOfRank(op[0], low.size());
  Expect(high.size() == low.size(), "padding for each axis");
  Expect(op[1] == TensorType{op[0].dtype, {}}, "a scalar to pad with");
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = PaddedSize(sizes[axis], low[axis], high[axis]);
  return {op[0].dtype, sizes};
}

Tensor EvaluatePad(const Evaluation& op) {
  const Dims dims = op.result.shape.sizes();
  Tensor result = ReadView(op[1], BroadcastView({}, dims), dims);
  WriteView(result, Box(dims, op.Get(kLowAttr), Dims(dims.size(), 1)), op[0]);
  return result;
}

Value PadGradient(const Backward& op) {
  const auto& low = op.Get(kLowAttr);
  if (op.input == 0) return Slice(op.gradient, low, Dims(low.size(), 1), SizesOf(op[0]));
  const Value is_fill = Pad(Filled(op[0], 0), Filled(op[0], 1, {}), low, op.Get(kHighAttr));
  return Where(is_fill > 0, op.gradient, 0);
}

const OpDef& kPad = RegisterOp({.name = "pad",
                                .attributes = {kLowAttr, kHighAttr},
                                .traits = {.kind = Kind::kCopy, .picks_elements = true},
                                .infer = InferPad,
                                .evaluate = EvaluatePad,
                                .gradient = PadGradient});

TensorType InferConcat(const Inference& op) {
  const auto axis = static_cast<int64_t>(AxisOf(op));
  RequireSameDType(op.inputs);
  Size total = 0;
  for (const TensorType& part : op.inputs) {
    Expect(WithDim(part.shape, axis, 0) == WithDim(op[0].shape, axis, 0), "parts that line up");
    total += part.shape[axis].symbolic_size();
  }
  return {op[0].dtype, WithDim(op[0].shape, axis, total)};
}

Tensor EvaluateConcat(const Evaluation& op) {
  const int64_t axis = op.Get(kAxisAttr);
  Tensor result = Tensor::Uninitialized(op.result.dtype, op.result.shape.sizes());
  StridedView view = {RowMajorStrides(result.dims())};
  for (const Tensor& part : op.inputs) {
    WriteView(result, view, part);
    view.offset += part.dims()[axis] * view.strides[axis];
  }
  return result;
}

Value ConcatGradient(const Backward& op) {
  const int64_t axis = op.Get(kAxisAttr);
  Sizes starts(op[0].rank());
  for (const Value earlier : op.inputs.first(op.input)) starts[axis] += SizeAt(earlier, axis);
  return Slice(op.gradient, starts, Dims(starts.size(), 1), SizesOf(op[op.input]));
}

const OpDef& kConcat = RegisterOp({.name = "concat",
                                   .attributes = {kAxisAttr},
                                   .traits = {.kind = Kind::kCopy, .picks_elements = true},
                                   .infer = InferConcat,
                                   .evaluate = EvaluateConcat,
                                   .gradient = ConcatGradient});

}  // namespace

Value Filled(Value model, const Tensor& number) { return Filled(model, number, SizesOf(model)); }

Value Filled(Value model, const Tensor& number, const Sizes& shape) {
  // Lists and padding ask for zeros, which among strings are empty ones.
  const bool is_blank = model.dtype() == kString && number.dtype() != kString;
  return Broadcast(
      model.node()->store->Constant(is_blank ? Tensor::String("") : number.Cast(model.dtype())),
      shape);
}

bool IsZeros(Value x) {
  while (x.node()->op == &kBroadcast || x.node()->op == &kReshape) x = x.node()->inputs[0];
  if (x.node()->op != &ConstantOp()) return false;
  const auto& value = x.node()->attributes.Get(kValueAttr);
  return value.size() == 1 && value.dtype() != kString && value.Cast(kF64).item<double>() == 0;
}

Value SumTo(Value x, const Sizes& shape) {
  const int64_t added = x.rank() - std::ssize(shape);
  Dims axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (SizeAt(x, axis) != (axis < added ? Size(1) : shape[axis - added])) axes.push_back(axis);
  }
  return Reshape(axes.empty() ? x : Reduce(x, Combine::kAdd, axes), shape);
}

Value Iota(NodeStore& store, Size count) {
  return store.Apply({.op = &kIota, .attributes = {{kResultSizesAttr, {count}}}}).front();
}

Value SizeValue(NodeStore& store, Size size, DType dtype) {
  if (size.is_constant()) return store.Constant(Tensor(size.example()).Cast(dtype));
  const Value value = store.Apply({.op = &kSize, .attributes = {{kSizeValueAttr, {size}}}}).front();
  return dtype == kI64 ? value : Cast(value, dtype);
}

Value SizesValue(NodeStore& store, const Sizes& sizes, DType dtype) {
  if (AreConstant(sizes)) return store.Constant(Tensor::Vector(ExamplesOf(sizes)).Cast(dtype));
  std::vector<Value> parts;
  for (const Size size : sizes) parts.push_back(Reshape(SizeValue(store, size, dtype), {1}));
  return Concat(parts, 0);
}

Value SizeLike(Value model, Size size) {
  return SizeValue(*model.node()->store, size, model.dtype());
}

const OpDef& SizeOp() { return kSize; }

Value Reshape(Value x, const Sizes& shape) {
  return Same(SizesOf(x), shape) ? x : Apply(kReshape, {x}, {{kResultSizesAttr, shape}});
}

Value Broadcast(Value x, const Sizes& shape) {
  return Same(SizesOf(x), shape) ? x : Apply(kBroadcast, {x}, {{kResultSizesAttr, shape}});
}

Value Transpose(Value x, Dims permutation) {
  return Apply(kTranspose, {x}, {{kPermutationAttr, std::move(permutation)}});
}

Value Slice(Value x, const Sizes& starts, Dims strides, const Sizes& shape) {
  return Apply(
      kSlice, {x},
      {{kStartsAttr, starts}, {kStridesAttr, std::move(strides)}, {kResultSizesAttr, shape}});
}

Value Pad(Value x, Value scalar, Dims low, const Sizes& high) {
  return Apply(kPad, {x, scalar}, {{kLowAttr, std::move(low)}, {kHighAttr, high}});
}

Value Concat(const std::vector<Value>& parts, int64_t axis) {
  return Apply(kConcat, {parts.begin(), parts.end()}, {{kAxisAttr, axis}});
}

}  // namespace sluice::primitive
