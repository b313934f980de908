#include "importers/tensorflow/library.h"

#include <array>

#include "core/limits.h"

namespace sluice::tensorflow {
namespace {

constexpr auto kFunctionAttributes =
    std::to_array<std::string_view>({"body", "branches", "cond", "dataset_factory", "else_branch",
                                     "f", "predicate", "then_branch"});

// The names that may be those of functions which it calls.
std::vector<std::string> NamesIn(const NodeRecord& node) {
  std::vector<std::string> names = {node.op};
  for (const auto& [attribute, value] : node.attributes.entries()) {
    if (std::ranges::count(kFunctionAttributes, attribute) == 0) continue;
    if (const auto* name = std::get_if<std::string>(&value)) names.push_back(*name);
    if (const auto* list = std::get_if<std::vector<std::string>>(&value))
      names.insert(names.end(), list->begin(), list->end());
  }
  return names;
}

}  // namespace

const Flow& Library::Function(const std::string& name) {
  const auto record = model_.functions.find(name);
  if (record == model_.functions.end())
    Fail("dangling-input", "the function `%s` is not in the model", name);
  return functions_.try_emplace(name, record->second).first->second;
}

std::string Library::CalleeOf(const NodeRecord& node) const {
  if (node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall")
    return node.attributes.Get<std::string>("f");
  return model_.functions.contains(node.op) ? node.op : "";
}

// Calls that are recursive or too deep count for nothing, as they are refused when they are made.
uint64_t Library::InlinedSize(const std::string& function, uint64_t depth) {
  const auto record = model_.functions.find(function);
  if (record == model_.functions.end() || depth > limits::kNesting.most) return 0;
  const auto [known, is_new] = inlined_sizes_.emplace(function, 0);
  if (!is_new) return known->second;
  uint64_t size = record->second.nodes.size();
  for (const NodeRecord& node : record->second.nodes) {
    for (const std::string& name : NamesIn(node))
      size = SaturatingSum(size, InlinedSize(name, depth + 1));
  }
  return known->second = size;
}

std::vector<const GraphRecord*> FunctionsOf(const NodeRecord& node, const ModelRecord& model) {
  std::vector<const GraphRecord*> functions;
  const auto add = [&](const std::string& name) {
    if (const auto found = model.functions.find(name); found != model.functions.end())
      functions.push_back(&found->second);
  };
  add(node.op);
  for (const auto& [key, value] : node.attributes.entries()) {
    if (const auto* name = std::get_if<std::string>(&value)) add(*name);
    if (const auto* names = std::get_if<std::vector<std::string>>(&value))
      std::ranges::for_each(*names, add);
  }
  return functions;
}

bool NodeSearch::FindsIn(const NodeRecord& node, uint64_t depth) {
  if (is_wanted_(node)) return true;
  return depth < limits::kNesting.most &&
         std::ranges::any_of(
             FunctionsOf(node, model_),
             [&](const GraphRecord* function) {
               const auto [known, is_new] = by_function_.try_emplace(function, false);
               if (is_new) {
                 known->second = std::ranges::any_of(function->nodes, [&](const NodeRecord& inner) {
                   return FindsIn(inner, depth + 1);
                 });
               }
               return known->second;
             });
}

}  // namespace sluice::tensorflow
