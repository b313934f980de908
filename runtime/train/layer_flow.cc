#include "runtime/train/layer_flow.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "core/io/checksum.h"
#include "frontend/basic_ops.h"
#include "ops/autodiff/gradient_ops.h"
#include "ops/autodiff/gradients.h"
#include "ops/data/data_ops.h"
#include "ops/nn/layer_names.h"
#include "ops/primitives/threefry.h"

namespace sluice::train {
namespace {

// How many nodes `LayerFlow::uses` follows outside the layer, and in all.
constexpr int kNodesAfterLayer = 24;
constexpr size_t kNodesFollowed = 96;

constexpr auto kCommutativeOps = std::to_array<std::string_view>({"add", "mul", "max", "min"});
constexpr auto kPassingOps =
    std::to_array<std::string_view>({"Identity", "Read", "StopGradient", "WithUpdates"});

uint64_t Mix(uint64_t a, uint64_t b) { return Threefry(a, b); }

bool IsCommutative(const Node& node) {
  return std::ranges::count(kCommutativeOps, node.op->name) > 0;
}

std::string_view WithoutScope(std::string_view name) { return name.substr(name.rfind('/') + 1); }

// Seeds and names, which follow the order of definition, are left out.
uint64_t HashOfAttributes(const Node& node) {
  uint64_t sum = 0;
  for (const auto& [name, attribute] : node.attributes.entries()) {
    uint64_t hash = StableHash(name);
    if (const auto* integer = std::get_if<int64_t>(&attribute)) {
      sum += Mix(hash, *integer);
    } else if (const auto* flag = std::get_if<bool>(&attribute)) {
      sum += Mix(hash, *flag ? 1 : 0);
    } else if (const auto* number = std::get_if<double>(&attribute)) {
      sum += Mix(hash, std::bit_cast<uint64_t>(*number));
    } else if (const auto* dims = std::get_if<Dims>(&attribute)) {
      for (const int64_t size : *dims) hash = Mix(hash, size);
      sum += hash;
    } else if (const auto* tensor = std::get_if<Tensor>(&attribute)) {
      if (name == "value" && tensor->size() == 1) sum += Mix(hash, Crc32c(tensor->bytes()));
    }
  }
  return sum;
}

// What a model's input is called, so that a feature matches a placeholder of the same name. Empty
// if the value is no input.
std::string NameOfSource(Value value) {
  const Node& node = *value.node();
  if (node.op == &PlaceholderOp() || node.op == &PlaceholderWithDefaultOp())
    return std::string(WithoutScope(node.name));
  if (node.op->role != Role::kHost) return "";
  const Node* holder = node.inputs.empty() ? nullptr : node.inputs[0].node();
  if (holder != nullptr && !holder->defect && data::OpOf(*holder) >= data::Op::kIterator &&
      data::GivesHandle(*holder)) {
    const std::vector<FeatureType> parts = data::TypesOf(holder->attributes);
    if (value.index() < std::ssize(parts) && !parts[value.index()].name.empty())
      return parts[value.index()].name;
  }
  return std::to_string(value.index());
}

class FlowFinder {
 public:
  FlowFinder(const NodeStore& store, const std::vector<LayerNodes>& layers)
      : layers_(layers), signatures_(store.signatures()), nodes_(store.nodes()) {
    for (int i = 0; i < std::ssize(layers); ++i) facts_[layers[i].weight->id].weight_of = i;
  }

  std::vector<LayerFlow> Run() && {
    FindOwners();
    for (const Node* node : nodes_) {
      if (owners_.contains(node->region) && !node->defect) Visit(*node);
    }
    for (const Signature& signature : signatures_) {
      for (const auto& [key, value] : signature.outputs) NoteName(value, key);
    }
    for (Facts& facts : facts_ | std::views::reverse) {
      for (const uint64_t name : facts.names) facts.downstream += name;
      for (const Use& use : facts.uses)
        facts.downstream += Mix(use.step, facts_[use.user].downstream);
    }
    for (size_t i = 0; i < layers_.size(); ++i) {
      flows_[i].downstream = facts_[layers_[i].weight->id].downstream;
      flows_[i].uses = NearestUses(layers_[i]);
    }
    return std::move(flows_);
  }

 private:
  static constexpr int kNoLayer = -1;

  struct Use {
    int64_t user;
    uint64_t step;  // Which output goes into which operand of which op.
  };
  struct Facts {
    Value same_as;  // If the node only hands a value on.
    uint64_t upstream = 0;
    uint64_t sources = 0;
    uint64_t downstream = 0;
    int weight_of = kNoLayer;
    int last_layer = kNoLayer;  // The one with the most layers behind it.
    bool is_of_gradient = false;
    std::vector<Use> uses;
    std::vector<uint64_t> names;  // That the user has given its results.
  };
  // Of a layer, once its weight has been used.
  struct Chain {
    int previous = kNoLayer;
    int length = 0;
  };

  // From the last, so that an owner comes first. Another thread may be building a region that has
  // none yet, and a node that is in error has unchecked regions.
  void FindOwners() {
    owners_[nullptr] = nullptr;
    for (const Node* node : nodes_ | std::views::reverse) {
      if (!owners_.contains(node->region) || node->defect ||
          std::ranges::count(node->inputs, DType::kUnknown, &Value::dtype) > 0)
        continue;
      for (const Region* region : node->regions) owners_[region] = node;
    }
  }

  Value Resolve(Value value) const {
    const Value same = facts_[value.node()->id].same_as;
    return same.node() != nullptr ? same : value;
  }

  // Dropout and its like count as they are in inference, so that a graph without them matches.
  Value HandedOnBy(const Node& node) const {
    if (node.inputs.empty() || node.types.size() != 1) return {};
    if (node.op->name == "Cond" && node.inputs[0].name() == "training" &&
        owners_.contains(node.regions.back()))
      return node.regions.back()->results[0];
    return std::ranges::count(kPassingOps, node.op->name) > 0 ? node.inputs[0] : Value();
  }

  // Unlike `SourcesOf`, this goes round no loop, so each input comes before its user.
  std::vector<Value> InputsOf(const Node& node) const {
    if (node.op->role == Role::kVariable || node.op->role == Role::kHost) return {};
    std::vector<Value> inputs = node.inputs;
    if (node.op->role == Role::kArgument) {
      const Node& owner = *owners_.at(node.region);
      if (owner.op->role == Role::kLoop)
        inputs = {owner.inputs.at(node.attributes.Get(kIndexAttr))};
    }
    for (const Region* region : node.regions) {
      if (owners_.contains(region)) std::ranges::copy(region->results, std::back_inserter(inputs));
    }
    std::erase_if(inputs, [](Value input) { return input.node() == nullptr; });
    for (Value& input : inputs) input = Resolve(input);
    return inputs;
  }

  void NoteName(Value value, std::string_view name) {
    facts_[Resolve(value).node()->id].names.push_back(StableHash(name, Resolve(value).index()));
  }

  void Visit(const Node& node) {
    Facts& own = facts_[node.id];
    if (const Value same = HandedOnBy(node); same.node() != nullptr) {
      own.same_as = Resolve(same);
      if (node.op == &IdentityOp() && nn::SplitNumber(node.name).second == 0)
        NoteName(same, WithoutScope(node.name));
      return;
    }
    if (node.op->role == Role::kVariable) {
      own.upstream = StableHash(ToString(node.types[0]));
      return;
    }
    const std::vector<Value> inputs = InputsOf(node);
    // Only a graph for training has gradients and an optimiser.
    own.is_of_gradient =
        node.op == &internal::GradientsOp() || std::ranges::any_of(inputs, [&](Value input) {
          return facts_[input.node()->id].is_of_gradient;
        });
    if (own.is_of_gradient) return;
    const uint64_t op = StableHash(node.op->name);
    own.upstream = Mix(op, HashOfAttributes(node));
    for (size_t i = 0; i < inputs.size(); ++i)
      AddInput(node, Mix(op, IsCommutative(node) ? 0 : i), inputs[i]);
    const int before = own.last_layer;
    for (const Value input : inputs) {
      const int layer = facts_[input.node()->id].weight_of;
      if (layer == kNoLayer) continue;
      if (chains_[layer].length == 0) Place(layer, before, own);
      own.last_layer = Later(own.last_layer, layer);
    }
  }

  void AddInput(const Node& node, uint64_t operand, Value input) {
    Facts& own = facts_[node.id];
    Facts& from = facts_[input.node()->id];
    if (const std::string source = NameOfSource(input); !source.empty()) {
      own.upstream += StableHash(source, operand);
      own.sources |= uint64_t{1} << (StableHash(source) % 64);
      return;
    }
    const uint64_t step = Mix(operand, input.index());
    own.upstream += Mix(step, from.upstream);
    own.sources |= from.sources;
    own.last_layer = Later(own.last_layer, from.last_layer);
    from.uses.push_back({node.id, step});
  }

  int Later(int a, int b) const {
    if (a == kNoLayer || b == kNoLayer) return std::max(a, b);
    return std::ranges::max(a, b, {}, [&](int layer) {
      return std::pair(chains_[layer].length, flows_[layer].upstream);
    });
  }

  uint64_t KindOf(int layer) const { return Mix(layers_[layer].family, layers_[layer].types); }

  // At the first node that uses a layer's weight.
  void Place(int layer, int previous, const Facts& user) {
    LayerFlow& flow = flows_[layer];
    flow.upstream = user.upstream;
    flow.sources = user.sources;
    chains_[layer] = {previous, previous != kNoLayer ? chains_[previous].length + 1 : 1};
    if (previous != kNoLayer) flow.previous = Mix(layers_[previous].types, flows_[previous].depth);
    const uint64_t kind = KindOf(layer);
    if (kinds_.insert(kind).second) return;
    while (previous != kNoLayer && KindOf(previous) != kind) previous = chains_[previous].previous;
    if (previous != kNoLayer) flow.depth = flows_[previous].depth + 1;
  }

  // Each path counts twice: by its ops alone, and with all else that goes into the last of them.
  std::vector<uint64_t> NearestUses(const LayerNodes& layer) const {
    std::vector<uint64_t> uses;
    std::vector<std::pair<int64_t, uint64_t>> paths = {{layer.weight->id, 0}};
    int outside = 0;
    for (size_t next = 0; next < paths.size(); ++next) {
      const auto [id, path] = paths[next];
      uses.insert(uses.end(), {path, Mix(path, facts_[id].upstream)});
      for (const uint64_t name : facts_[id].names) uses.push_back(Mix(path, name));
      for (const Use& use : facts_[id].uses) {
        if (outside == kNodesAfterLayer || paths.size() == kNodesFollowed) break;
        if (layer.scope.empty() || !nodes_[use.user]->name.starts_with(layer.scope)) ++outside;
        paths.emplace_back(use.user, Mix(path, use.step));
      }
    }
    for (uint64_t& use : uses) use >>= 32U;  // Half as much to store.
    std::ranges::sort(uses);
    uses.erase(std::ranges::unique(uses).begin(), uses.end());
    return uses;
  }

  const std::vector<LayerNodes>& layers_;
  std::vector<Signature> signatures_;  // Taken before the nodes, as the graph may grow meanwhile.
  std::vector<const Node*> nodes_;
  std::vector<Facts> facts_ = std::vector<Facts>(nodes_.size());  // By id.
  std::vector<Chain> chains_ = std::vector<Chain>(layers_.size());
  std::vector<LayerFlow> flows_ = std::vector<LayerFlow>(layers_.size());
  std::unordered_map<const Region*, const Node*> owners_;
  std::unordered_set<uint64_t> kinds_;  // Of the layers that have been placed.
};

}  // namespace

uint64_t StableHash(std::string_view text, uint64_t seed) { return Mix(seed, Crc32c(text)); }

std::vector<LayerFlow> FlowsOf(const NodeStore& store, const std::vector<LayerNodes>& layers) {
  return FlowFinder(store, layers).Run();
}

}  // namespace sluice::train
