#include "importers/tensorflow/restoration.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/io/checkpoint_fit.h"
#include "importers/tensorflow/checkpoint.h"
#include "importers/tensorflow/table_emitter.h"
#include "importers/tensorflow/variable_emitter.h"

namespace sluice::tensorflow {
namespace {

constexpr int kMaxCalls = 10'000;
constexpr int kMaxCallDepth = 16;

struct SavedVariable {
  const NodeRecord* node;
  std::string key;
  std::string part;  // Empty for all of it, or as in "4 6 0,2:-": the sizes, then a box.
};

// Reads the keys off the nodes that would restore the variables.
class SaverReader {
 public:
  explicit SaverReader(Library& library) : library_(library) {}

  std::map<std::string, SavedVariable> Read() {
    const Flow& flow = library_.top_level();
    Visit(flow, {}, NeededBy(flow, library_.model().restore_op), 0);
    if (!saved_.empty()) return saved_;
    for (const NodeRecord& node : flow.graph.nodes) {
      if (IsVariable(node)) saved_.try_emplace(IdentityOfVariable(node), &node, node.name);
    }
    return saved_;
  }

 private:
  // All the nodes, if none has that name.
  static std::vector<bool> NeededBy(const Flow& flow, const std::string& root) {
    const auto found = std::ranges::find(flow.graph.nodes, root, &NodeRecord::name);
    std::vector<bool> is_needed(flow.graph.nodes.size(), found == flow.graph.nodes.end());
    if (found != flow.graph.nodes.end()) is_needed[found - flow.graph.nodes.begin()] = true;
    for (auto i = flow.links.order.rbegin(); i != flow.links.order.rend(); ++i) {
      for (const Link& control : flow.links.of_node[*i].controls) {
        if (is_needed[*i] && control.node != Link::kBroken) is_needed[control.node] = true;
      }
      for (const Link& input : flow.links.of_node[*i].inputs) {
        if (is_needed[*i] && input.node != Link::kBroken) is_needed[input.node] = true;
      }
    }
    return is_needed;
  }

  static const NodeRecord* Origin(const Flow& flow, const std::vector<const NodeRecord*>& arguments,
                                  const Link& link) {
    const int node = flow.SourceOf(link).node;
    if (node == Link::kBroken) return nullptr;
    return node < std::ssize(arguments) ? arguments[node] : &flow.graph.nodes[node];
  }

  // A constant's last string repeats.
  static std::string StringAt(const NodeRecord* constant, size_t i) {
    if (constant == nullptr || !constant->attributes.Has("value"))
      Fail("invalid-file", "the keys of the model's saver are not constants");
    const std::span<const std::string> strings =
        constant->attributes.Get<Tensor>("value").strings();
    return strings.empty() ? "" : strings[std::min(i, strings.size() - 1)];
  }

  void Visit(const Flow& flow, const std::vector<const NodeRecord*>& arguments,
             const std::vector<bool>& is_needed, int depth) {
    for (size_t i = 0; i < is_needed.size(); ++i) {
      const NodeRecord& node = flow.graph.nodes[i];
      const std::vector<Link>& inputs = flow.links.of_node[i].inputs;
      if (!is_needed[i] || node.defect) continue;
      const std::string callee = library_.CalleeOf(node);
      if (library_.model().functions.contains(callee) && depth < kMaxCallDepth &&
          ++calls_ < kMaxCalls) {
        std::vector<const NodeRecord*> passed;
        for (const Link& input : inputs) passed.push_back(Origin(flow, arguments, input));
        const Flow& function = library_.Function(callee);
        Visit(function, passed, std::vector(function.graph.nodes.size(), true), depth + 1);
      }
      const NodeRecord* state = inputs.empty() ? nullptr : Origin(flow, arguments, inputs[0]);
      if (state == nullptr) continue;
      const auto note = [&](const std::string& identity, const Link& restored) {
        const Link value = flow.SourceOf(restored);
        if (value.node == Link::kBroken) return;
        const std::vector<Link>& reads = flow.links.of_node[value.node].inputs;
        const std::string& op = flow.graph.nodes[value.node].op;
        if ((op != "RestoreV2" && op != "RestoreSlice") || reads.size() != 3) return;
        saved_.try_emplace(identity, state,
                           StringAt(Origin(flow, arguments, reads[1]), value.output),
                           StringAt(Origin(flow, arguments, reads[2]), value.output));
      };
      if ((node.op == "Assign" || node.op == "AssignVariableOp") && inputs.size() == 2 &&
          IsVariable(*state))
        note(IdentityOfVariable(*state), inputs[1]);
      if (node.op.starts_with("LookupTableImport") && inputs.size() == 3 && IsTable(*state)) {
        note(IdentityOfVariable(*state) + kSavedKeys, inputs[1]);
        note(IdentityOfVariable(*state) + kSavedValues, inputs[2]);
      }
    }
  }

  Library& library_;
  std::map<std::string, SavedVariable> saved_;
  int calls_ = 0;
};

// What a variable needs of a checkpoint.
struct Need {
  std::string identity;
  std::string key;
  TensorType type;
  std::optional<TensorSlice> slice;
};

Need NeedOf(const std::string& identity, const SavedVariable& saved, DType dtype) {
  Need need = {identity, saved.key, {dtype, saved.node->attributes.Get<Shape>("shape")}};
  if (saved.part.empty()) return need;
  const auto number = [&](absl::string_view text) {
    int64_t value = 0;
    if (!absl::SimpleAtoi(text, &value))
      Fail("invalid-file", "the saver's part `%s` of `%s` is malformed", saved.part, saved.key);
    return value;
  };
  const std::vector<std::string> words = absl::StrSplit(saved.part, ' ');
  Dims whole;
  for (size_t i = 0; i + 1 < words.size(); ++i) whole.push_back(number(words[i]));
  TensorSlice slice;
  for (const absl::string_view extent : absl::StrSplit(words.back(), ':')) {
    const std::pair<std::string, std::string> ends = absl::StrSplit(extent, ',');
    slice.starts.push_back(extent == "-" ? 0 : number(ends.first));
    slice.lengths.push_back(extent == "-" ? -1 : number(ends.second));
  }
  ElementCount(whole);
  if (!need.type.shape.Admits(slice.SizesIn(whole)))
    Fail("invalid-file", "the saver's part `%s` does not fit `%s`", saved.part, identity);
  return {identity, saved.key, {dtype, whole}, slice};
}

void RequireFit(const std::vector<Need>& needs, const Checkpoint& checkpoint,
                std::set<std::string> known_keys) {
  known_keys.insert("_CHECKPOINTABLE_OBJECT_GRAPH");
  std::vector<WantedTensor> wanted;
  for (const Need& need : needs) wanted.push_back({need.key, need.type});
  std::map<std::string, StoredTensor> stored;
  for (const auto& [key, entry] : checkpoint.entries())
    stored[key] = {entry.type.dtype, entry.sizes, entry.type.name};
  if (const auto mismatch = CheckFit(checkpoint.prefix(), wanted, stored, known_keys))
    throw Error(*mismatch);
}

}  // namespace

std::map<std::string, Tensor> RestoreVariables(Library& library,
                                               const std::filesystem::path& path) {
  Checkpoint checkpoint(path);
  std::vector<Need> needs;
  std::map<std::string, Tensor> values;
  std::set<std::string> keys;
  for (const auto& [identity, saved] : SaverReader(library).Read()) {
    keys.insert(saved.key);
    // A table has any number of entries. Without them it is an error only in a run that needs it.
    if (const auto entry = checkpoint.entries().find(saved.key);
        IsTable(*saved.node) && entry != checkpoint.entries().end() &&
        entry->second.type.dtype != DType::kUnknown)
      values[identity] = checkpoint.Read(saved.key);
    // A variable that Sluice cannot hold is an error only in a run that needs it.
    const auto type = saved.node->types.find("dtype");
    if (!saved.node->defect && IsVariable(*saved.node) && type != saved.node->types.end() &&
        type->second[0].dtype != DType::kUnknown && type->second[0].dtype != kString)
      needs.push_back(NeedOf(identity, saved, type->second[0].dtype));
  }
  if (keys.empty()) {
    const auto is_variable = [](const auto& entry) { return entry.second.type.name != "string"; };
    if (std::ranges::any_of(checkpoint.entries(), is_variable)) {
      Fail("checkpoint-mismatch", "the model has no variables for the checkpoint `%s` to restore",
           checkpoint.prefix());
    }
  }
  RequireFit(needs, checkpoint, keys);

  std::ranges::sort(needs, {}, &Need::key);
  Tensor whole;
  for (size_t i = 0; i < needs.size(); ++i) {
    const auto& [identity, key, type, slice] = needs[i];
    if (i == 0 || key != needs[i - 1].key) whole = checkpoint.Read(key);
    values[identity] = slice ? slice->CutFrom(whole) : whole;
  }
  return values;
}

}  // namespace sluice::tensorflow
