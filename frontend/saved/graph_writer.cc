#include <algorithm>
#include <unordered_map>

#include "core/diagnostics/portable_site.h"
#include "core/io/file_names.h"
#include "core/io/model_folder.h"
#include "core/limits.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "frontend/saved/graph_file.h"
#include "frontend/saved/plain_data.h"

namespace sluice::saved {
namespace {

class GraphWriter {
 public:
  // The graph may grow meanwhile, so what refers to nodes is taken before they are.
  GraphWriter(const Graph& graph, const WriteOptions& options)
      : store_(NodeStore::Of(graph)),
        options_(options),
        in_use_(graph.signature()),
        outputs_(graph.outputs()),
        signatures_(graph.signatures()),
        nodes_(store_.nodes()),
        numbers_(nodes_.size()) {}

  void Write(const std::filesystem::path& path) {
    FindReplacedConstants();
    for (const Node* node : nodes_) AddNode(*node);
    for (const Value output : outputs_) Refer(output, *saved_.add_outputs());
    for (const Signature& signature : signatures_) AddSignature(signature);
    if (in_use_ != nullptr) saved_.set_signature_in_use(in_use_->name);
    AddCounters();
    file_.Write(path);
  }

 private:
  // A constant that does nothing but initialise a variable takes its new value, so that a model
  // which is loaded, trained and saved does not keep its old weights too.
  void FindReplacedConstants() {
    if (options_.values.empty()) return;
    std::vector<int> uses(nodes_.size());
    const auto count = [&](Value value) {
      if (IsSaved(value)) ++uses[value.node()->id];
    };
    std::ranges::for_each(outputs_, count);
    for (const Signature& signature : signatures_) {
      for (const Signature::Port& port : signature.outputs) count(port.value);
    }
    for (const Node* node : nodes_) {
      std::ranges::for_each(node->inputs, count);
      for (const Region* region : node->regions) {
        std::ranges::for_each(region->results, count);
        count(region->condition);
      }
    }
    for (const auto& [variable, value] : options_.values) {
      if (variable->inputs.empty()) continue;
      const Node& initial = *variable->inputs[0].node();
      if (initial.op == &ConstantOp() && uses[initial.id] == 1 && initial.types[0] == value.type())
        replaced_.try_emplace(&initial, value);
    }
  }

  void AddNode(const Node& node) {
    if (const auto replaced = replaced_.find(&node); replaced != replaced_.end()) {
      Node constant = node;
      constant.attributes.Set(kValueAttr, replaced->second);
      numbers_[node.id] = Add(constant);
      return;
    }
    const auto value = options_.values.find(&node);
    if (value == options_.values.end() ||
        (!node.inputs.empty() && replaced_.contains(node.inputs[0].node()))) {
      numbers_[node.id] = Add(node);
      return;
    }
    const uint32_t constant = Add({.op = &ConstantOp(),
                                   .name = FreeName(node.name + "/saved_value"),
                                   .attributes = {{kValueAttr, value->second}},
                                   .types = {value->second.type()},
                                   .site = node.site});
    schema::Node& variable = Encoded(node);
    variable.clear_inputs();
    variable.add_inputs()->set_node(constant);
    numbers_[node.id] = file_.AddNode(variable);
  }

  uint32_t Add(const Node& node) { return file_.AddNode(Encoded(node)); }

  // It lasts until the next call.
  schema::Node& Encoded(const Node& node) {
    schema::Node& saved = latest_;
    saved.Clear();
    saved.set_op(node.op->name);
    saved.set_name(node.name);
    for (const Value input : node.inputs) Refer(input, *saved.add_inputs());
    for (const Node* input : node.control_inputs) saved.add_control_inputs(numbers_[input->id]);
    for (const Attributes::Entry& attribute : node.attributes.entries())
      Encode(attribute, *saved.add_attributes(), file_);
    for (const TensorType& type : node.types) Encode(type, *saved.add_types());
    if (node.region != nullptr) saved.set_region(NumberOf(*node.region));
    for (const Region* region : node.regions) saved.add_regions(Finish(*region));
    // Which files a dataset may read is decided anew at each load.
    if (node.defect && node.defect->code != kOutsideFolder)
      saved.set_defect(ToJson({SavedDefectOf(node)}));
    if (options_.with_sites) {
      if (const auto site = node.site.text()) saved.set_site(NumberOf(site));
    }
    return saved;
  }

  uint32_t NumberOf(const Region& region) {
    if (const auto known = regions_.find(&region); known != regions_.end()) return known->second;
    uint64_t depth = 0;
    for (const Region* outer = &region; outer != nullptr; outer = outer->parent) ++depth;
    limits::kNesting.Check(depth, "the graph cannot be saved, as its branches and loops nest");
    schema::Region saved;
    if (region.parent != nullptr) saved.set_parent(NumberOf(*region.parent));
    *saved_.add_regions() = saved;
    return regions_[&region] = saved_.regions_size() - 1;
  }

  // Only a region that has its owner is complete, and will not change.
  uint32_t Finish(const Region& region) {
    const uint32_t number = NumberOf(region);
    schema::Region& saved = *saved_.mutable_regions(static_cast<int>(number));
    for (const Value argument : region.arguments) Refer(argument, *saved.add_arguments());
    for (const Value result : region.results) Refer(result, *saved.add_results());
    Refer(region.condition, *saved.mutable_condition());
    return number;
  }

  // Equal sites get one number, whether or not they share their text in this process.
  uint32_t NumberOf(const std::shared_ptr<const DefinitionSite::Text>& site) {
    const auto [known, is_new] = sites_.try_emplace(site.get());
    if (!is_new) return known->second;
    schema::Site saved;
    Encode(Portable(*site), saved);
    if (options_.with_source_lines) saved.set_excerpt(site->excerpt);
    const auto [equal, is_first] =
        sites_by_content_.try_emplace(saved.SerializeAsString(), saved_.sites_size());
    if (is_first) *saved_.add_sites() = saved;
    return known->second = equal->second;
  }

  Diagnostic SavedDefectOf(const Node& node) const {
    Diagnostic defect = Portable(*node.defect, node.site, FilesReadBy(node));
    if (options_.with_sites) return defect;
    for (auto* subjects : {&defect.subjects, &defect.related}) {
      for (Subject& subject : *subjects) subject = {subject.node, subject.summary};
    }
    return defect;
  }

  void AddSignature(const Signature& signature) {
    schema::Signature& saved = *saved_.add_signatures();
    saved.set_name(signature.name);
    const auto set = [&](const Signature::Port& port, schema::Signature::Port& added) {
      added.set_key(port.key);
      Refer(port.value, *added.mutable_value());
    };
    for (const Signature::Port& input : signature.inputs) set(input, *saved.add_inputs());
    for (const Signature::Port& output : signature.outputs) set(output, *saved.add_outputs());
    for (const Effect& target : signature.targets) Refer(target.value(), *saved.add_targets());
  }

  void AddCounters() {
    const NodeStore::Counters counters = store_.counters();
    saved_.set_seed(counters.seed);
    saved_.set_random_streams(counters.random_streams);
    for (const auto& [stem, last] : counters.last_scope_number) {
      schema::ScopeNumber& number = *saved_.add_scope_numbers();
      number.set_stem(stem);
      number.set_last(last);
    }
  }

  bool IsSaved(Value value) const {
    return value.node() != nullptr && value.node()->store == &store_;
  }

  void Refer(Value value, schema::Value& saved) const {
    if (!IsSaved(value)) return;
    saved.set_node(numbers_[value.node()->id]);
    saved.set_output(value.index());
  }

  std::string FreeName(std::string name) const {
    while (store_.Find(name) != nullptr) name += '_';
    return name;
  }

  const NodeStore& store_;
  const WriteOptions& options_;
  const Signature* in_use_;
  std::vector<Value> outputs_;
  std::vector<Signature> signatures_;
  std::vector<const Node*> nodes_;

  ContainerWriter file_;
  schema::Graph& saved_ = file_.description();
  schema::Node latest_;            // Reused, so that its fields keep their memory.
  std::vector<uint32_t> numbers_;  // By id.
  std::unordered_map<const Node*, Tensor> replaced_;
  std::unordered_map<const Region*, uint32_t> regions_;
  std::unordered_map<const DefinitionSite::Text*, uint32_t> sites_;
  std::unordered_map<std::string, uint32_t> sites_by_content_;
};

}  // namespace

void WriteGraph(const Graph& graph, const std::filesystem::path& path,
                const WriteOptions& options) {
  RequireOutputName(path, FileFormat::kSavedGraph);
  const ContextChange top = AtTopLevel(NodeStore::Of(graph));
  for (const Value output : graph.outputs()) NodeStore::Of(graph).CheckUsable(output);
  GraphWriter(graph, options).Write(path);
}

}  // namespace sluice::saved
