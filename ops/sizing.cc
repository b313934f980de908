#include "ops/sizing.h"

#include "frontend/node_store.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/ranges.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kStepAttr("step");

const OpDef& kSizeAlong = RegisterComposite(
    "SizeAlong", {kAxisAttr},
    [](const Inference& op) {
      if (op[0].shape.has_rank()) NormalizeAxis(op.Get(kAxisAttr), op[0].shape.rank());
      return TensorType{kI64, {}};
    },
    [](const Expansion& op) {
      return primitive::SizeValue(op.store, SizeAt(op[0], op.Get(kAxisAttr)));
    });

void RequireIntegerScalars(std::span<const TensorType> types, std::string_view role) {
  for (const TensorType& type : types) {
    if (IsInteger(type.dtype) && type.shape.Admits({})) continue;
    Fail(IsInteger(type.dtype) ? "shape-mismatch" : "type-mismatch",
         "%s must be an integer scalar, not %s", role, ToString(type));
  }
}

// The attribute `shape` has what is known of the sizes before a run.
TensorType InferSized(const Inference& op) {
  const DType dtype = op[0].dtype;
  RequireIntegerScalars(op.inputs.subspan(1), "a size");
  return {dtype, op.Get(kShapeAttr)};
}

Sizes SizesGiven(const Expansion& op) {
  Sizes sizes;
  for (const Value size : op.inputs.subspan(1)) sizes.push_back(op.KnownSymbolically(size)[0]);
  return sizes;
}

const OpDef& kReshapeTo =
    RegisterComposite("ReshapeToSizes", {kShapeAttr}, InferSized,
                      [](const Expansion& op) { return Reshape(op[0], Shape(SizesGiven(op))); });
const OpDef& kBroadcastTo =
    RegisterComposite("BroadcastToSizes", {kShapeAttr}, InferSized,
                      [](const Expansion& op) { return BroadcastToSizes(op[0], SizesGiven(op)); });

const OpDef& kRange = RegisterComposite(
    "Range", {kShapeAttr, kStepAttr},
    [](const Inference& op) {
      RequireIntegerScalars(op.inputs, "a range's end");
      RequireSameDType(op.inputs);
      if (op.Get(kStepAttr) == 0) Fail("invalid-argument", "a range's step cannot be zero");
      return TensorType{op[1].dtype, op.Get(kShapeAttr)};
    },
    [](const Expansion& op) {
      return IntegerRange(op, op[0], op[1],
                          op.Constant(Tensor(op.Get(kStepAttr)).Cast(op[0].dtype())));
    });

std::optional<int64_t> NumberIn(const Operand& operand) {
  const std::optional<Tensor>& tensor = operand.tensor();
  if (!tensor || tensor->rank() != 0 || !IsInteger(tensor->dtype())) return std::nullopt;
  return tensor->Cast(kI64).item<int64_t>();
}

Dim DimOf(const Operand& size) {
  if (const std::optional<int64_t> number = NumberIn(size)) return *number;
  const Node* node = size.value().node();
  if (node == nullptr || node->op != &kSizeAlong || node->defect) return {};
  return node->inputs[0].shape()[node->attributes.Get(kAxisAttr)];
}

Value ApplySized(const OpDef& op, Value x, const std::vector<Operand>& sizes, Location location) {
  std::vector<Operand> operands = {x};
  std::vector<DType> types = {x.dtype()};
  std::vector<Dim> dims;
  for (const Operand& size : sizes) {
    operands.push_back(size);
    types.push_back(CommonDType({size}));
    dims.push_back(DimOf(size));
  }
  return Apply(op, Materialize(operands, types, location), {{kShapeAttr, Shape(dims)}}, location);
}

}  // namespace

Value SizeAlong(Value x, int64_t axis, Location location) {
  return Apply(kSizeAlong, {x}, {{kAxisAttr, axis}}, location);
}

Value internal::ReshapeToValues(Value x, const std::vector<Operand>& sizes, Location location) {
  return ApplySized(kReshapeTo, x, sizes, location);
}

Value internal::BroadcastToValues(Value x, const std::vector<Operand>& sizes, Location location) {
  return ApplySized(kBroadcastTo, x, sizes, location);
}

Value Range(const Graph& graph, const Operand& start, const Operand& stop, int64_t step,
            Location location) {
  const std::optional<int64_t> first = NumberIn(start);
  const std::optional<int64_t> last = NumberIn(stop);
  Dim length;
  if (first == 0 && step == 1) length = DimOf(stop);
  if (first && last && step != 0) length = IntegerStepCount(*first, *last, step);
  const DType dtype = first && last ? kI64 : CommonDType({start, stop});
  NodeStore& store = NodeStore::Of(graph);
  return Apply(
      kRange, {store.Materialize(start, dtype, location), store.Materialize(stop, dtype, location)},
      {{kStepAttr, step}, {kShapeAttr, Shape{length}}}, location);
}

Value Range(Value count, Location location) {
  return count.node() != nullptr ? Range(Graph::Of(count), 0, count, 1, location) : count;
}

}  // namespace sluice
