#include "ops/ensure_shape.h"

#include "frontend/op_def.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

TensorType InferEnsureShape(const Inference& op) {
  const Shape& known = op[0].shape;
  const auto& wanted = op.Get(kShapeAttr);
  if (!known.has_rank() || !wanted.has_rank())
    return {op[0].dtype, known.has_rank() ? known : wanted};
  std::vector<Dim> dims;
  for (int axis = 0; axis < wanted.rank(); ++axis) {
    if (const std::optional<Dim> dim = Unify(wanted[axis], known[axis])) dims.push_back(*dim);
  }
  if (known.rank() != wanted.rank() || std::ssize(dims) != wanted.rank()) {
    Fail("shape-mismatch", "the value must have the shape %s, but is %s", ToString(wanted),
         ToString(op[0]));
  }
  return {op[0].dtype, dims};
}

const OpDef& kEnsureShape = RegisterComposite("EnsureShape", {kShapeAttr}, InferEnsureShape,
                                              [](const Expansion& op) { return op[0]; });

}  // namespace

Value EnsureShape(Value x, const Shape& shape, Location location) {
  return Apply(kEnsureShape, {x}, {{kShapeAttr, shape}}, location);
}

}  // namespace sluice
