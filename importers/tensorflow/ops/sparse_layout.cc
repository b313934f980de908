// Ops that rearrange the entries of sparse tensors. The host works out where each value goes.

#include <algorithm>

#include "frontend/node_store.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/host_arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/primitives/primitives.h"

namespace sluice::tensorflow {
namespace {

struct SparseEntry {
  Dims index;
  int64_t position;  // Of its value.

  auto operator<=>(const SparseEntry&) const = default;
};

std::vector<SparseEntry> EntriesOf(const Expansion& op, Value indices, Value values,
                                   const Dims& shape) {
  const Tensor matrix = op.store.ToHost(indices);
  OfSizes(indices, {SizeAt(OfRank(values, 1, "the values"), 0), std::ssize(shape)}, "the indices");
  std::vector<SparseEntry> entries;
  for (int64_t i = 0; i < matrix.dims()[0]; ++i) {
    const std::span<const int64_t> index =
        matrix.data<int64_t>().subspan(i * shape.size(), shape.size());
    entries.push_back({{index.begin(), index.end()}, i});
  }
  return entries;
}

Values SparseOf(const Expansion& op, const std::vector<SparseEntry>& entries, Value values,
                const Dims& shape) {
  Dims indices;
  Dims positions;
  for (const auto& [index, position] : entries) {
    indices.insert(indices.end(), index.begin(), index.end());
    positions.push_back(position);
  }
  return std::vector{
      op.store.FromHost(Tensor::Of({std::ssize(entries), std::ssize(shape)}, indices)),
      TakeRows(values, positions), op.store.FromHost(Tensor::Vector(shape))};
}

Dims VectorOnHost(const Expansion& op, size_t input) {
  return IntegersOf(op.store.ToHost(op[input]));
}

// Unsigned, so that no index can overflow.
int64_t Shifted(int64_t index, int64_t by) {
  return static_cast<int64_t>(static_cast<uint64_t>(index) + static_cast<uint64_t>(by));
}

Values ExpandReorder(const Expansion& op) {
  const Dims shape = VectorOnHost(op, 2);
  std::vector<SparseEntry> entries = EntriesOf(op, op[0], op[1], shape);
  std::ranges::sort(entries);
  return SparseOf(op, entries, op[1], shape);
}

Values ExpandSparseConcat(const Expansion& op) {
  const size_t count = op.inputs.size() / 3;
  Dims shape = VectorOnHost(op, 2 * count);
  const int axis = NormalizeAxis(op.Get<int64_t>("concat_dim"), static_cast<int>(shape.size()));
  shape[axis] = 0;
  std::vector<SparseEntry> entries;
  for (size_t i = 0; i < count; ++i) {
    Dims own = VectorOnHost(op, (2 * count) + i);
    if (own.size() != shape.size() || WithDim(own, axis, 0) != WithDim(shape, axis, 0))
      Fail("shape-mismatch", "a sparse %s does not line up with the first", ToString(own));
    for (SparseEntry& entry : EntriesOf(op, op[i], op[count + i], own)) {
      entry.index[axis] = Shifted(entry.index[axis], shape[axis]);
      entries.push_back({std::move(entry.index), std::ssize(entries)});
    }
    shape[axis] = Shifted(shape[axis], own[axis]);
  }
  std::ranges::sort(entries);
  const std::span<const Value> values = op.inputs.subspan(count, count);
  return SparseOf(op, entries, primitive::Concat({values.begin(), values.end()}, 0), shape);
}

Values ExpandSparseSlice(const Expansion& op) {
  Dims shape = VectorOnHost(op, 2);
  const Dims starts = VectorOnHost(op, 3);
  const Dims sizes = VectorOnHost(op, 4);
  std::vector<SparseEntry> entries = EntriesOf(op, op[0], op[1], shape);
  const auto fits = [&](const Dims& list) {
    return list.size() == shape.size() &&
           std::ranges::all_of(list, [](int64_t x) { return x >= 0; });
  };
  if (!fits(shape) || !fits(starts) || !fits(sizes))
    Fail("invalid-argument", "cannot take %s at %s from a sparse %s", ToString(sizes),
         ToString(starts), ToString(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = std::clamp<int64_t>(shape[axis] - starts[axis], 0, sizes[axis]);
    for (SparseEntry& entry : entries)
      entry.index[axis] = Shifted(entry.index[axis], -starts[axis]);
    std::erase_if(entries, [&](const SparseEntry& entry) {
      return entry.index[axis] < 0 || entry.index[axis] >= sizes[axis];
    });
  }
  return SparseOf(op, entries, op[1], shape);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"SparseReorder", "i64, T, i64 -> output_indices:i64, output_values:T", ExpandReorder},
    {"SparseConcat", "N*i64, N*T, N*i64 -> output_indices:i64, output_values:T, output_shape:i64",
     ExpandSparseConcat},
    {"SparseSlice",
     "i64, T, i64, i64, i64 -> output_indices:i64, output_values:T, output_shape:i64",
     ExpandSparseSlice},
});

}  // namespace
}  // namespace sluice::tensorflow
