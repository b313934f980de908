#include "compiler/specialize/primitive_store.h"

#include <algorithm>

#include "compiler/specialize/specialization.h"
#include "core/limits.h"
#include "core/support/selectors.h"
#include "frontend/basic_ops.h"
#include "ops/complex/complex.h"
#include "ops/lists/list.h"
#include "ops/primitives/all_reduce.h"
#include "ops/primitives/math.h"
#include "ops/strings/rules.h"

namespace sluice {
namespace {

// A list, or an optional that has no value, only bundles tensors, and nothing evaluates it.
void RequireTensor(Value value) {
  if (value.dtype() == DType::kUnknown)
    Fail("type-mismatch", "a tensor is needed, not a list or an optional value");
}

bool HasOpenStrings(const TensorType& type) {
  return type.dtype == kString && !AreConstant(type.shape.symbolic_sizes());
}

// With this code, a session cuts the run here.
[[noreturn]] void FailAsHostOp() {
  throw Error(Diagnostic{
      .code = "unsupported-dynamic-shape",
      .message = "the host computes this op in each run, as it does all that take or give strings",
      .help = "`Session::Run` and `sluice run` can; to compile the rest, feed the op's results"});
}

}  // namespace

std::vector<Value> PrimitiveStore::Apply(Call call) {
  CheckAttributes(*call.op, call.attributes);
  if (std::optional<std::vector<Value>> results = ApplyToComplex(*this, call)) return *results;
  if (MakesEmptyString(call)) return {Constant(Tensor::String(""))};
  if (call.op->evaluate) std::ranges::for_each(call.inputs, RequireTensor);
  std::vector<TensorType> types;
  if (call.op->expand && call.op->infer && std::ranges::any_of(call.inputs, IsList)) {
    // A list has no element type here, so neither may the results. The rule still checks the rest.
    for (const Value input : call.inputs) types.push_back(input.type());
    call.op->infer({types, call.attributes});
  } else if (call.infer || call.op->infer) {
    types = call.infer ? call.infer() : InferTypes(call);
  }
  if (call.op->expand) return call.op->expand({{call.inputs, call.attributes}, *this});
  // A host op gives a constant shape, so it must not be made for one value of an open size.
  if (open_ != nullptr && std::ranges::any_of(types, HasOpenStrings)) FailAsHostOp();
  if (auto results = ApplyToStrings(*this, call, types)) return *std::move(results);
  const BuildContext where = context();
  const Node& node = Insert({.op = call.op,
                             .inputs = std::move(call.inputs),
                             .attributes = std::move(call.attributes),
                             .types = std::move(types),
                             .regions = std::move(call.regions),
                             .region = where.region,
                             .origin = where.origin,
                             .provenance = where.provenance});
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
  if (value.dtype() == kString) return ToHost(value);
  if (open_ != nullptr) return open_->TensorOf(value);
  return know_ ? know_(value) : NodeStore::Known(value);
}

Sizes PrimitiveStore::KnownSymbolically(Value value) {
  RequireTensor(value);
  if (open_ == nullptr) return NodeStore::KnownSymbolically(value);
  if (const auto count = counts_.find(KeyOf(value)); count != counts_.end()) return {count->second};
  try {
    return open_->ElementsOf(value);
  } catch (const Error& error) {
    if (!stage_ || !NeedsData(error) || !IsInteger(value.dtype()) ||
        !Same(ElementCount(value.shape().symbolic_sizes()), 1))
      throw;
  }
  return {counts_[KeyOf(value)] = Select({support::Selector::kCount, {Cast(value, kI64)}}).count};
}

Selected PrimitiveStore::Select(const SelectorCall& call) {
  const bool is_data = !std::ranges::all_of(call.operands, [&](Value x) { return IsStatic(x); });
  return stage_ && is_data && context().region == nullptr ? stage_(call) : NodeStore::Select(call);
}

bool PrimitiveStore::Speculates() {
  could_speculate_ |= open_ != nullptr && context().region == nullptr;
  return speculates_ && open_ != nullptr && context().region == nullptr;
}

// Unlike `Known`, it never has a plan made for one value of a feed or of an open size.
Tensor PrimitiveStore::ToHost(Value value) {
  RequireTensor(value);
  if (value.dtype() == kC64) Fail("unsupported-dtype", "complex numbers cannot be used here");
  const bool is_constant = IsStatic(value) && (open_ == nullptr || !open_->IsFromSizes(value));
  if (!HasData() && !(is_constant && AreConstant(value.shape().symbolic_sizes()))) FailAsHostOp();
  return know_(value);
}

// As a constant, a result would make all that follows it a weight, which no kernel computes.
Value PrimitiveStore::FromHost(Tensor tensor) {
  if (!HasData()) return Constant(std::move(tensor));
  const Value given(
      &Insert({.op = &PlaceholderOp(), .types = {tensor.type()}, .origin = context().origin}), 0);
  run_->Remember(given, std::move(tensor));
  return given;
}

void PrimitiveStore::Seal() {
  run_ = nullptr;
  know_ = nullptr;
  stage_ = nullptr;
  open_ = nullptr;
  static_nodes_ = {};
}

}  // namespace sluice
