// Reads and writes of variables. Here a ref variable and a resource's handle are both its value.

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"

namespace sluice::tensorflow {
namespace {

Value Assigned(const Expansion& op) { return OfSizes(op[1], SizesOf(op[0]), "the value"); }

Value Scattered(const Expansion& op, Value updates, Combine combine) {
  RequireMinimumRank(op[0].type(), 1, "the variable");
  if (updates.rank() == 0) {
    Dims sizes = SizesOf(op[1]);
    const Dims table = SizesOf(op[0]);
    sizes.insert(sizes.end(), table.begin() + 1, table.end());
    updates = BroadcastTo(updates, sizes);
  }
  return Scatter(op[0], op[1], updates, combine);
}

template <Combine kCombine>
Value ExpandScatter(const Expansion& op) {
  return Scattered(op, op[2], kCombine);
}

Value ExpandResourceGather(const Expansion& op) {
  auto batch_axes = op.attributes.GetOr<int64_t>("batch_dims", 0);
  if (batch_axes < 0) batch_axes += op[1].rank();
  return Gather(op[0], op[1], {.axis = batch_axes, .batch_axes = batch_axes});
}

// The op that does the same to a tensor.
auto As(const char* name) {
  return [=](const Expansion& op) {
    return ApplyOp(name, {op.inputs.begin(), op.inputs.end()}, op.attributes);
  };
}

constexpr const char* kScatter = "T, Tindices, T -> T";

const bool kRegistered = RegisterTensorFlowOps({
    {"ReadVariableOp", "dtype -> dtype", [](const Expansion& op) { return op[0]; }, Access::kRead},
    {"ResourceGather", "dtype, Tindices -> dtype", ExpandResourceGather, Access::kRead},
    {"VariableShape", "T -> out_type=i32",
     [](const Expansion& op) { return IndexVector(op, SizesOf(op[0]), "out_type"); },
     Access::kRead},

    {"Assign AssignVariableOp", "T, T -> T", Assigned, Access::kOverwrite},
    {"AssignAdd AssignAddVariableOp", "T, T -> T",
     [](const Expansion& op) { return op[0] + Assigned(op); }, Access::kUpdate},
    {"AssignSub AssignSubVariableOp", "T, T -> T",
     [](const Expansion& op) { return op[0] - Assigned(op); }, Access::kUpdate},

    {"ScatterUpdate ResourceScatterUpdate", kScatter, ExpandScatter<Combine::kReplace>,
     Access::kUpdate},
    {"ScatterAdd ResourceScatterAdd", kScatter, ExpandScatter<Combine::kAdd>, Access::kUpdate},
    {"ScatterMul ResourceScatterMul", kScatter, ExpandScatter<Combine::kMul>, Access::kUpdate},
    {"ScatterMax ResourceScatterMax", kScatter, ExpandScatter<Combine::kMax>, Access::kUpdate},
    {"ScatterMin ResourceScatterMin", kScatter, ExpandScatter<Combine::kMin>, Access::kUpdate},
    {"ScatterNdUpdate ResourceScatterNdUpdate", kScatter, As("TensorScatterUpdate"),
     Access::kUpdate},
    {"ScatterNdAdd ResourceScatterNdAdd", kScatter, As("TensorScatterAdd"), Access::kUpdate},
    {"ScatterNdSub ResourceScatterNdSub", kScatter, As("TensorScatterSub"), Access::kUpdate},
    {"ScatterNdMax ResourceScatterNdMax", kScatter, As("TensorScatterMax"), Access::kUpdate},
    {"ScatterNdMin ResourceScatterNdMin", kScatter, As("TensorScatterMin"), Access::kUpdate},
    {"StridedSliceAssign ResourceStridedSliceAssign", "T, Index, Index, Index, T -> T",
     As("TensorStridedSliceUpdate"), Access::kUpdate},
    {"ResourceGatherNd", "dtype, Tindices -> dtype", As("GatherNd"), Access::kRead},
    {"ScatterSub ResourceScatterSub", kScatter,
     [](const Expansion& op) { return Scattered(op, -op[2], Combine::kAdd); }, Access::kUpdate},
});

}  // namespace
}  // namespace sluice::tensorflow
