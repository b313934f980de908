// Reading and writing at positions that are data. A negative index counts from the end.

#include "ops/indexing.h"

#include "importers/common/arguments.h"
#include "importers/common/coordinates.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// An index that is out of range stays as it is, so that the error shows the one that was given.
Value FromTheStart(Value indices, const Operand& size) {
  RequireDType(indices.type(), Accepts::kIntegers, "the indices");
  const Value given = As(indices, kI64);
  return Where((given < 0) & (given + size >= 0), given + size, given);
}

Value ExpandGather(const Invocation& op) {
  const int axis = op.Axis(0, op[0].rank());
  return Gather(op[0], FromTheStart(op[1], primitive::SizeValue(op.store, SizeAt(op[0], axis))),
                {.axis = axis});
}

// The indices of `GatherElements` and `ScatterElements` along `axis`.
Value ElementIndices(const Invocation& op, int axis) {
  const Sizes sizes = SizesOf(op[0]);
  const Sizes places = SizesOf(OfRank(op[1], op[0].rank(), "the indices"));
  for (int other = 0; other < op[0].rank(); ++other) {
    if (other == axis || places[other] <= sizes[other]) continue;
    Fail("shape-mismatch", "the indices %s are longer than %s along axis %d",
         ToString(op[1].type()), ToString(op[0].type()), other);
  }
  return FromTheStart(op[1], primitive::SizeValue(op.store, sizes[axis]));
}

// Where those lie in the flattened tensor.
Value ElementPositions(const Invocation& op) {
  const int rank = op[0].rank();
  const int axis = op.Axis(0, rank);
  const Sizes sizes = SizesOf(op[0]);
  const Value indices = ElementIndices(op, axis);
  primitive::AssertInRange(indices, sizes[axis]);
  const auto stride = [&](int of) {
    return primitive::SizeLike(indices, Product(sizes, of + 1, rank));
  };
  Value positions = indices * stride(axis);
  for (int other = 0; other < rank; ++other) {
    if (other != axis)
      positions += AlongAxis(Positions(indices, other), other, rank) * stride(other);
  }
  return positions;
}

Value ExpandGatherElements(const Invocation& op) {
  const Value positions = ElementPositions(op);
  const Size count = ElementCount(SizesOf(op[0]));
  if (count == 0) return primitive::Filled(op[0], 0, SizesOf(positions));
  return primitive::Reshape(
      primitive::Gather(primitive::Reshape(op[0], {1, 1, count, 1}),
                        primitive::Reshape(positions, {1, ElementCount(SizesOf(positions))})),
      SizesOf(positions));
}

// The mean of each row of `table` and its updates. Integers round down, and are divided before they
// are summed so that they cannot overflow.
Value ScatteredMean(const Invocation& op, Value table, Value rows) {
  RequireDType(table.type(), Accepts::kNumbers);
  const DType integer = table.dtype() == kU64 ? kU64 : kI64;
  const DType wide = IsFloat(table.dtype()) ? kF64 : integer;
  const Value data = As(table, wide);
  const Value updates = As(op[2], wide);
  const Value counts = Scatter(OnesLike(data), rows, OnesLike(updates), Combine::kAdd);
  if (wide == kF64) return As(Scatter(data, rows, updates, Combine::kAdd) / counts, table.dtype());
  const auto total = [&](Value (*part)(Operand, Operand, Location)) {
    return Scatter(part(data, counts, {}), rows, part(updates, Gather(counts, rows), {}),
                   Combine::kAdd);
  };
  return As(total(FloorDiv) + (total(FloorMod) / counts), table.dtype());
}

// `table` with the op's updates combined into its `rows`.
Value Scattered(const Invocation& op, Value table, Value rows) {
  const std::string_view name =
      op.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (name == "mean") return ScatteredMean(op, table, rows);
  Combine combine = name == "max" || table.dtype() == kBool ? Combine::kMax : Combine::kAdd;
  if (name == "none") combine = Combine::kReplace;
  if (name == "mul") combine = Combine::kMul;
  if (name == "min") combine = Combine::kMin;
  return Scatter(table, rows, op[2], combine);
}

Value ExpandScatterElements(const Invocation& op) {
  const Value flat = Reshape(op[0], {ElementCount(SizesOf(op[0]))});
  return Reshape(Scattered(op, flat, ElementPositions(op)), SizesOf(op[0]));
}

Rows RowsAt(const Invocation& op, int64_t first_axis) {
  RequireMinimumRank(op[1].type(), 1, "the indices");
  Sizes extents;
  for (int64_t i = 0; i < std::min<int64_t>(op[1].shape()[-1].size(), kMaxRank); ++i) {
    extents.push_back(SizeAt(op[0], first_axis + i));
  }
  return AsRows(op, op[0], FromTheStart(op[1], primitive::SizesValue(op.store, extents)),
                first_axis);
}

Value ExpandGatherND(const Invocation& op) {
  const int64_t batch_axes = op.Int("batch_dims", 0);
  if (batch_axes < 0 || batch_axes > op[0].rank()) {
    Fail("invalid-argument", "%s has no %d batch axes", ToString(op[0].type()), batch_axes);
  }
  const Rows rows = RowsAt(op, batch_axes);
  return Gather(rows.table, rows.numbers, {.axis = batch_axes, .batch_axes = batch_axes});
}

Value ExpandScatterND(const Invocation& op) {
  const Rows rows = RowsAt(op, 0);
  return Reshape(Scattered(op, rows.table, rows.numbers), SizesOf(op[0]));
}

// Writes each sample's new steps into its cache, from the position that it has reached.
Value ExpandTensorScatter(const Invocation& op) {
  const Dims sizes = SizesOf(op[0]);
  const int axis = op.Axis(-2, op[0].rank());
  if (axis == 0) Fail("invalid-argument", "`axis` cannot be that of the batch");
  Dims update = sizes;
  update[axis] =
      std::min(OfRank(op[1], op[0].rank(), "the update").shape()[axis].size(), sizes[axis]);
  const Value starts =
      op.HasInput(2) ? OfSizes(op[2], {sizes[0]}, "`write_indices`") : Zeros(op, kI64, {sizes[0]});
  Value steps = Reshape(starts, {sizes[0], 1, 1}) + Positions(op[1], axis);
  if (op.Choice("mode", {"linear", "circular"}) == "circular") steps = FloorMod(steps, sizes[axis]);
  primitive::AssertInRange(steps, sizes[axis]);

  const int64_t caches = Product(sizes, 0, axis);
  const int64_t heads = Product(sizes, 1, axis);
  const int64_t width = Product(sizes, axis + 1, sizes.size());
  const Value first_rows =
      Reshape(primitive::Iota(op.store, caches), {sizes[0], heads, 1}) * sizes[axis];
  const Value rows =
      Reshape(OfSizes(op[1], update, "the update"), {sizes[0], heads, update[axis], width});
  return Reshape(Scatter(Reshape(op[0], {caches * sizes[axis], width}), first_rows + steps, rows),
                 sizes);
}

Value ExpandOneHot(const Invocation& op) {
  const int rank = op[0].rank() + 1;
  const int axis = op.Axis(-1, rank);
  const auto depth = op.Known(Cast(op.Scalar(1, "the depth"), kI64)).item<int64_t>();
  const Value classes = AlongAxis(primitive::Iota(op.store, ElementCount(Dims{depth})), axis, rank);
  const Value indices = ExpandDims(FromTheStart(As(op[0], kI64), depth), axis);
  const std::vector<Value> values = Split(OfSizes(op[2], {2}, "the values"), 0, 2);
  return Where(Equal(indices, classes), values[1], values[0]);
}

const bool kRegistered = RegisterOnnxOps({
    {"Gather", 1, "T, _ -> T", "axis", ExpandGather},
    {"GatherElements", 11, "T, _ -> T", "axis", ExpandGatherElements},
    {"GatherND", 11, "T, _ -> T", "batch_dims", ExpandGatherND},
    {"Scatter", 9, "T, _, T -> T", "axis", ExpandScatterElements},
    {"ScatterElements", 11, "T, _, T -> T", "axis reduction", ExpandScatterElements},
    {"ScatterND", 11, "T, _, T -> T", "reduction", ExpandScatterND},
    {"TensorScatter", 24, "T, T, i64? -> T", "axis mode", ExpandTensorScatter},
    {"OneHot", 9, "_, _, T -> T", "axis", ExpandOneHot},
});

}  // namespace
}  // namespace sluice::onnx
