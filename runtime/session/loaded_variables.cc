#include "runtime/session/loaded_variables.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "compiler/check/missing_feeds.h"
#include "frontend/state_ops.h"

namespace sluice {
namespace {

constexpr size_t kMaxDescribed = 8;

bool IsUnset(const Node& node, VariableStore& states) {
  return node.op->role == Role::kVariable && !node.defect && !HasInitializer(node) &&
         TestedVariable(node) == nullptr && !states.StateOf(node).has_value();
}

}  // namespace

Diagnostic Uninitialized(const std::vector<const Node*>& variables, VariableStore& states,
                         const NeededNodes* needed) {
  Diagnostic diagnostic = {.code = "uninitialized-variable",
                           .message = absl::StrFormat("%s %s needed, but %s no value",
                                                      CountOf(std::ssize(variables), "variable"),
                                                      variables.size() == 1 ? "is" : "are",
                                                      variables.size() == 1 ? "has" : "have")};
  std::vector<std::string> initializers;
  for (const Node* variable : variables) {
    const std::string type = ToString(variable->types[0]);
    if (diagnostic.subjects.size() < kMaxDescribed) {
      Subject& subject = diagnostic.subjects.emplace_back(SubjectOf(*variable, type));
      if (needed != nullptr) subject.needed_by = needed->ChainTo(*variable);
    } else {
      diagnostic.subjects.push_back({.node = variable->name, .summary = type});
    }
    const auto op = variable->attributes.Get(kInitializerAttr);
    if (!op.empty() && std::ranges::count(initializers, op) == 0) initializers.push_back(op);
    const std::string failure = states.FailureOf(*variable);
    if (!failure.empty() && diagnostic.notes.empty())
      diagnostic.notes.push_back("an earlier run was to initialise `" + variable->name +
                                 "`, but failed: " + failure);
  }
  diagnostic.help = "restore a checkpoint (`--checkpoint`, or `LoadOptions::checkpoint`)";
  if (!initializers.empty())
    diagnostic.help += ", or first run `" + absl::StrJoin(initializers, "` and `") + "` (`--init`)";
  Request initializing;
  for (const std::string& name : initializers) {
    const Node* op = variables[0]->store->Find(name);
    if (op != nullptr && op->region == nullptr) initializing.targets.push_back(op);
  }
  for (const Value feed : MissingFeeds(initializing, NeededNodes(initializing), nullptr)) {
    diagnostic.related.push_back(
        SubjectOf(*feed.node(), DescribeFeed(feed.type()) + ", which initialising has to be fed"));
  }
  return diagnostic;
}

std::vector<const Node*> OverwrittenVariables(const NeededNodes& needed) {
  std::vector<const Node*> variables;
  for (const Node* node : needed.nodes()) {
    if (node->op->role == Role::kWrite && node->attributes.Has(kOverwritesAttr) && !node->defect)
      variables.push_back(node->inputs[0].node());
  }
  return variables;
}

void NoteFailedInitializers(const NeededNodes& needed, const Diagnostic& why,
                            VariableStore& states) {
  for (const Node* variable : OverwrittenVariables(needed))
    states.NoteFailure(*variable, why.message);
}

Diagnostic InitializerLacksFeeds(const std::vector<const Node*>& variables, Diagnostic missing) {
  missing.message =
      absl::StrFormat("initialising %s needs %s, which only `Run` can feed",
                      variables.size() == 1 ? "`" + variables[0]->name + "`"
                                            : CountOf(std::ssize(variables), "variable"),
                      CountOf(std::ssize(missing.subjects), "placeholder"));
  missing.help = "first make a run that uses the variable, or `Set` it";
  return missing;
}

std::optional<Diagnostic> CheckInitialized(const NeededNodes& needed, VariableStore& states) {
  const std::vector<const Node*> overwritten = OverwrittenVariables(needed);
  std::set<const Node*> provided_for(overwritten.begin(), overwritten.end());
  for (const Node* node : needed.nodes()) provided_for.insert(TestedVariable(*node));
  std::vector<const Node*> lacking;
  for (const Node* node : needed.nodes()) {
    if (!provided_for.contains(node) && needed.Contains({node, 0}) && IsUnset(*node, states))
      lacking.push_back(node);
  }
  if (lacking.empty()) return std::nullopt;
  return Uninitialized(lacking, states, &needed);
}

void RequireInitialized(const Specialization& graph, const NeededNodes& needed,
                        VariableStore& states) {
  std::vector<const Node*> placeholders;
  for (const auto& [placeholder, written] : graph.variables) {
    if (IsUnset(*placeholder->origin, states)) placeholders.push_back(placeholder);
  }
  if (placeholders.empty()) return;
  const auto chosen_branch = [&](const Node& branch) -> std::optional<size_t> {
    const Node* tested = TestedVariable(*branch.inputs[0].node()->origin);
    if (tested == nullptr || !IsUnset(*tested, states)) return std::nullopt;
    return 1;
  };
  const Dependencies used(graph.Results(), graph.effects, {.chosen_branch = chosen_branch});
  std::vector<const Node*> lacking;
  for (const Node* placeholder : placeholders) {
    if (used.Contains(*placeholder)) lacking.push_back(placeholder->origin);
  }
  if (!lacking.empty()) throw Error(Uninitialized(lacking, states, &needed));
}

bool OnlyInitializes(const Specialization& graph, VariableStore& states) {
  const auto gets_first_value = [&](const Specialization::Variable& variable) {
    return IsUnset(*variable.placeholder->origin, states);
  };
  if (!graph.fetches.empty() || !std::ranges::any_of(graph.variables, gets_first_value))
    return false;
  const Dependencies used(graph.Results(), graph.effects);
  return std::ranges::all_of(used.nodes(), [](const Node* node) {
    const Kind kind = node->op->traits.kind;
    return kind == Kind::kConstant || kind == Kind::kView || node->op->role == Role::kReroute;
  });
}

}  // namespace sluice
