#include "ops/autodiff/sparse_rows.h"

#include <vector>

#include "frontend/node.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice::autodiff {
namespace {

using primitive::Reshape;

constexpr int kMaxDepth = 64;

// The scatters that add up to a tensor of so many rows. Their indices may repeat.
struct Scatters {
  int64_t rows;
  std::vector<Value> indices;
  std::vector<Value> values;

  bool Collect(Value x, int depth) {
    if (primitive::IsZeros(x)) return true;
    const Node& node = *x.node();
    const std::vector<Value>& inputs = node.inputs;
    const auto collect = [&](Value input) {
      return depth < kMaxDepth && ElementCount(SizesOf(input)) == ElementCount(SizesOf(x)) &&
             Collect(input, depth + 1);
    };
    if (node.op->name == "reshape") return collect(inputs[0]);
    if (node.op->name == "add") return collect(inputs[0]) && collect(inputs[1]);
    if (node.op->name == "scatter") {
      indices.push_back(inputs[1]);
      values.push_back(inputs[2]);
      return node.attributes.Get(primitive::kCombinerAttr) == Combine::kAdd &&
             SizeAt(x, 0) == rows && collect(inputs[0]);
    }
    if (node.op->name != "mul" || ElementCount(SizesOf(inputs[1])) != 1) return false;
    const size_t first = values.size();
    if (!collect(inputs[0])) return false;
    for (size_t i = first; i < values.size(); ++i) values[i] = values[i] * Reshape(inputs[1], {});
    return true;
  }
};

Value Rows(Value table, Value indices) {
  const Size count = SizeAt(indices, 0);
  const Size rows = SizeAt(table, 0);
  const Size width = ElementCount(SizesOf(table)) / rows;
  return Reshape(
      primitive::Gather(Reshape(table, {1, 1, rows, width}), Reshape(indices, {1, count})),
      {count, width});
}

// Sorting brings repeats together, and each run is summed into one entry.
SparseRows WithoutRepeats(Value indices, Value values, int64_t rows) {
  const Size count = SizeAt(indices, 0);
  indices = Where(Cast(indices, kU64) < rows, indices, -1);
  const Value order =
      Reshape(primitive::ArgSort(Reshape(indices, {1, count}), /*descending=*/false), {count});
  const Value sorted = Rows(indices, order);
  const Value shifted = primitive::Pad(sorted, primitive::Filled(sorted, -1, {}), {1, 0}, {0, 0});
  const Value starts_run =
      Cast(NotEqual(sorted, primitive::Slice(shifted, {0, 0}, {1, 1}, {count, 1})), kI64);
  const Value entries =
      Reshape(primitive::Cumulative(Reshape(starts_run, {1, count, 1}), Combine::kAdd), {count}) -
      1;
  return {.indices = Reshape(
              primitive::Scatter(primitive::Filled(sorted, -1), entries, sorted, Combine::kReplace),
              {count}),
          .values = primitive::Scatter(primitive::Filled(values, 0), entries, Rows(values, order),
                                       Combine::kAdd)};
}

}  // namespace

Value SparseRows::Pick(Value table) const { return Rows(table, indices); }

Value SparseRows::Put(Value table, Value rows) const {
  const Value matrix = Reshape(table, {table.shape()[0].size(), rows.shape()[1].size()});
  return Reshape(primitive::Scatter(matrix, indices, rows, Combine::kReplace), SizesOf(table));
}

std::optional<SparseRows> AsRows(Value gradient) {
  if (gradient.rank() == 0 || ElementCount(SizesOf(gradient)) == 0) return std::nullopt;
  Scatters scatters = {.rows = gradient.shape()[0].size()};
  if (!scatters.Collect(gradient, 0) || scatters.indices.empty()) return std::nullopt;
  const Value indices = primitive::Concat(scatters.indices, 0);
  const Size count = SizeAt(indices, 0);
  if (count == 0 || 2 * count > scatters.rows) return std::nullopt;
  return WithoutRepeats(indices, primitive::Concat(scatters.values, 0), scatters.rows);
}

}  // namespace sluice::autodiff
