#include "compiler/specialize/primitive_store.h"

#include <algorithm>

#include "core/limits.h"
#include "ops/complex/complex.h"
#include "ops/primitives/all_reduce.h"

namespace sluice {
namespace {

// A list, or an optional that has no value, only bundles tensors, and nothing evaluates it.
void RequireTensor(Value value) {
  if (value.dtype() == DType::kUnknown)
    Fail("type-mismatch", "a tensor is needed, not a list or an optional value");
}

}  // namespace

std::vector<Value> PrimitiveStore::Apply(Call call) {
  if (std::optional<std::vector<Value>> results = ApplyToComplex(*this, call)) return *results;
  if (call.op->evaluate) std::ranges::for_each(call.inputs, RequireTensor);
  std::vector<TensorType> types;
  if (call.infer || call.op->infer) types = call.infer ? call.infer() : InferTypes(call);
  if (call.op->expand) return call.op->expand({{call.inputs, call.attributes}, *this});
  const BuildContext where = context();
  const Node& node = Insert({.op = call.op,
                             .inputs = std::move(call.inputs),
                             .attributes = std::move(call.attributes),
                             .types = std::move(types),
                             .regions = std::move(call.regions),
                             .region = where.region,
                             .origin = where.origin,
                             .circumstances = where.circumstances});
  limits::kNodes.Check(node.id + 1, "the run's ops expand to");
  if (node.op->evaluate && node.op != &primitive::AllReduceOp() &&
      std::ranges::all_of(node.inputs, [&](Value input) { return IsStatic(input); }))
    static_nodes_.insert(&node);
  if (open_ != nullptr) open_->Note(node);
  if (node.has_effect && node.region == nullptr) effects_.push_back(&node);
  return OutputsOf(node);
}

Tensor PrimitiveStore::Known(Value value) {
  RequireTensor(value);
  if (value.dtype() == kC64) Fail("unsupported-dtype", "complex numbers cannot decide a shape");
  if (open_ != nullptr) return open_->TensorOf(value);
  return know_ ? know_(value) : NodeStore::Known(value);
}

Sizes PrimitiveStore::KnownSymbolically(Value value) {
  RequireTensor(value);
  return open_ != nullptr ? open_->ElementsOf(value) : NodeStore::KnownSymbolically(value);
}

void PrimitiveStore::Seal() {
  know_ = nullptr;
  open_ = nullptr;
  static_nodes_ = {};
}

}  // namespace sluice
