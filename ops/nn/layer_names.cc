#include "ops/nn/layer_names.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"

namespace sluice {

std::string SharedCall::FirstNameOf(const std::string& name, Location location) {
  const std::string line =
      absl::StrFormat("%s %s:%d:%d", nn::SplitNumber(name).first, location.file_name(),
                      location.line(), location.column());
  const std::string use = absl::StrCat(line, " ", ++uses_[line]);
  const std::scoped_lock lock(history_->mutex_);
  return history_->name_by_use_.try_emplace(use, name).first->second;
}

namespace nn {
namespace {

bool IsChosen(const NodeStore& store, const std::string& name) {
  const Node* node = store.Find(name);
  return node != nullptr && node->attributes.Has(kNamesLayerAttr);
}

void CheckOrderInSharedModel(const NodeStore& store, SharedCall& call, const std::string& name,
                             Location location) {
  const std::string first = call.FirstNameOf(name, location);
  if (first == name) return;
  Diagnostic error = {
      .code = "invalid-argument",
      .message = absl::StrFormat("this layer was `%s` in an earlier call of the shared model, and "
                                 "would now take the weights of `%s`",
                                 first, name),
      .help = "give a `name` to each layer that only some calls apply"};
  for (const std::string& each : {name, first}) {
    if (const Node* node = store.Find(each))
      error.related.push_back(SubjectOf(*node, "in the earlier call"));
  }
  throw Error(error);
}

bool IsVariable(const Node* node) { return node != nullptr && node->op->role == Role::kVariable; }

}  // namespace

Call OutputOfLayer(NodeStore& store, const LayerName& name, Location location) {
  Call output = {.op = &IdentityOp(), .location = location, .name = std::string(name.chosen)};
  const std::string prefix = store.context().name_prefix;
  if (!name.chosen.empty()) {
    if (store.Find(prefix + output.name) == nullptr) output.attributes.Set(kNamesLayerAttr, true);
    return output;
  }
  do {
    output.name = store.NumberedName(name.stem);
  } while (IsChosen(store, prefix + output.name));
  return output;
}

void CheckLayerName(const NodeStore& store, const LayerName& name, const Call& output) {
  const BuildContext context = store.context();
  const std::string full_name = context.name_prefix + output.name;
  if (name.chosen.empty()) {
    if (context.shared_call && name.weights == kWithWeights)
      CheckOrderInSharedModel(store, *context.shared_call, full_name, output.location);
    return;
  }
  // Where variables are shared, a name that exists is the same layer.
  const Node* other = context.shared_numbers ? nullptr : store.Find(full_name);
  if (other == nullptr) return;
  throw Error(Diagnostic{
      .code = "duplicate-name",
      .message = "the name `" + full_name + "` is already taken",
      .related = {SubjectOf(*other, "has that name")},
      .help = "choose another name or scope; to use the same weights twice, see `Shared`"});
}

std::pair<std::string_view, int64_t> SplitNumber(std::string_view name) {
  const size_t mark = name.rfind('_');
  if (mark == std::string_view::npos) return {name, 0};
  const std::string_view digits = name.substr(mark + 1);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end() || number < 1) return {name, 0};
  return {name.substr(0, mark), number};
}

NamePattern PatternOf(const NodeStore& store, std::string_view name) {
  NamePattern pattern;
  for (size_t start = 0; start < name.size();) {
    const size_t end = std::min(name.find('/', start), name.size());
    const std::string path(name.substr(0, end));
    const auto [stem, number] = SplitNumber(path);
    // The first `Shared` of a name takes a number too, but does not show it.
    const bool is_numbered = store.HasNumbered(std::string(stem), std::max<int64_t>(number, 1)) &&
                             !IsChosen(store, path);
    // The second variable that is called "w" becomes "w_1".
    const bool has_suffix = end == name.size() && IsVariable(store.Find(stem));
    const std::string_view part = is_numbered || has_suffix ? stem : name.substr(0, end);
    absl::StrAppendFormat(&pattern.text, "%s%s%s", start > 0 ? "/" : "", part.substr(start),
                          is_numbered ? "#" : "");
    if (is_numbered) ++pattern.numbers;
    start = end + 1;
  }
  return pattern;
}

}  // namespace nn
}  // namespace sluice
