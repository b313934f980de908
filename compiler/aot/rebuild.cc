#include "compiler/aot/rebuild.h"

#include "frontend/basic_ops.h"
#include "frontend/circumstances.h"
#include "ops/complex/complex.h"

namespace sluice::aot {
namespace {

class Copier {
 public:
  Copier(const Specialization& graph, const std::function<void(Node&)>& edit)
      : graph_(graph), copies_(graph.store->size()) {
    std::vector<Node> nodes;
    for (const Node* node : graph.store->nodes()) edit(nodes.emplace_back(*node));
    // The inputs that are left come first, as their ids are their positions.
    for (const bool inputs : {true, false}) {
      for (const Node& node : nodes) {
        if (IsInput(node) == inputs) Add(node);
      }
    }
    for (const auto& [region, copy] : regions_) {
      copy->arguments = CopiesOf(region->arguments);
      copy->results = CopiesOf(region->results);
      copy->condition = CopyOf(region->condition);
    }
  }

  Specialization Finish() const {
    Specialization copy = {.sizes = graph_.sizes,
                           .store = store_,
                           .fetches = CopiesOf(graph_.fetches),
                           .stage_end = graph_.stage_end};
    for (const Value feed : graph_.feeds) {
      if (CopyOf(feed).node()->op == feed.node()->op) copy.feeds.push_back(CopyOf(feed));
    }
    for (const auto& [placeholder, written] : graph_.variables) {
      if (const Node* variable = copies_[placeholder->id]; IsInput(*variable))
        copy.variables.push_back({variable, CopyOf(written)});
    }
    for (const Node* effect : graph_.effects) copy.effects.push_back(copies_[effect->id]);
    return copy;
  }

 private:
  static bool IsInput(const Node& node) { return node.op == &PlaceholderOp(); }

  void Add(Node node) {
    node.inputs = CopiesOf(node.inputs);
    for (const Node*& input : node.control_inputs) input = copies_[input->id];
    for (Region*& region : node.regions) region = CopyOf(region);
    node.region = CopyOf(node.region);
    // Its turns are values of the old graph, and were needed only to build that.
    if (node.circumstances) {
      node.circumstances = std::make_shared<Circumstances>(
          Circumstances{.gradients = node.circumstances->gradients});
    }
    const Node*& copy = copies_[node.id];
    copy = &store_->Insert(std::move(node));
  }

  Region* CopyOf(const Region* region) {
    if (region == nullptr) return nullptr;
    Region*& copy = regions_[region];
    if (copy == nullptr) {
      copy = &store_->AddRegion();
      copy->parent = CopyOf(region->parent);
    }
    return copy;
  }

  Value CopyOf(Value value) const {
    return value.node() != nullptr ? Value(copies_[value.node()->id], value.index()) : value;
  }

  std::vector<Value> CopiesOf(std::vector<Value> values) const {
    for (Value& value : values) value = CopyOf(value);
    return values;
  }

  const Specialization& graph_;
  std::shared_ptr<NodeStore> store_ = std::make_shared<NodeStore>();
  std::vector<const Node*> copies_;  // By the original's id.
  std::map<const Region*, Region*> regions_;
};

}  // namespace

Specialization Edited(const Specialization& graph, const std::function<void(Node&)>& edit) {
  return Copier(graph, edit).Finish();
}

Specialization WithConstants(const Specialization& graph,
                             const std::map<const Node*, Tensor>& values) {
  if (values.empty()) return graph;
  const std::vector<const Node*> originals = graph.store->nodes();
  return Edited(graph, [&](Node& node) {
    const auto value = values.find(originals[node.id]);
    if (value == values.end()) return;
    node.op = &ConstantOp();
    node.attributes.Set("value", AsPairs(value->second));
  });
}

}  // namespace sluice::aot
