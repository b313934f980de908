#include "runtime/train/layer_records.h"

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"
#include "ops/nn/layer_names.h"

namespace sluice::train {
namespace {

constexpr size_t kMaxFrames = 6;

// With the slash; empty if the variable is in no layer. A layer's result has its scope's name.
std::string LayerScopeOf(const Node& variable) {
  const size_t slash = variable.name.rfind('/');
  if (slash == std::string::npos) return "";
  const Node* result = variable.store->Find(std::string_view(variable.name).substr(0, slash));
  return result != nullptr && result->op == &IdentityOp() ? variable.name.substr(0, slash + 1) : "";
}

uint64_t HashOfLine(std::string line) {
  line.resize(std::min(line.find("//"), line.size()));
  std::erase_if(line, absl::ascii_isspace);
  return line.empty() ? 0 : (StableHash(line) % 0xffff) + 1;
}

void AddSite(const DefinitionSite& site, LayerRecord& record) {
  const std::shared_ptr<const DefinitionSite::Text> text = site.text();
  if (!text) return;
  record.line_hash = HashOfLine(text->excerpt);
  for (SourceFrame frame : text->frames) {
    if (frame.line <= 0 || record.frames.size() == kMaxFrames) continue;
    frame.file = Printable(std::filesystem::path(frame.file).filename().string());
    record.frames.push_back(std::move(frame));
  }
}

// The numbers of a record's first line, before its uses.
template <typename Record>
auto FieldsOf(Record& record) {
  auto& flow = record.flow;
  return std::array{&record.family, &record.types, &record.numbers, &record.line_hash, &flow.depth,
                    &flow.previous, &flow.sources, &flow.upstream,  &flow.downstream};
}

Tensor Encode(const LayerRecord& record) {
  std::string text;
  for (const uint64_t* field : FieldsOf(record)) absl::StrAppendFormat(&text, "%x ", *field);
  for (const uint64_t use : record.flow.uses) absl::StrAppendFormat(&text, "%x ", use);
  text.back() = '\n';
  for (const SourceFrame& frame : record.frames)
    absl::StrAppendFormat(&text, "%d %d %s\n", frame.line, frame.column, frame.file);
  return Tensor::Vector(std::vector<uint8_t>(text.begin(), text.end()));
}

}  // namespace

std::vector<Layer> LayersAmong(const std::vector<Variable>& variables) {
  std::vector<Layer> layers;
  std::vector<LayerNodes> nodes;
  std::unordered_map<std::string, size_t> by_name;
  for (const Variable& variable : variables) {
    const Node& node = *variable.node();
    const std::string scope = LayerScopeOf(node);
    const nn::NamePattern pattern = nn::PatternOf(*node.store, node.name);
    const bool is_state = !variable.trainable() && (!scope.empty() || pattern.numbers > 0);
    if (is_state || IsHiddenVariable(node)) continue;
    const auto [entry, is_new] =
        by_name.try_emplace(scope.empty() ? node.name : scope, layers.size());
    if (is_new) {
      Layer& layer = layers.emplace_back(Layer{.weight = variable});
      layer.name = scope.empty() ? node.name : scope.substr(0, scope.size() - 1);
      layer.record.numbers = pattern.numbers;
      AddSite(node.site, layer.record);
      nodes.push_back({&node, scope, StableHash(pattern.text), 0});
    }
    uint64_t& types = nodes[entry->second].types;
    types = StableHash(ToString(variable.type()), types);
  }
  if (layers.empty()) return layers;
  std::vector<LayerFlow> flows = FlowsOf(*nodes[0].weight->store, nodes);
  for (size_t i = 0; i < layers.size(); ++i) {
    layers[i].record.family = nodes[i].family;
    layers[i].record.types = nodes[i].types;
    layers[i].record.flow = std::move(flows[i]);
  }
  return layers;
}

void AddLayerRecords(const Snapshot& snapshot, CheckpointEntries& entries) {
  std::vector<Variable> variables;
  for (const auto& [variable, value] : snapshot.variables) variables.push_back(variable);
  for (const Layer& layer : LayersAmong(variables))
    entries[kLayerPrefix + layer.weight.name()] = Encode(layer.record);
}

LayerRecord ReadLayerRecord(const CheckpointFile& file, const std::string& key) {
  const std::span bytes = file.entries.at(key).bytes();
  std::istringstream text(std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  text.imbue(std::locale::classic());
  LayerRecord record;
  text >> std::hex;
  for (uint64_t* field : FieldsOf(record)) text >> *field;
  for (uint64_t use = 0; text.peek() == ' ' && text >> use;) record.flow.uses.push_back(use);
  if (!text || !std::ranges::is_sorted(record.flow.uses)) {
    Fail("invalid-file", "the checkpoint `%s` is damaged: `%s` does not describe a layer",
         file.path.string(), key);
  }
  text >> std::dec;
  for (SourceFrame frame;
       text >> frame.line >> frame.column && std::getline(text.ignore(), frame.file);)
    record.frames.push_back(frame);
  return record;
}

}  // namespace sluice::train
