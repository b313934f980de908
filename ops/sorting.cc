#include "ops/sorting.h"

#include "ops/by_sizes.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kKAttr("k");
constexpr Attr<bool> kDescendingAttr("descending");

Types InferSorted(const Inference& op) {
  RequireMinimumRank(op[0], 1);
  Shape shape = op[0].shape;
  if (op.Has(kKAttr)) {
    const int64_t k = op.Get(kKAttr);
    if (k < 0 || (shape[-1].is_known() && k > shape[-1].symbolic_size())) {
      Fail("shape-mismatch", "cannot take the top %d of each row of %s", k, ToString(op[0]));
    }
    shape = WithDim(shape, -1, k);
  }
  return std::vector<TensorType>{{op[0].dtype, shape}, {kI64, shape}};
}

Values ExpandSorted(const Expansion& op) {
  Sizes sizes = SizesOf(op[0]);
  const Size rows = Product(sizes, 0, sizes.size() - 1);
  const Size width = sizes.back();
  if (op.Has(kKAttr)) sizes.back() = op.Get(kKAttr);
  const Value matrix = primitive::Reshape(op[0], {rows, width});
  const Value order =
      SliceBySizes(primitive::ArgSort(matrix, op.Get(kDescendingAttr)), 1, 0, sizes.back());
  const Value values =
      width == 0 ? matrix
                 : primitive::Gather(primitive::Reshape(matrix, {rows, 1, width, 1}), order);
  return std::vector{primitive::Reshape(values, sizes), primitive::Reshape(order, sizes)};
}

const OpDef& kSort = RegisterComposite("Sort", {kDescendingAttr}, InferSorted, ExpandSorted);
const OpDef& kTopK =
    RegisterComposite("TopK", {kDescendingAttr, kKAttr}, InferSorted, ExpandSorted);

}  // namespace

Sorted Sort(Value x, Order order, Location location) {
  const auto outputs =
      ApplyMany(kSort, {x}, {{kDescendingAttr, order == Order::kDescending}}, 2, location);
  return {outputs[0], outputs[1]};
}

Sorted TopK(Value x, int64_t k, Location location) {
  const auto outputs = ApplyMany(kTopK, {x}, {{kDescendingAttr, true}, {kKAttr, k}}, 2, location);
  return {outputs[0], outputs[1]};
}

}  // namespace sluice
