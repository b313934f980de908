// Reading and writing at positions that are data.

#include "ops/indexing.h"

#include <algorithm>

#include "importers/common/coordinates.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

Value ExpandGatherV2(const Expansion& op) {
  const auto batch_axes = op.attributes.GetOr<int64_t>("batch_dims", 0);
  return Gather(op[0], op[1],
                {.axis = KnownInteger(op, 2, "the axis"),
                 .batch_axes = batch_axes < 0 ? batch_axes + op[1].rank() : batch_axes});
}

Rows RowsAt(const Expansion& op, Value x, Value coordinates) {
  const auto policy = op.attributes.GetOr<std::string>("bad_indices_policy", "");
  if (!policy.empty() && policy != "DEFAULT" && policy != "ERROR") {
    FailAsUnsupported("bad_indices_policy", policy);
  }
  return AsRows(op, x, coordinates);
}

Value ExpandGatherNd(const Expansion& op) {
  const Rows rows = RowsAt(op, op[0], op[1]);
  return Gather(rows.table, rows.numbers);
}

Value ScatterNd(const Expansion& op, Value x, Value coordinates, Value updates, Combine combine) {
  // Here a vector is a list of positions along the first axis.
  if (coordinates.rank() == 1) coordinates = ExpandDims(coordinates, 1);
  const Rows rows = RowsAt(op, x, coordinates);
  if (x.dtype() == kBool && combine == Combine::kAdd) combine = Combine::kMax;
  return Reshape(Scatter(rows.table, rows.numbers, updates, combine), SizesOf(x));
}

template <Combine kCombine>
Value ExpandTensorScatter(const Expansion& op) {
  return ScatterNd(op, op[0], op[1], op[2], kCombine);
}

Value ExpandSparseToDense(const Expansion& op) {
  const Sizes sizes = KnownSizes(op, 1);
  const Size count = op[0].rank() > 0 ? SizeAt(op[0], 0) : Size(1);
  const Value coordinates =
      OfSizes(op[0].rank() < 2 ? primitive::Reshape(op[0], {count, 1}) : op[0],
              {count, std::ssize(sizes)}, "the indices");
  const Rows rows =
      RowsAt(op, BroadcastToSizes(OfRank(op[3], 0, "the default"), sizes), coordinates);
  if (op.attributes.GetOr("validate_indices", true)) {
    primitive::Assert(
        All(Slice(rows.numbers, 0, {.stop = -1}) < Slice(rows.numbers, 0, {.start = 1})),
        "invalid-argument", "the indices repeat or are out of order");
  }
  const Value values = op[2].rank() == 0 ? BroadcastToSizes(op[2], {count}) : op[2];
  return Reshape(Scatter(rows.table, rows.numbers, values), sizes);
}

// The inputs are N tensors of indices, then N of rows. The largest index decides the size.
Value ExpandDynamicStitch(const Expansion& op) {
  const size_t count = op.inputs.size() / 2;
  RequireMinimumRank(op[count].type(), op[0].rank(), "the data");
  Sizes sizes = SizesOf(op[count]);
  sizes.erase(sizes.begin(), sizes.begin() + op[0].rank());
  Value largest = op.Constant(int64_t{-1});
  for (const Value indices : op.inputs.first(count))
    largest = Maximum(largest, Cast(Max(indices), kI64));
  sizes.insert(sizes.begin(), op.KnownSymbolically(largest + 1)[0]);
  Value merged = Zeros(op, op[count].dtype(), sizes);
  for (size_t i = 0; i < count; ++i) merged = Scatter(merged, op[i], op[count + i]);
  return merged;
}

Value ExpandOneHot(const Expansion& op) {
  RequireDType(op[0].type(), Accepts::kIntegers, "the indices");
  const int rank = op[0].rank() + 1;
  const int axis = NormalizeAxis(op.attributes.GetOr<int64_t>("axis", -1), rank);
  const Value classes =
      primitive::Iota(op.store, ElementCount(Dims{KnownInteger(op, 1, "the depth")}));
  return Where(Equal(ExpandDims(Cast(op[0], kI64), axis), AlongAxis(classes, axis, rank)),
               OfRank(op[2], 0, "the on value"), OfRank(op[3], 0, "the off value"));
}

// Indices wrap around.
Value UpdatedRows(const Expansion& op, Value updates, Combine combine) {
  RequireMinimumRank(op[0].type(), 1, "the tensor");
  const int64_t rows = std::max<int64_t>(op[0].shape()[0].size(), 1);
  return Scatter(op[0], FloorMod(Cast(OfRank(op[1], 1, "the indices"), kI64), rows), updates,
                 combine);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"InplaceUpdate", "T, i32, T -> T",
     [](const Expansion& op) { return UpdatedRows(op, op[2], Combine::kReplace); }},
    {"InplaceAdd", "T, i32, T -> T",
     [](const Expansion& op) { return UpdatedRows(op, op[2], Combine::kAdd); }},
    {"InplaceSub", "T, i32, T -> T",
     [](const Expansion& op) { return UpdatedRows(op, -op[2], Combine::kAdd); }},
    {"Gather", "Tparams, Tindices -> Tparams",
     [](const Expansion& op) { return Gather(op[0], op[1]); }},
    {"GatherV2", "Tparams, Tindices, Taxis -> Tparams", ExpandGatherV2},
    {"GatherNd", "Tparams, Tindices -> Tparams", ExpandGatherNd},

    {"ScatterNd", "Tindices, T, Tindices -> T",
     [](const Expansion& op) {
       const Value zeros = Zeros(op, op[1].dtype(), KnownSizes(op, 2));
       return ScatterNd(op, zeros, op[0], op[1], Combine::kAdd);
     }},
    {"TensorScatterUpdate", "T, Tindices, T -> T", ExpandTensorScatter<Combine::kReplace>},
    {"TensorScatterAdd", "T, Tindices, T -> T", ExpandTensorScatter<Combine::kAdd>},
    {"TensorScatterMax", "T, Tindices, T -> T", ExpandTensorScatter<Combine::kMax>},
    {"TensorScatterMin", "T, Tindices, T -> T", ExpandTensorScatter<Combine::kMin>},
    {"TensorScatterSub", "T, Tindices, T -> T",
     [](const Expansion& op) { return ScatterNd(op, op[0], op[1], -op[2], Combine::kAdd); }},
    {"SparseToDense", "Tindices, Tindices, T, T -> T", ExpandSparseToDense},
    {"DynamicStitch ParallelDynamicStitch", "N*i32, N*T -> T", ExpandDynamicStitch},
    {"OneHot", "TI, i32, T, T -> T", ExpandOneHot},
});

}  // namespace
}  // namespace sluice::tensorflow
