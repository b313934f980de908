#include "runtime/train/variable_matching.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include <ranges>
#include "core/io/checkpoint_fit.h"
#include "frontend/dependencies.h"
#include "frontend/hidden_variables.h"
#include "frontend/node_copier.h"
#include "frontend/node_store.h"
#include "frontend/state_ops.h"
#include "ops/primitives/strided.h"
#include "ops/primitives/type_rules.h"
#include "runtime/train/layer_check.h"
#include "runtime/warnings/warning_log.h"

namespace sluice::train {
namespace {

std::unordered_set<const Node*> WrittenBy(const Dependencies& needed) {
  std::unordered_set<const Node*> written;
  for (const Node* node : needed.nodes()) {
    if (node->op->role == Role::kWrite && !node->defect) written.insert(node->inputs[0].node());
  }
  return written;
}

// Those that initialisers write, and that nothing else leads to.
std::unordered_set<const Node*> StateOfInitializers(const Graph& graph) {
  std::vector<Value> initial_values;
  for (const Variable& variable : graph.Variables())
    std::ranges::copy(variable.node()->inputs, std::back_inserter(initial_values));
  const Dependencies initializers(initial_values, {});
  std::unordered_set<const Node*> state = WrittenBy(initializers);
  if (state.empty()) return state;
  std::vector<Value> others;
  // From the last, so that a region's owner comes first. Another thread may be building a region
  // that has none yet.
  std::unordered_set<const Region*> finished = {nullptr};
  const std::vector<const Node*> nodes = NodeStore::Of(graph).nodes();
  for (const Node* node : nodes | std::views::reverse) {
    if (!finished.contains(node->region)) continue;
    finished.insert(node->regions.begin(), node->regions.end());
    if (node->op->role != Role::kVariable && !initializers.Contains(*node))
      std::ranges::copy(node->inputs, std::back_inserter(others));
  }
  const Dependencies rest(others, {});
  std::erase_if(state, [&](const Node* variable) { return rest.Contains(*variable); });
  return state;
}

bool Covers(std::string_view scope, std::string_view name) {
  return name.starts_with(scope) && (name.size() == scope.size() || scope.empty() ||
                                     scope.ends_with('/') || name[scope.size()] == '/');
}

using Renames = std::map<std::string, std::string>;

// An optimiser calls its state "OPTIMISER/VARIABLE/SLOT". The longest name that fits is the
// variable.
Renames WithSlots(Renames variables, const std::vector<std::string>& names) {
  const std::unordered_set<std::string> all(names.begin(), names.end());
  Renames slots;
  for (const std::string& name : names) {
    const size_t end = name.rfind('/');
    for (size_t slash = name.find('/'); slash < end; slash = name.find('/', slash + 1)) {
      const std::string owner = name.substr(slash + 1, end - slash - 1);
      if (!all.contains(owner)) continue;
      if (const auto renamed = variables.find(owner); renamed != variables.end())
        slots.emplace(name, name.substr(0, slash + 1) + renamed->second + name.substr(end));
      break;
    }
  }
  variables.merge(slots);
  return variables;
}

// The names that the scopes cover, each with its new name. The longest scope decides.
Renames Covered(const Renames& scopes, const std::vector<std::string>& names, const char* verb,
                const std::string& place) {
  Renames covered;
  for (const auto& [scope, replacement] : scopes) {
    bool is_used = false;
    for (const std::string& name : names) {
      if (!Covers(scope, name)) continue;
      is_used = true;
      std::string_view rest = std::string_view(name).substr(scope.size());
      if (rest.starts_with('/')) rest.remove_prefix(1);
      const bool needs_slash = !rest.empty() && !replacement.empty() && !replacement.ends_with('/');
      covered[name] = replacement + (needs_slash ? "/" : "") + std::string(rest);
    }
    if (!is_used)
      Fail("unknown-name", "cannot %s `%s`: %s has nothing of that name", verb, scope, place);
  }
  return WithSlots(std::move(covered), names);
}

// From the names of variables to their keys in the file.
Renames KeysOfVariables(const CheckpointFile& file, const std::vector<Wish>& wishes,
                        const RestoreOptions& options) {
  std::vector<std::string> keys;
  for (const auto& [key, tensor] : file.entries) {
    if (!key.starts_with(kReservedPrefix)) keys.push_back(key);
  }
  for (const auto& [key, stored] : file.foreign) keys.push_back(key);
  const Renames renames = Covered(options.renames, keys, "rename", "`" + file.path.string() + "`");
  Renames by_name;
  for (const auto& [from, to] : renames) {
    if (!by_name.emplace(to, from).second)
      Fail("duplicate-name", "two keys of the checkpoint are renamed to `%s`", to);
  }
  std::set<std::string> chosen;
  std::vector<std::string> lacking;
  for (const Wish& wish : wishes) {
    const std::string name = wish.variable.name();
    const std::string key = options.key_of ? options.key_of(name) : "";
    if (file.entries.contains(key) || file.foreign.contains(key)) {
      chosen.insert(by_name[name] = key);
    } else if (!key.empty()) {
      lacking.push_back(name);
    }
  }
  for (const std::string& key : keys) {
    if (!renames.contains(key) && !chosen.contains(key)) by_name.emplace(key, key);
  }
  for (const std::string& name : lacking) by_name.erase(name);
  return by_name;
}

// Sluice once gave i32 or f32 to a variable that starts as a typed number, such as `int64_t{0}`.
// Such a scalar takes the variable's type, if that holds it exactly.
Tensor InTypeOf(const Variable& variable, const Tensor& stored) {
  const DType dtype = variable.dtype();
  const bool was_retyped =
      (IsInteger(dtype) && stored.dtype() == kI32) || (IsHalf(dtype) && stored.dtype() == kF32);
  if (!was_retyped || stored.rank() != 0) return stored;
  const Tensor converted = stored.Cast(dtype);
  return converted.Cast(kF64).IdenticalTo(stored.Cast(kF64)) ? converted : stored;
}

// A file without records of its layers, from another tool or an older Sluice, has only its names.
std::optional<Diagnostic> CheckLayers(const CheckpointFile& file, const Renames& keys,
                                      const std::vector<Variable>& wanted, const Renames& scopes) {
  LayerCheck check = {.checkpoint = file.path};
  for (const auto& [name, key] : keys) {
    if (file.entries.contains(kLayerPrefix + key))
      check.stored[name] = {key, ReadLayerRecord(file, kLayerPrefix + key)};
  }
  if (check.stored.empty() || wanted.empty()) return std::nullopt;
  check.model = LayersAmong(SavedVariables(Graph::Of(wanted[0].at_start())));
  for (const Variable& variable : wanted) check.wanted.insert(variable.name());
  check.rename_of = [&](const std::string& name) {
    std::string longest;
    for (const auto& [from, to] : scopes) {
      if (Covers(to, name) && to.size() > longest.size()) longest = to;
    }
    return longest;
  };
  return FindWrongLayer(check);
}

// The longest name that covers the variable, and has an order for its rank, decides.
Tensor Adapted(const Variable& variable, Tensor stored, const RestoreOptions& options) {
  const Dims* order = nullptr;
  for (const auto& [scope, axes] : options.transposes) {
    if (Covers(scope, variable.name()) && std::ssize(axes) == stored.rank()) order = &axes;
  }
  if (order != nullptr) {
    const Dims strides = RowMajorStrides(stored.dims());
    StridedView view;
    Dims dims;
    for (const int64_t axis : NormalizeAxes(*order, stored.rank())) {
      view.strides.push_back(strides[axis]);
      dims.push_back(stored.dims()[axis]);
    }
    stored = ReadView(stored, view, dims);
  }
  const bool converts = options.cast && IsFloat(stored.dtype()) && IsFloat(variable.dtype());
  return converts ? stored.Cast(variable.dtype()) : InTypeOf(variable, stored);
}

void RequireTransposedNames(const std::vector<Wish>& wishes, const RestoreOptions& options) {
  for (const auto& [scope, axes] : options.transposes) {
    const auto is_meant = [&](const Wish& wish) {
      return Covers(scope, wish.variable.name()) &&
             wish.variable.shape().rank() == std::ssize(axes);
    };
    if (std::ranges::none_of(wishes, is_meant))
      Fail("unknown-name",
           "cannot transpose `%s`: the model has no variable of that name and of rank %d", scope,
           axes.size());
  }
}

Renames Skipped(const std::vector<Wish>& wishes, const std::vector<std::string>& skip) {
  std::vector<std::string> names;
  for (const Wish& wish : wishes) names.push_back(wish.variable.name());
  Renames scopes;
  for (const std::string& scope : skip) scopes[scope] = scope;
  return Covered(scopes, names, "skip", "the model");
}

}  // namespace

std::vector<Variable> SavedVariables(const Graph& graph) {
  const std::unordered_set<const Node*> left_out = StateOfInitializers(graph);
  std::vector<Variable> variables = graph.Variables();
  std::erase_if(variables, [&](const Variable& variable) {
    const Node& node = *variable.node();
    return node.defect || variable.dtype() == DType::kUnknown || !variable.shape().is_static() ||
           TestedVariable(node) != nullptr || node.attributes.Has(kTransientAttr) ||
           left_out.contains(&node);
  });
  return variables;
}

bool IsMetricTotals(const Variable& variable) {
  return variable.dtype() == kF64 && !variable.trainable() && variable.name().ends_with("/totals");
}

std::vector<Wish> AllOf(const Graph& graph) {
  std::vector<Wish> wishes;
  for (const Variable& variable : SavedVariables(graph))
    wishes.push_back({variable, IsRandomState(*variable.node()) || IsMetricTotals(variable)});
  return wishes;
}

std::vector<Wish> ToResume(Effect step) {
  const Dependencies needed({step.value()}, {});
  std::vector<Wish> wishes = AllOf(Graph::Of(step.value()));
  for (Wish& wish : wishes) wish.is_optional = !needed.Contains(*wish.variable.node());
  return wishes;
}

std::vector<Wish> ToCompute(const std::vector<Value>& results) {
  const Dependencies needed(results, {});
  const std::unordered_set<const Node*> written = WrittenBy(needed);
  std::vector<Wish> wishes;
  for (const Variable& variable : SavedVariables(Graph::Of(results.at(0)))) {
    if (needed.Contains(*variable.node()))
      wishes.push_back({variable, written.contains(variable.node()) && !variable.trainable()});
  }
  return wishes;
}

Snapshot MatchVariables(const CheckpointFile& file, const std::vector<Wish>& wishes,
                        const RestoreOptions& options) {
  const Renames keys = KeysOfVariables(file, wishes, options);
  RequireTransposedNames(wishes, options);
  const Renames skipped = Skipped(wishes, options.skip);
  // Restoring nothing at all is a mistake, even in part.
  const bool may_lack = options.partial && std::ranges::any_of(wishes, [&](const Wish& wish) {
                          return keys.contains(wish.variable.name());
                        });
  Snapshot snapshot;
  std::vector<WantedTensor> wanted;
  std::vector<Variable> checked;
  std::set<std::string> known;
  std::map<std::string, StoredTensor> stored;
  for (const auto& [name, key] : keys) {
    const auto entry = file.entries.find(key);
    stored[name] = entry != file.entries.end()
                       ? StoredTensor{entry->second.dtype(), entry->second.dims()}
                       : file.foreign.at(key);
  }
  for (const auto& [variable, is_optional] : wishes) {
    const std::string name = variable.name();
    known.insert(name);
    std::optional<Tensor>& value = snapshot.variables.emplace_back(variable, std::nullopt).second;
    if (skipped.contains(name)) continue;
    const auto key = keys.find(name);
    const bool is_lacking = key == keys.end();
    if (!is_lacking && file.entries.contains(key->second)) {
      value = Adapted(variable, file.entries.at(key->second), options);
      stored[name] = {value->dtype(), value->dims()};
    }
    if (value && value->type() != variable.type()) value.reset();
    if (value || !is_optional) checked.push_back(variable);
    if (!value && !is_optional && !IsSessionSeed(*variable.node()) &&
        !(is_lacking && (may_lack || file.entries.contains(kUnsetPrefix + name))))
      wanted.push_back({name, variable.type()});
  }
  const std::optional<Diagnostic> wrong_layer = CheckLayers(file, keys, checked, options.renames);
  if (std::optional<Diagnostic> mismatch = CheckFit(file.path, wanted, stored, known)) {
    mismatch->help +=
        "; `RestoreOptions` can rename keys, cast or transpose them, skip variables, or allow for "
        "missing ones";
    if (wrong_layer) {
      mismatch->related = wrong_layer->subjects;
      mismatch->notes = {wrong_layer->message};
    }
    throw Error(*mismatch);
  }
  if (wrong_layer) throw Error(*wrong_layer);
  return snapshot;
}

Graph StartingFrom(const Graph& graph, const std::filesystem::path& path,
                   const WarningOptions& warnings) {
  const CheckpointFile file = ReadCheckpointFile(
      path, [&](const Diagnostic& warning) { WarningLog(warnings).Raise({warning}); });
  const std::vector<Wish> wishes = AllOf(graph);
  if (wishes.empty()) {
    Fail("checkpoint-mismatch", "the model has no variables for the checkpoint `%s` to restore",
         file.path.string());
  }
  const Snapshot snapshot = MatchVariables(file, wishes, {});
  std::map<const Node*, Tensor> values;
  for (const auto& [variable, value] : snapshot.variables) {
    if (value) values.emplace(variable.node(), *value);
  }
  Graph copy;
  NodeCopier copier(NodeStore::Of(graph), NodeStore::Of(copy));
  for (const Node* node : NodeStore::Of(graph).nodes()) {
    Node mapped = copier.Mapped(*node);
    // A loaded model may have a hidden variable that says whether another has a value.
    const Node* tested = TestedVariable(*node);
    if (const auto value = values.find(tested != nullptr ? tested : node); value != values.end())
      mapped.inputs = {
          copier.AddConstant(*node, "restored", tested != nullptr ? Tensor(true) : value->second)};
    copier.Replace(*node, std::move(mapped));
  }
  copier.Finish(graph.signatures());
  return copy;
}

}  // namespace sluice::train
