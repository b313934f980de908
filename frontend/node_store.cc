#include "frontend/node_store.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"

namespace sluice {
namespace {

// "MaxPool" gives "max_pool".
std::string NameStem(const OpDef& op) {
  std::string stem;
  for (const char letter : op.name) {
    if (absl::ascii_isupper(letter) && !stem.empty()) stem += '_';
    stem += absl::ascii_tolower(letter);
  }
  return stem;
}

void CheckPossible(const Shape& shape) {
  Dims sizes;
  for (const Dim& dim : shape.dims()) sizes.push_back(dim.is_known() ? dim.size() : 1);
  ElementCount(sizes);
}

}  // namespace

std::vector<Value> NodeStore::Apply(Call call) {
  Node node = {.op = call.op, .site = DefinitionSite::Capture(call.location)};
  node.types.resize(call.outputs);
  try {
    CheckInputs(call);
    const auto is_poisoned = [](Value input) { return input.dtype() == DType::kUnknown; };
    if (std::ranges::none_of(call.inputs, is_poisoned)) node.types = InferTypes(call);
  } catch (const Error& error) {
    node.defect = std::make_shared<Diagnostic>(error.diagnostics().front());
    std::erase_if(call.inputs, [&](Value input) {
      return input.node() == nullptr || input.node()->store != this;
    });
  }
  node.inputs = std::move(call.inputs);
  node.attributes = std::move(call.attributes);

  const std::string stem = name_prefix() + (call.name.empty() ? NameStem(*call.op) : call.name);
  const std::scoped_lock lock(mutex_);
  node.name = FreeName(stem, /*always_number=*/call.name.empty());
  if (call.name_must_be_free && node.name != stem) {
    node.defect = std::make_shared<Diagnostic>(
        Diagnostic{.code = "duplicate-name",
                   .message = absl::StrCat("the name `", stem, "` is already taken"),
                   .help = "choose another name, or put the two in different scopes"});
  }
  return OutputsOf(Append(std::move(node)));
}

Tensor NodeStore::Known(Value value) {
  Fail("internal", "`%s` has no value outside an expansion", value.name());
}

Value NodeStore::Constant(Tensor tensor, Location location) {
  return Apply({.op = &ConstantOp(),
                .attributes = {{"value", std::move(tensor)}},
                .location = location})
      .front();
}

Value NodeStore::Materialize(const Operand& operand, DType number_type, Location location) {
  const std::optional<Tensor>& tensor = operand.tensor();
  if (!tensor) return operand.value();
  if (!operand.is_number() || number_type == DType::kUnknown) return Constant(*tensor, location);
  return Apply({.op = &NumberOp(),
                .attributes = {{"value", *tensor}, {"dtype", number_type}},
                .location = location})
      .front();
}

const Node& NodeStore::Insert(Node node) {
  const std::scoped_lock lock(mutex_);
  if (by_name_.contains(node.name)) Fail("duplicate-name", "two nodes are called `%s`", node.name);
  return Append(std::move(node));
}

const Node* NodeStore::Find(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = by_name_.find(name);
  return entry != by_name_.end() ? entry->second : nullptr;
}

std::vector<const Node*> NodeStore::nodes() const {
  const std::scoped_lock lock(mutex_);
  std::vector<const Node*> nodes;
  nodes.reserve(nodes_.size());
  for (const Node& node : nodes_) nodes.push_back(&node);
  return nodes;
}

std::vector<Value> NodeStore::outputs() const {
  const std::scoped_lock lock(mutex_);
  return outputs_;
}

void NodeStore::set_outputs(std::vector<Value> outputs) {
  const std::scoped_lock lock(mutex_);
  outputs_ = std::move(outputs);
}

std::string NodeStore::name_prefix() const {
  const std::scoped_lock lock(mutex_);
  const auto entry = name_prefixes_.find(std::this_thread::get_id());
  return entry != name_prefixes_.end() ? entry->second : "";
}

void NodeStore::set_name_prefix(std::string prefix) {
  const std::scoped_lock lock(mutex_);
  if (prefix.empty()) {
    name_prefixes_.erase(std::this_thread::get_id());
  } else {
    name_prefixes_[std::this_thread::get_id()] = std::move(prefix);
  }
}

std::vector<TensorType> NodeStore::InferTypes(const Call& call) {
  std::vector<TensorType> inputs;
  inputs.reserve(call.inputs.size());
  for (const Value input : call.inputs) inputs.push_back(input.type());
  std::vector<TensorType> types = call.op->infer({inputs, call.attributes});
  if (std::ssize(types) != call.outputs) {
    Fail("invalid-argument", "`%s` has %s here, not %d", call.op->name,
         CountOf(std::ssize(types), "output"), call.outputs);
  }
  for (const TensorType& type : types) {
    if (type.dtype == DType::kUnknown) Fail("type-mismatch", "the result has no element type");
    CheckPossible(type.shape);
  }
  return types;
}

std::vector<Value> NodeStore::OutputsOf(const Node& node) {
  std::vector<Value> outputs;
  outputs.reserve(node.types.size());
  for (int i = 0; i < std::ssize(node.types); ++i) outputs.emplace_back(&node, i);
  return outputs;
}

void NodeStore::CheckInputs(const Call& call) const {
  for (const Value input : call.inputs) {
    if (input.node() == nullptr) {
      throw Error(Diagnostic{
          .code = "empty-value",
          .message = "an operand is a `Value` that belongs to no graph",
          .help = "it was never assigned, or was made from host tensors and numbers alone; "
                  "`graph.Constant` puts one of those in a graph"});
    }
    if (input.node()->store != this) {
      throw Error(Diagnostic{.code = "foreign-value",
                             .message = "the operands belong to different graphs",
                             .subjects = {SubjectOf(*input.node(), "in the other graph")}});
    }
  }
}

std::string NodeStore::FreeName(const std::string& stem, bool always_number) {
  if (!always_number && !by_name_.contains(stem)) return stem;
  int64_t& suffix = last_suffix_[stem];
  while (true) {
    std::string name = absl::StrCat(stem, "_", ++suffix);
    if (!by_name_.contains(name)) return name;
  }
}

const Node& NodeStore::Append(Node node) {
  node.store = this;
  node.id = std::ssize(nodes_);
  const Node& added = nodes_.emplace_back(std::move(node));
  if (!added.name.empty()) by_name_.emplace(added.name, &added);
  return added;
}

}  // namespace sluice
