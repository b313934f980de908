#include "ops/matmul.h"

#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/shape_rules.h"

namespace sluice {
namespace {

Shape BatchOf(const Shape& matrices) { return WithoutLastAxes(matrices, 2); }

TensorType InferMatMul(const Inference& op) {
  RequireSameDType(op.inputs);
  RequireDType(op[0], Accepts::kNumbers);
  RequireMinimumRank(op[0], 2, "the left operand");
  RequireMinimumRank(op[1], 2, "the right operand");
  const Shape& a = op[0].shape;
  const Shape& b = op[1].shape;
  if (!Unify(a[-1], b[-2])) {
    Fail("shape-mismatch", "cannot multiply %s by %s: %s against %s", ToString(op[0]),
         ToString(op[1]), CountOf(a[-1].size(), "column"), CountOf(b[-2].size(), "row"));
  }
  if (!a.has_rank() || !b.has_rank()) return {op[0].dtype};
  std::vector<Dim> dims = BroadcastShapes(BatchOf(a), BatchOf(b)).dims();
  dims.insert(dims.end(), {a[-2], b[-1]});
  return {op[0].dtype, dims};
}

Value ExpandMatMul(const Expansion& op) {
  const Sizes batch =
      BroadcastShapes(BatchOf(op[0].shape()), BatchOf(op[1].shape())).symbolic_sizes();
  const Size m = SizeAt(op[0], -2);
  const Size k = SizeAt(op[0], -1);
  const Size n = SizeAt(op[1], -1);
  const auto batched = [&](Size rows, Size columns) {
    Sizes sizes = batch;
    sizes.insert(sizes.end(), {rows, columns});
    return sizes;
  };
  // With one right-hand matrix for all, the batch is just more rows.
  const Size count = ElementCount(batch);
  const bool shared = ElementCount(BatchOf(op[1].shape()).symbolic_sizes()) == 1;
  const Value a = primitive::Reshape(primitive::Broadcast(op[0], batched(m, k)),
                                     shared ? Sizes{1, count * m, k} : Sizes{count, m, k});
  const Value b =
      shared ? primitive::Reshape(op[1], {1, k, n})
             : primitive::Reshape(primitive::Broadcast(op[1], batched(k, n)), {count, k, n});
  return primitive::Reshape(primitive::MatMul(a, b), batched(m, n));
}

const OpDef& kMatMul = RegisterComposite("MatMul", {}, InferMatMul, ExpandMatMul);

}  // namespace

Value MatMul(Operand a, Operand b, Location location) {
  return Apply(kMatMul, {std::move(a), std::move(b)}, {}, location);
}

}  // namespace sluice
