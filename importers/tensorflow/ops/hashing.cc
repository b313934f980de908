// Hashing into buckets, and crosses of features.

#include "ops/strings/hashing.h"
#include "core/limits.h"
#include "importers/tensorflow/ops/host_arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/strings/numbers.h"

namespace sluice::tensorflow {
namespace {

using Hash = std::function<uint64_t(std::string_view)>;

constexpr uint64_t kLegacySeed = 0xde'cafc'affe;

Hash KeyedHash(const Dims& key) {
  if (key.size() != 2) Fail("invalid-argument", "a key has 2 numbers, not %d", key.size());
  return [key](std::string_view text) {
    return SipHash({static_cast<uint64_t>(key[0]), static_cast<uint64_t>(key[1])}, text);
  };
}

Tensor Buckets(const HostCall& op, const Hash& hash) {
  const int64_t buckets = op.Get<int64_t>("num_buckets");
  if (buckets < 1) Fail("invalid-argument", "there cannot be %d buckets", buckets);
  return MapToNumbers<int64_t>(op[0], [&](std::string_view text) { return hash(text) % buckets; });
}

// The inputs are the indices, the values and the shapes of `N` sparse columns, the dense columns,
// and then so many settings.
std::vector<Ragged> ColumnsOf(const HostCall& op, size_t settings) {
  const size_t sparse = op.attributes.GetOr<int64_t>("N", 0);
  std::vector<Ragged> columns;
  for (size_t i = 0; i < sparse; ++i) {
    const Tensor& values = op[sparse + i];
    const Dims shape = IntegersOf(op[(2 * sparse) + i]);
    if (shape.size() != 2)
      Fail("shape-mismatch", "a column must be a matrix, not %s", ToString(shape));
    columns.push_back({values, LengthsFromRowIds(RowIdsOf(op[i], values.size()), shape[0])});
  }
  for (size_t i = 3 * sparse; i + settings < op.inputs.size(); ++i) {
    if (op[i].rank() != 2)
      Fail("shape-mismatch", "a column must be a matrix, not %s", ToString(op[i].type()));
    StringBytes(op[i].dims()[0], 0);
    columns.push_back({op[i], Dims(op[i].dims()[0], op[i].dims()[1])});
  }
  if (columns.empty()) Fail("invalid-argument", "there is nothing to cross");
  for (const Ragged& column : columns) {
    if (column.lengths.size() == columns[0].lengths.size()) continue;
    Fail("shape-mismatch", "the columns differ in their number of rows: %d and %d",
         columns[0].lengths.size(), column.lengths.size());
  }
  return columns;
}

// Calls `add` for each way to take one value of every column from one row, with their positions.
// The last column varies fastest. Gives how many there are in each row.
Dims ForEachCross(const std::vector<Ragged>& columns, absl::FunctionRef<void(const Dims&)> add) {
  Dims counts;
  Dims firsts(columns.size());
  Dims lengths(columns.size());
  Dims positions(columns.size());
  int64_t total = 0;
  for (size_t row = 0; row < columns[0].lengths.size(); ++row) {
    for (size_t i = 0; i < columns.size(); ++i)
      firsts[i] += std::exchange(lengths[i], columns[i].lengths[row]);
    StringBytes(total += counts.emplace_back(ElementCount(lengths)), 0);
    for (int64_t cross = 0; cross < counts.back(); ++cross) {
      int64_t rest = cross;
      for (size_t i = columns.size(); i-- > 0; rest /= lengths[i])
        positions[i] = firsts[i] + (rest % lengths[i]);
      add(positions);
    }
  }
  return counts;
}

Tensors JoinedCrosses(std::vector<Ragged> columns, std::string_view separator) {
  for (Ragged& column : columns) {
    if (column.values.dtype() != kString) column.values = FormatNumbers(column.values);
  }
  StringsBuilder crosses;
  std::vector<std::string_view> parts(columns.size());
  const Dims counts = ForEachCross(columns, [&](const Dims& positions) {
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = columns[i].values.strings()[positions[i]];
    crosses.Add(Join(parts, separator));
  });
  return AsSparse({counts}, std::move(crosses).Finish());
}

// The columns hold hashes.
Tensors HashedCrosses(const std::vector<Ragged>& columns, uint64_t start, int64_t buckets) {
  Dims crosses;
  const Dims counts = ForEachCross(columns, [&](const Dims& positions) {
    uint64_t hash = start;
    for (size_t i = 0; i < columns.size(); ++i)
      hash = ExtendHash(hash, columns[i].values.data<uint64_t>()[positions[i]]);
    crosses.push_back(static_cast<int64_t>(hash % (buckets > 0 ? buckets : INT64_MAX)));
  });
  return AsSparse({counts}, Tensor::Vector(crosses));
}

// An integer is its own hash.
Tensor HashesOf(const Tensor& values) {
  return values.dtype() == kString ? MapToNumbers<uint64_t>(values, FarmFingerprint)
                                   : values.Cast(kU64);
}

Tensors Cross(const HostCall& op) {
  std::vector<Ragged> columns = ColumnsOf(op, 0);
  if (!op.Get<bool>("hashed_output")) return JoinedCrosses(std::move(columns), "_X_");
  for (Ragged& column : columns) column.values = HashesOf(column.values);
  return HashedCrosses(columns, op.Get<int64_t>("hash_key"), op.Get<int64_t>("num_buckets"));
}

Tensors CrossWithSeparator(const HostCall& op) {
  return JoinedCrosses(ColumnsOf(op, 1), ScalarText(op.inputs.back(), "the separator"));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"StringToHashBucket", "string -> i64", OnHost([](const HostCall& op) {
       return Buckets(op, [](std::string_view text) { return MurmurHash(kLegacySeed, text); });
     })},
    {"StringToHashBucketFast", "string -> i64",
     OnHost([](const HostCall& op) { return Buckets(op, FarmFingerprint); })},
    {"StringToHashBucketStrong", "string -> i64",
     OnHost([](const HostCall& op) { return Buckets(op, KeyedHash(op.Get<Dims>("key"))); })},
    {"SparseCross",
     "N?*i64, sparse_types..., N?*i64, dense_types... -> "
     "output_indices:i64, output_values:out_type, output_shape:i64",
     OnHost(Cross)},
    {"SparseCrossV2",
     "N?*i64, sparse_types..., N?*i64, dense_types..., string -> "
     "output_indices:i64, output_values:string, output_shape:i64",
     OnHost(CrossWithSeparator)},
});

}  // namespace
}  // namespace sluice::tensorflow
