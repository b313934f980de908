#include "ops/debugging.h"

#include <unordered_set>

#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "frontend/run_checks.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice {
namespace {

const OpDef& kPrint = RegisterOp({
    .name = "Print",
    .attributes = {primitive::kMessageAttr},
    .infer = [](const Inference& op) { return op[0]; },
    .expand =
        [](const Expansion& op) {
          primitive::Print(op.store, op.Get(primitive::kMessageAttr),
                           {op.inputs.begin(), op.inputs.end()});
          return op[0];
        },
    .role = Role::kEffect,
    .is_observable = true,
});

const OpDef& kAssert = RegisterOp({
    .name = "Assert",
    .attributes = {primitive::kMessageAttr},
    .infer =
        [](const Inference& op) {
          RequireDType(op[0], Accepts::kOnlyBool, "the condition");
          return op[0];
        },
    .expand =
        [](const Expansion& op) {
          primitive::Assert(All(op[0]), "assertion-failed", op.Get(primitive::kMessageAttr),
                            {op.inputs.begin() + 1, op.inputs.end()});
          return op[0];
        },
    .role = Role::kEffect,
});

// Those that nothing uses or names, and whose operands this run computes.
std::vector<Diagnostic> FindUnusedEffects(const Dependencies& needed) {
  if (needed.nodes().empty()) return {};
  const NodeStore& store = *needed.nodes().front()->store;
  const std::vector<const Node*> nodes = store.nodes();
  std::unordered_set<const Node*> unused;
  for (const Node* node : nodes) {
    if ((node->op == &kPrint || node->op == &kAssert) && node->region == nullptr && !node->defect &&
        !needed.Contains(*node))
      unused.insert(node);
    if (unused.empty()) continue;
    for (const Value input : node->inputs) unused.erase(input.node());
    for (const Node* input : node->control_inputs) unused.erase(input);
    for (const Region* region : node->regions) {
      for (const Value result : region->results) unused.erase(result.node());
    }
  }
  if (unused.empty()) return {};
  for (const Value output : store.outputs()) unused.erase(output.node());
  for (const Signature& signature : store.signatures()) {
    for (const auto& [key, value] : signature.outputs) unused.erase(value.node());
    for (const Effect& target : signature.targets) unused.erase(target.value().node());
  }
  std::unordered_set<ValueKey> used;  // With those that are fed.
  for (const Node* node : needed.nodes()) {
    for (const Value input : node->inputs) used.insert(KeyOf(input));
  }
  std::vector<Diagnostic> warnings;
  for (const Node* effect : nodes) {
    if (!unused.contains(effect)) continue;
    // Its condition is made for it alone, so what counts is that it watches this run and needs no
    // more.
    const auto is_computed = [&](Value value) {
      return needed.Contains(value) || used.contains(KeyOf(value));
    };
    const Dependencies own({}, {effect}, {.is_given = is_computed});
    const auto watches = [&](const Node* node) {
      return std::ranges::any_of(node->inputs, is_computed);
    };
    const auto needs_more = [&](const Node* node) {
      return node->op == &PlaceholderOp() || node->op->role == Role::kHost;
    };
    if (std::ranges::none_of(own.nodes(), watches) || std::ranges::any_of(own.nodes(), needs_more))
      continue;
    warnings.push_back(Blame(
        *effect, {.code = "unused-effect",
                  .message = "`" + effect->name +
                             "` will not run, as nothing uses it and it is no target of this run",
                  .help = "use what it returns, as in `After({effect}, value)`, or pass it as a "
                          "target; if only other runs are meant to, give it a name"}));
  }
  return warnings;
}

[[maybe_unused]] const bool kRegistered = RegisterRunCheck(FindUnusedEffects);

}  // namespace

Effect Print(const std::string& message, const std::vector<Value>& values, Location location) {
  return Apply(kPrint, {values.begin(), values.end()}, {{primitive::kMessageAttr, message}},
               location);
}

Value Print(Value x, const std::string& message, Location location) {
  return Print(message, {x}, location).value();
}

Effect Assert(Value condition, const std::string& message, const std::vector<Value>& values,
              Location location) {
  std::vector<Operand> operands = {condition};
  operands.insert(operands.end(), values.begin(), values.end());
  return Apply(kAssert, operands, {{primitive::kMessageAttr, message}}, location);
}

}  // namespace sluice
