#include "importers/tensorflow/ops/host_arguments.h"

#include <algorithm>

#include "core/elements.h"
#include "core/limits.h"
#include "frontend/node_store.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

void RequireOneElement(const Tensor& tensor, std::string_view role) {
  if (tensor.size() != 1)
    Fail("shape-mismatch", "%s must be a scalar, not %s", role, ToString(tensor.type()));
}

}  // namespace

const std::string& ScalarText(const Tensor& tensor, std::string_view role) {
  RequireOneElement(tensor, role);
  return tensor.strings()[0];
}

int64_t ScalarInteger(const Tensor& tensor, std::string_view role) {
  RequireOneElement(tensor, role);
  return IntegersOf(tensor)[0];
}

Dims IntegersOf(const Tensor& tensor) { return Elements<int64_t>(tensor); }

std::vector<std::string> TextsOf(const Attributes& attributes, std::string_view name) {
  const auto entry = std::ranges::find(attributes.entries(), name, &Attributes::Entry::name);
  if (entry == attributes.entries().end() || std::holds_alternative<Dims>(entry->value)) return {};
  return attributes.Get<std::vector<std::string>>(name);
}

std::vector<DType> DTypesOf(const Attributes& attributes, std::string_view name) {
  std::vector<DType> dtypes;
  for (const std::string& each : TextsOf(attributes, std::string(name) + ".types"))
    dtypes.push_back(DTypeNamed(each).value_or(DType::kUnknown));
  return dtypes;
}

Dims LengthsFromSplits(const Tensor& splits, int64_t total) {
  const Dims starts = IntegersOf(splits);
  if (splits.rank() != 1 || starts.empty() || starts.front() != 0 || starts.back() != total ||
      !std::ranges::is_sorted(starts)) {
    Fail("invalid-argument", "the row splits must rise from 0 to %d, but are %s", total,
         ToString(splits));
  }
  Dims lengths;
  for (size_t i = 1; i < starts.size(); ++i) lengths.push_back(starts[i] - starts[i - 1]);
  return lengths;
}

Dims LengthsFromRowIds(const Dims& ids, int64_t rows) {
  if (!std::ranges::is_sorted(ids) || (!ids.empty() && (ids.front() < 0 || ids.back() >= rows)))
    Fail("invalid-argument", "the rows of the values must be in order, and in [0, %d)", rows);
  limits::kUnpackedBytes.Check(StoredBytes(kI64, {rows}), "the lengths of the rows take");
  Dims lengths(rows);
  for (const int64_t id : ids) ++lengths[id];
  return lengths;
}

Dims RowIdsOf(const Tensor& indices, int64_t count) {
  if (indices.rank() != 2 || indices.dims()[0] != count || indices.dims()[1] == 0) {
    Fail("shape-mismatch", "the indices must have a row for each of %s, but are %s",
         CountOf(count, "value"), ToString(indices.type()));
  }
  Dims ids(count);
  for (int64_t i = 0; i < count; ++i) ids[i] = indices.data<int64_t>()[i * indices.dims()[1]];
  return ids;
}

std::vector<Tensor> AsSparse(const std::vector<Dims>& levels, Tensor values) {
  Dims shape = {std::ssize(levels.front())};
  Dims indices = AxisRange(0, shape[0]);
  for (const Dims& lengths : levels) {
    const int64_t rank = std::ssize(shape);
    Dims deeper;
    for (int64_t row = 0; row < std::ssize(lengths); ++row) {
      for (int64_t i = 0; i < lengths[row]; ++i) {
        std::copy_n(indices.begin() + (row * rank), rank, std::back_inserter(deeper));
        deeper.push_back(i);
      }
    }
    indices = std::move(deeper);
    shape.push_back(lengths.empty() ? 0 : std::ranges::max(lengths));
  }
  const int64_t rank = std::ssize(shape);
  return {Tensor::Of({std::ssize(indices) / rank, rank}, indices), std::move(values),
          Tensor::Vector(shape)};
}

Value TakeRows(Value x, const Dims& positions) {
  RequireMinimumRank(x.type(), 1, "the values");
  if (positions.empty()) return Slice(x, 0, {0, 0});
  Sizes sizes = SizesOf(x);
  const Value table = primitive::Reshape(x, {1, 1, sizes[0], Product(sizes, 1, sizes.size())});
  const Value picks = x.node()->store->FromHost(Tensor::Of({1, std::ssize(positions)}, positions));
  sizes[0] = std::ssize(positions);
  return primitive::Reshape(primitive::Gather(table, picks), sizes);
}

}  // namespace sluice::tensorflow
