// The part of the specialiser that follows a loop iteration by iteration, on the data of one run,
// when its shapes change or depend on what it carries.

#include <algorithm>

#include "compiler/specialize/specializer.h"
#include "core/concurrency/interruption.h"
#include "core/limits.h"
#include "frontend/control_ops.h"
#include "frontend/provenance.h"
#include "ops/autodiff/gradient_ops.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

uint64_t ConditionsAround(const Node& node) {
  uint64_t count = 0;
  for (const Region* region = node.region; region != nullptr; region = region->parent)
    count += region->condition.node() != nullptr ? 1 : 0;
  return count;
}

}  // namespace

void Specializer::ExpandOrUnrollLoop(const Owner& loop) {
  limits::kConditionNesting.Check(ConditionsAround(loop.node), "loops in loops' conditions nest");
  const bool is_while = loop.node.op == &WhileOp();
  const Value enter = is_while ? AskCondition(loop, Carried(loop.node, loop.node.inputs)) : Value();
  const auto expand = [&] { is_while ? ExpandWhile(loop, enter) : ExpandScan(loop); };
  if (!IsEager()) return expand();

  // The attempt may be thrown away, so no effect from before it may be left to run during it.
  Compute({});
  const VariableVersions versions = versions_;
  const int64_t earlier = std::ssize(failures_);
  try {
    expand();
    if (std::ssize(failures_) == earlier) return;
  } catch (const Error& error) {
    failures_.push_back({&loop.node, error.diagnostics().front()});
  } catch (const Skipped&) {
    if (std::ssize(failures_) == earlier) throw;
  }
  const auto needs_data = [](const Failure& failure) {
    return failure.diagnostic.code == kDynamicShape;
  };
  if (std::none_of(failures_.begin() + earlier, failures_.end(), needs_data)) throw Skipped();
  if (HoldsGradients(loop.node)) throw Skipped();
  failures_.resize(earlier);
  // The loop's nodes remember the versions of the attempt, so those keep their numbers.
  for (const Node* write : loop.writes)
    versions_.Add(VariableOf(*write), versions.Latest(VariableOf(*write)), write);
  is_while ? UnrollWhile(loop, enter) : UnrollScan(loop);
}

// Unrolled, such a gradient would run on into the earlier iterations.
bool Specializer::HoldsGradients(const Node& node) const {
  return !internal::SourcesOfDerivative(node).empty() ||
         std::ranges::any_of(node.regions, [&](const Region* region) {
           return std::ranges::any_of(needed_.NodesIn(region),
                                      [&](const Node* inner) { return HoldsGradients(*inner); });
         });
}

void Specializer::UnrollWhile(const Owner& loop, Value enter) {
  std::vector<Value> carried = Carried(loop.node, loop.node.inputs);
  for (int64_t step = 0; store_->Known(enter).item<bool>(); ++step) {
    const ContextChange turn = InIteration(*store_, loop.node, store_->Constant(step));
    carried = Iterate(loop, carried);
    enter = AskCondition(loop, carried);
  }
  BindOutputs(loop.node, carried);
}

void Specializer::UnrollScan(const Owner& loop) {
  const Node& node = loop.node;
  const int64_t length = LengthOf(node);
  const bool reverse = node.attributes.Get(kReverseScanAttr);
  std::vector<Value> carried = Carried(node, node.inputs);
  std::map<int, std::vector<Operand>> outputs;
  for (auto i = static_cast<int>(carried.size()); i < std::ssize(node.types); ++i) {
    if (needed_.Contains({&node, i})) outputs[i];
  }
  for (int64_t step = 0; step < length; ++step) {
    const ContextChange turn = InIteration(*store_, node, store_->Constant(step));
    BindElements(node, store_->Constant(reverse ? length - 1 - step : step));
    carried = Iterate(loop, carried);
    for (auto& [i, elements] : outputs) elements.emplace_back(Lookup(node.regions[0]->results[i]));
  }
  BindOutputs(node, carried);
  for (auto& [i, elements] : outputs) {
    if (elements.empty())
      Fail("shape-mismatch", "with no steps, the shape of output %d is not known", i);
    if (reverse) std::ranges::reverse(elements);
    Bind({&node, i}, Stack(elements));
  }
}

std::vector<Value> Specializer::Carried(const Node& loop, const std::vector<Value>& values) const {
  std::vector<Value> carried(CarriedCount(loop));
  for (size_t i = 0; i < carried.size(); ++i) {
    if (needed_.Contains(loop.regions[0]->arguments[i])) carried[i] = Lookup(values[i]);
  }
  return carried;
}

std::vector<Value> Specializer::Iterate(const Owner& loop, const std::vector<Value>& carried) {
  Interruption::Check();
  const Region& body = *loop.node.regions[0];
  for (size_t i = 0; i < carried.size(); ++i) {
    if (carried[i].node() != nullptr) Bind(body.arguments[i], carried[i]);
  }
  ExpandNodes(&body, AfterWrites(loop));
  if (!failures_.empty()) throw Skipped();
  return Carried(loop.node, body.results);
}

void Specializer::BindOutputs(const Node& loop, const std::vector<Value>& carried) {
  for (int i = 0; i < std::ssize(carried); ++i) {
    if (carried[i].node() != nullptr) Bind({&loop, i}, carried[i]);
  }
}

}  // namespace sluice
