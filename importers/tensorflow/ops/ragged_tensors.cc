// Ops on ragged tensors. The host works out where each value goes.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/elements.h"
#include "core/limits.h"
#include "frontend/node_store.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/host_arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/by_sizes.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

void CheckRoom(const Dims& dims) {
  limits::kUnpackedBytes.Check(StoredBytes(kI64, dims), "the result takes");
}

// The lengths of the rows at each level, from the splits of each.
std::vector<Dims> LevelsOf(std::span<const Tensor> splits, int64_t values) {
  if (splits.empty()) Fail("invalid-node", "a ragged tensor needs row splits");
  std::vector<Dims> levels(splits.size());
  for (size_t i = splits.size(); i-- > 0; values = std::ssize(levels[i]))
    levels[i] = LengthsFromSplits(splits[i], values);
  return levels;
}

std::vector<Tensor> OnHostAll(const Expansion& op, size_t first, size_t last) {
  std::vector<Tensor> tensors;
  for (size_t i = first; i < last; ++i) tensors.push_back(op.store.ToHost(op[i]));
  return tensors;
}

// A level is given by its splits or by the row of each item. The first may be preceded by its size.
std::vector<Dims> PartitionsOf(const Expansion& op) {
  const std::vector<std::string> kinds = TextsOf(op.attributes, "row_partition_types");
  const std::vector<Tensor> tensors = OnHostAll(op, 3, op.inputs.size());
  if (kinds.size() != tensors.size()) Fail("invalid-node", "each partition needs a type");
  std::vector<Dims> levels;
  int64_t rows = -1;
  for (size_t i = 0; i < kinds.size(); ++i) {
    if (kinds[i] == "FIRST_DIM_SIZE" && i == 0) {
      rows = ScalarInteger(tensors[i], "the number of rows");
      continue;
    }
    const Dims numbers = IntegersOf(tensors[i]);
    if (kinds[i] != "ROW_SPLITS" && kinds[i] != "VALUE_ROWIDS")
      FailAsUnsupported("row_partition_types", kinds[i]);
    const Dims& lengths = levels.emplace_back(
        kinds[i] == "ROW_SPLITS"
            ? LengthsFromSplits(tensors[i], numbers.empty() ? 0 : numbers.back())
            : LengthsFromRowIds(numbers, rows));
    if (rows >= 0 && rows != std::ssize(lengths))
      Fail("shape-mismatch", "a partition has %d rows, but the one above it %d items",
           lengths.size(), rows);
    rows = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  }
  if (levels.empty() || op[1].rank() == 0 || SizeAt(op[1], 0) != rows)
    Fail("shape-mismatch", "the partitions do not fit the values, %s", ToString(op[1].type()));
  return levels;
}

// Rows are cut or padded to the shape that is asked for, in which -1 is the longest.
Value ExpandToTensor(const Expansion& op) {
  const Tensor asked = op.store.ToHost(op[0]);
  const std::vector<Dims> levels = PartitionsOf(op);
  Dims dims = {std::ssize(levels[0])};
  for (const Dims& lengths : levels) dims.push_back(Ragged{.lengths = lengths}.longest());
  const size_t outer = dims.size();
  Sizes row = SizesOf(op[1]);
  dims.insert(dims.end(), row.begin() + 1, row.end());
  if (asked.rank() > 0 && asked.size() != std::ssize(dims))
    Fail("shape-mismatch", "a ragged %s cannot have the shape %s", ToString(dims), ToString(asked));
  for (size_t axis = 0; const int64_t size : asked.rank() > 0 ? IntegersOf(asked) : Dims()) {
    if (size >= 0) dims[axis] = size;
    if (axis >= outer && dims[axis] != row[axis + 1 - outer])
      Fail("unsupported-attribute", "only the ragged axes and the first can be cut or padded");
    ++axis;
  }

  // Where each item of a level goes among the places of that level, or -1 if it is cut off.
  Dims places = AxisRange(0, std::ssize(levels[0]));
  std::ranges::replace_if(places, [&](int64_t place) { return place >= dims[0]; }, -1);
  CheckRoom({dims.begin(), dims.begin() + static_cast<int64_t>(outer)});
  for (size_t level = 0; level < levels.size(); ++level) {
    const int64_t width = dims[level + 1];
    Dims deeper;
    for (size_t item = 0; item < places.size(); ++item) {
      for (int64_t i = 0; i < levels[level][item]; ++i)
        deeper.push_back(places[item] >= 0 && i < width ? (places[item] * width) + i : -1);
    }
    places = std::move(deeper);
  }
  Dims sources(Product(dims, 0, outer), std::ssize(places));
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    if (places[i] >= 0) sources[places[i]] = i;
  }
  row[0] = 1;
  const Value with_default = primitive::Concat({op[1], BroadcastToSizes(op[2], row)}, 0);
  return primitive::Reshape(TakeRows(with_default, sources), dims);
}

Values ExpandToSparse(const Expansion& op) {
  const Value values = op.inputs.back();
  const std::vector<Tensor> splits = OnHostAll(op, 0, op.inputs.size() - 1);
  RequireMinimumRank(values.type(), 1, "the values");
  const Dims sizes = SizesOf(values);
  std::vector<Dims> levels = LevelsOf(splits, sizes[0]);
  for (size_t axis = 1; axis < sizes.size(); ++axis)
    levels.emplace_back(Product(sizes, 0, axis), sizes[axis]);
  const std::vector<Tensor> sparse = AsSparse(levels, {});
  return std::vector{op.store.FromHost(sparse[0]),
                     primitive::Reshape(values, {ElementCount(sizes)}),
                     op.store.FromHost(sparse[2])};
}

Values ExpandGather(const Expansion& op) {
  const size_t count = op.inputs.size() - 2;
  const std::vector<Tensor> splits = OnHostAll(op, 0, count);
  const Tensor indices = op.store.ToHost(op.inputs.back());
  RequireMinimumRank(op[count].type(), 1, "the values");
  const std::vector<Dims> levels = LevelsOf(splits, SizeAt(op[count], 0));
  Values results;
  const auto add_splits = [&](Dims lengths) {
    const Dims starts = Ragged{.lengths = std::move(lengths)}.Splits();
    CheckRoom({starts.back()});
    results.push_back(op.store.FromHost(Tensor::Vector(starts).Cast(splits[0].dtype())));
  };
  for (int axis = 1; axis < indices.rank(); ++axis)
    add_splits(Dims(Product(indices.dims(), 0, axis), indices.dims()[axis]));
  Dims rows = IntegersOf(indices);
  for (size_t level = 0; level < count; ++level) {
    const Dims starts = IntegersOf(splits[level]);
    Dims lengths;
    for (const int64_t row : rows) {
      if (row < 0 || row >= std::ssize(levels[level]))
        Fail("index-out-of-range", "the index %d is not in [0, %d)", row, levels[level].size());
      lengths.push_back(levels[level][row]);
    }
    add_splits(lengths);
    Dims items;
    for (const int64_t row : rows) {
      for (int64_t item = starts[row]; item < starts[row + 1]; ++item) items.push_back(item);
    }
    rows = std::move(items);
  }
  results.push_back(TakeRows(op[count], rows));
  return results;
}

// A scalar stands for every row.
Tensors Ranges(const HostCall& op) {
  const Shape shape = BroadcastShapes(BroadcastShapes(op[0].dims(), op[1].dims()), op[2].dims());
  return InWideType(op[0].dtype(), [&]<typename Wide>() -> Tensors {
    const std::array bounds = {Elements<Wide>(op[0]), Elements<Wide>(op[1]), Elements<Wide>(op[2])};
    std::vector<Wide> values;
    Dims splits = {0};
    for (int64_t row = 0; row < ElementCount(shape.sizes()); ++row) {
      const auto at = [&](size_t i) { return bounds[i][row % bounds[i].size()]; };
      if (at(2) == 0) Fail("invalid-argument", "a range's step cannot be zero");
      const double steps = std::ceil((static_cast<double>(at(1)) - static_cast<double>(at(0))) /
                                     static_cast<double>(at(2)));
      const int64_t length =
          steps > 0 ? static_cast<int64_t>(std::min<double>(steps, kMaxElements)) : 0;
      CheckRoom({splits.emplace_back(splits.back() + length)});
      for (int64_t i = 0; i < length; ++i) values.push_back(at(0) + (static_cast<Wide>(i) * at(2)));
    }
    return std::vector{Tensor::Vector(splits).Cast(op.Get<DType>("Tsplits")),
                       Tensor::Vector(values).Cast(op[0].dtype())};
  });
}

// [rows, size]. A number that is `size` or more is not counted.
Tensor CountByRow(const HostCall& op, const Dims& lengths, const Tensor& size,
                  const Tensor& weights) {
  const Dims dims = {std::ssize(lengths), ScalarInteger(size, "the size")};
  const Dims numbers = IntegersOf(op[1]);
  if (weights.size() != 0 && weights.size() != op[1].size())
    Fail("shape-mismatch", "the weights are %s, but the values %s", ToString(weights.type()),
         ToString(op[1].type()));
  const bool is_binary = op.attributes.GetOr("binary_output", false);
  CheckRoom(dims);
  Tensor totals = Tensor::Zeros(weights.dtype(), dims);
  InWideType(weights.dtype(), [&]<typename Wide>() {
    const std::vector<Wide> terms = Elements<Wide>(weights);
    for (int64_t row = 0, i = 0; row < dims[0]; ++row) {
      for (const int64_t end = i + lengths[row]; i < end; ++i) {
        if (numbers[i] < 0) Fail("invalid-argument", "a negative number cannot be counted");
        if (numbers[i] >= dims[1]) continue;
        Wide total = 0;
        ReadElements<Wide>(totals, (row * dims[1]) + numbers[i], {&total, 1});
        total = is_binary ? 1 : total + (terms.empty() ? 1 : terms[i]);
        WriteElements<Wide>(totals, (row * dims[1]) + numbers[i], {&total, 1});
      }
    }
  });
  return totals;
}

Tensor CountRagged(const HostCall& op) {
  return CountByRow(op, LengthsFromSplits(op[0], op[1].size()), op[2], op[3]);
}

Tensor CountSparse(const HostCall& op) {
  const Dims shape = IntegersOf(op[2]);
  if (shape.size() > 1)
    return CountByRow(op, LengthsFromRowIds(RowIdsOf(op[0], op[1].size()), shape[0]), op[3], op[4]);
  const Tensor totals = CountByRow(op, {op[1].size()}, op[3], op[4]);
  return totals.Reshaped({totals.size()});
}

const bool kRegistered = RegisterTensorFlowOps({
    {"RaggedTensorToTensor", "Tshape, T, T, num_row_partition_tensors*Tindex -> T", ExpandToTensor},
    {"RaggedTensorToSparse",
     "RAGGED_RANK*Tsplits, T -> sparse_indices:i64, sparse_values:T, sparse_dense_shape:i64",
     ExpandToSparse},
    {"RaggedGather",
     "PARAMS_RAGGED_RANK*Tsplits, Tvalues, Tindices -> "
     "output_nested_splits:OUTPUT_RAGGED_RANK*Tsplits, output_dense_values:Tvalues",
     ExpandGather},
    {"RaggedRange", "T, T, T -> rt_nested_splits:Tsplits=i64, rt_dense_values:T", OnHost(Ranges)},
    {"RaggedBincount", "i64, Tidx, Tidx, T -> T", OnHost(CountRagged)},
    {"SparseBincount", "i64, Tidx, i64, Tidx, T -> T", OnHost(CountSparse)},
});

}  // namespace
}  // namespace sluice::tensorflow
