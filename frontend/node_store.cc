#include "frontend/node_store.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/elements.h"
#include "core/weight.h"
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
  symbolic::Sizes sizes;
  for (const Dim& dim : shape.dims())
    sizes.push_back(dim.is_known() ? dim.symbolic_size() : symbolic::Size(1));
  ElementCount(sizes);
}

bool HasEffect(const Node& node) {
  const auto holds_effect = [](const Region* region) {
    return std::ranges::any_of(region->nodes, &Node::has_effect);
  };
  switch (node.op->role) {
    case Role::kWrite:
      return !IsChained(node);
    case Role::kBranch:
    case Role::kLoop:
      return std::ranges::any_of(node.regions, holds_effect);
    case Role::kHost:
      return node.attributes.Get(kEffectAttr);
    default:
      return node.op->role == Role::kEffect;
  }
}

}  // namespace

std::vector<Value> NodeStore::Apply(Call call) {
  const BuildContext where = context();
  Node node = {
      .op = call.op, .site = DefinitionSite::Capture(call.location), .region = where.region};
  node.types.resize(call.outputs);
  call.control_inputs.insert(call.control_inputs.end(), where.control_inputs.begin(),
                             where.control_inputs.end());
  try {
    CheckInputs(call);
    if (call.op == &NumberOp()) CheckNumberStaysFinite(call.attributes);
    const auto is_poisoned = [](Value input) { return input.dtype() == DType::kUnknown; };
    if (std::ranges::none_of(call.inputs, is_poisoned))
      node.types = call.infer ? call.infer() : InferTypes(call);
    if (node.types.empty() || node.types[0].dtype != DType::kUnknown)
      CheckAttributes(*call.op, call.attributes);
  } catch (const Error& error) {
    node.types.assign(call.outputs, {});
    node.defect = std::make_shared<Diagnostic>(error.diagnostics().front());
    const auto is_unusable = [&](const Node* input) {
      return input == nullptr || input->store != this || !IsWithin(where.region, input->region);
    };
    std::erase_if(call.inputs, [&](Value input) { return is_unusable(input.node()); });
    std::erase_if(call.control_inputs, is_unusable);
  }
  node.inputs = std::move(call.inputs);
  node.control_inputs = std::move(call.control_inputs);
  node.attributes = std::move(call.attributes);
  node.regions = std::move(call.regions);

  const std::string stem = where.name_prefix + (call.name.empty() ? NameStem(*call.op) : call.name);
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

symbolic::Sizes NodeStore::KnownSymbolically(Value value) {
  return Elements<int64_t>(Known(value));
}

Tensor NodeStore::Known(Value value) {
  Fail("internal", "`%s` has no value outside an expansion", value.name());
}

Selected NodeStore::Select(const SelectorCall& call) {
  std::vector<Tensor> operands;
  for (const Value operand : call.operands) operands.push_back(Known(operand));
  Selection selection = sluice::Select(call.selector, operands);
  return {selection.count, FromHost(std::move(selection.elements))};
}

Value NodeStore::Constant(Tensor tensor, Location location) {
  return Apply({.op = &ConstantOp(),
                .attributes = {{kValueAttr, std::move(tensor)}},
                .location = location})
      .front();
}

Value NodeStore::Materialize(const Operand& operand, DType number_type, Location location) {
  const std::optional<Tensor>& tensor = operand.tensor();
  if (!tensor) return operand.value();
  if (operand.recipe_) return (*operand.recipe_)(*this, number_type);
  if (!operand.is_number() || number_type == DType::kUnknown) return Constant(*tensor, location);
  return Apply({.op = &NumberOp(),
                .attributes = {{kValueAttr, *tensor}, {kDTypeAttr, number_type}},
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

std::vector<const Node*> NodeStore::nodes(int64_t first) const {
  const std::scoped_lock lock(mutex_);
  std::vector<const Node*> nodes;
  for (int64_t id = first; id < std::ssize(nodes_); ++id) nodes.push_back(&nodes_[id]);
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

void NodeStore::AddSignature(Signature signature) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(signatures_, signature.name, &Signature::name) > 0)
    Fail("duplicate-name", "the graph already has a signature `%s`", signature.name);
  signatures_.push_back(std::move(signature));
}

std::vector<Signature> NodeStore::signatures() const {
  const std::scoped_lock lock(mutex_);
  return {signatures_.begin(), signatures_.end()};
}

void NodeStore::UseSignature(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(signatures_, name, &Signature::name);
  if (found == signatures_.end()) {
    std::string known;
    for (const Signature& signature : signatures_)
      absl::StrAppend(&known, known.empty() ? "`" : ", `", signature.name, "`");
    throw Error(Diagnostic{.code = "unknown-name",
                           .message = absl::StrFormat("the model has no signature `%s`", name),
                           .help = "it has " + (known.empty() ? "none" : known)});
  }
  signature_in_use_ = &*found;
  outputs_.clear();
  for (const Signature::Port& output : found->outputs) outputs_.push_back(output.value);
}

BuildContext NodeStore::context() const {
  const std::scoped_lock lock(mutex_);
  const auto entry = contexts_.find(std::this_thread::get_id());
  return entry != contexts_.end() ? entry->second : BuildContext();
}

void NodeStore::set_context(BuildContext context) {
  const std::scoped_lock lock(mutex_);
  if (context == BuildContext()) {
    contexts_.erase(std::this_thread::get_id());
  } else {
    contexts_[std::this_thread::get_id()] = std::move(context);
  }
}

Region& NodeStore::AddRegion() {
  Region* parent = context().region;
  const std::scoped_lock lock(mutex_);
  return regions_.emplace_back(Region{.parent = parent});
}

Value NodeStore::AddArgument(const TensorType& type, Location location) {
  std::vector<Value>& arguments = context().region->arguments;
  const Call call = {.op = &ArgumentOp(),
                     .attributes = {{kIndexAttr, std::ssize(arguments)}},
                     .location = location,
                     .infer = [&] { return type; }};
  return arguments.emplace_back(Apply(call).front());
}

std::string NodeStore::NumberedName(std::string_view stem) {
  const BuildContext where = context();
  const std::string key = where.name_prefix + std::string(stem);
  const std::scoped_lock lock(mutex_);
  int64_t& last = counters_.last_scope_number[key];
  const int64_t number = where.shared_numbers ? ++(*where.shared_numbers)[key] : last + 1;
  last = std::max(last, number);
  return absl::StrCat(std::string(stem), "_", number);
}

bool NodeStore::HasNumbered(const std::string& stem, int64_t number) const {
  const std::scoped_lock lock(mutex_);
  const auto last = counters_.last_scope_number.find(stem);
  return last != counters_.last_scope_number.end() && number >= 1 && number <= last->second;
}

void NodeStore::set_seed(uint64_t seed) {
  const std::scoped_lock lock(mutex_);
  counters_.seed = seed;
}

std::pair<uint64_t, uint64_t> NodeStore::NextRandomStream() {
  const std::scoped_lock lock(mutex_);
  return {counters_.seed, counters_.random_streams++};
}

NodeStore::Counters NodeStore::counters() const {
  const std::scoped_lock lock(mutex_);
  return counters_;
}

void NodeStore::set_counters(Counters counters) {
  const std::scoped_lock lock(mutex_);
  counters_ = std::move(counters);
}

std::vector<TensorType> NodeStore::InferTypes(const Call& call) {
  std::vector<TensorType> types = call.op->infer({TypesOf(call.inputs), call.attributes});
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

void NodeStore::CheckUsable(Value value) const {
  const Node* node = value.node();
  if (node == nullptr) throw Error(DescribeEmpty(value, "use"));
  if (node->store != this) {
    throw Error(Diagnostic{.code = "foreign-value",
                           .message = "the operands belong to different graphs",
                           .subjects = {SubjectOf(*node, "in the other graph")}});
  }
  if (node->region != nullptr && !IsWithin(context().region, node->region)) {
    throw Error(Diagnostic{
        .code = "escaped-value",
        .message = "`" + value.name() + "` is used outside the branch or loop that defines it",
        .subjects = {SubjectOf(*node, "defined in the branch or loop")},
        .help = "return it from the lambda, and use the result"});
  }
}

void NodeStore::CheckInputs(const Call& call) const {
  for (const Value input : call.inputs) {
    CheckUsable(input);
    if (input.dtype() != kC64 || call.op->role == Role::kCompute ||
        call.op == &PlaceholderWithDefaultOp())
      continue;
    throw Error(Diagnostic{.code = "unsupported-dtype",
                           .message = "`" + call.op->name + "` does not take complex numbers",
                           .help = "keep the parts apart, with `RealPart` and `ImaginaryPart`"});
  }
  for (const Node* input : call.control_inputs) {
    // An optimiser waits for the updates of its layers, wherever they were applied.
    if (input == nullptr || input->store != this || !IsChained(*input)) CheckUsable({input, 0});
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
  node.has_effect = HasEffect(node);
  if (node.op == &ConstantOp() && !node.defect && node.attributes.Has(kValueAttr))
    node.attributes.Set(kValueAttr, Weight::Hold(node.attributes.Get(kValueAttr)));
  const Node& added = nodes_.emplace_back(std::move(node));
  ++size_;
  if (added.region != nullptr) added.region->nodes.push_back(&added);
  for (Region* region : added.regions) region->owner = &added;
  if (!added.name.empty()) by_name_.try_emplace(added.name, &added);
  return added;
}

ContextChange::ContextChange(NodeStore& store, const std::function<void(BuildContext&)>& change)
    : store_(store), outer_(store.context()) {
  BuildContext inner = outer_;
  change(inner);
  store_.set_context(std::move(inner));
}

ContextChange InRegion(NodeStore& store, Region* region) {
  return {store, [&](BuildContext& context) { context.region = region; }};
}

ContextChange AtTopLevel(NodeStore& store) {
  return {store, [](BuildContext& context) {
            context.region = nullptr;
            context.control_inputs.clear();
          }};
}

}  // namespace sluice
