#include "compiler/specialize/specializer.h"

#include "core/concurrency/interruption.h"
#include "frontend/basic_ops.h"
#include "frontend/lenient_feeds.h"
#include "frontend/operand_origins.h"
#include "frontend/provenance.h"
#include "ops/autodiff/gradient_ops.h"
#include "ops/complex/complex.h"
#include "ops/lists/list.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"

namespace sluice {
namespace {

// Null unless `value` is a reference to a variable, which is read only when its consumer runs.
const Node* ReferredVariable(Value value, const NeededNodes& needed) {
  for (; !needed.IsFed(value) && value.node()->attributes.Has(kReferenceAttr);
       value = value.node()->inputs[0]) {
    if (value.node()->op->role == Role::kVariable) return value.node();
  }
  return nullptr;
}

}  // namespace

Specializer::Specializer(const Request& request, const NeededNodes& needed, const EagerHost* host,
                         std::shared_ptr<symbolic::SizeSpace> sizes)
    : request_(request),
      needed_(needed),
      host_(host),
      evaluator_([this](const Node& input) { return ValueOfInput(input); },
                 host != nullptr ? host->print : nullptr),
      store_(std::make_shared<PrimitiveStore>([this](Value value) { return Know(value); },
                                              sizes ? &size_values_ : nullptr,
                                              host != nullptr ? &evaluator_ : nullptr)),
      result_{.sizes = std::move(sizes)} {
  if (request.stage) store_->set_staging(std::bind_front(&Specializer::EndStage, this));
  store_->set_speculates(request.grows_in_place);
}

Specialization Specializer::Run() && {
  try {
    ExpandAll();
  } catch (const StageEnded&) {  // NOLINT(bugprone-empty-catch): the result has its fetches.
  }
  if (request_.stage) RequireOpenCounts();
  result_.could_speculate = store_->could_speculate();
  if (result_.sizes) result_.sizes->set_reader(nullptr);
  result_.effects = store_->TakeEffects();
  store_->Seal();
  result_.store = store_;
  return std::move(result_);
}

EagerResults Specializer::RunEagerly() && {
  ExpandAll();
  std::vector<Tensor> tensors =
      RunPiece(*store_, evaluator_, *host_, result_.Results(), [] { return std::vector<Value>(); });
  if (host_->inspect) {
    host_->inspect(result_, tensors,
                   [&](const Node& input) { return evaluator_.Evaluate({{&input, 0}}).front(); });
  }
  EagerResults results = {
      .fetches = {tensors.begin(), tensors.begin() + std::ssize(result_.fetches)}};
  for (size_t i = 0; i < results.fetches.size(); ++i) {
    if (IsInterleaved(result_.fetches[i])) results.fetches[i] = AsComplex(results.fetches[i]);
  }
  size_t next = result_.fetches.size();
  for (const auto& [placeholder, written] : result_.variables) {
    if (written.node() != nullptr) results.written[placeholder->origin] = tensors[next++];
  }
  return results;
}

Specializer::Progress Specializer::Explore() && {
  ExpandWhatCanBe();
  Progress progress = {.errors = Errors(), .assumes_feeds = !result_.assumed_feeds.empty()};
  for (const auto& [key, value] : values_)
    progress.expansions[key] = {!IsList(value) && !IsAbsent(value), store_->IsStatic(value),
                                value.shape()};
  for (const Failure& failure : failures_) {
    progress.blocked.insert(failure.node);
    progress.has_errors |= failure.diagnostic.code != kDynamicShape;
  }
  return progress;
}

void Specializer::ExpandWhatCanBe() {
  result_.assumed_feeds = needed_.assumed_feeds();
  for (const Sizes& sizes : SizesOfFeeds()) {
    const Request::Feed& feed = request_.feeds[result_.feeds.size()];
    result_.feeds.emplace_back(&AddPlaceholder(feed.value, {feed.type.dtype, sizes}), 0);
  }
  for (const Node* node : needed_.nodes()) {
    if (node->op->role == Role::kVariable)
      result_.variables.push_back({&AddPlaceholder({node, 0}, node->types[0])});
    for (const Value source : internal::SourcesOfDerivative(*node)) sources_.insert(KeyOf(source));
  }
  // Only now, as the placeholders must be the first nodes.
  for (size_t i = 0; i < result_.feeds.size(); ++i) {
    const Value fed = request_.feeds[i].value;
    const bool is_scalar = IsScalarFedAsArray(fed, request_.feeds[i].type.dims);
    if (!is_scalar && !IsInterleaved(result_.feeds[i])) continue;
    const ContextChange on_behalf(*store_,
                                  [&](BuildContext& context) { context.origin = fed.node(); });
    values_[KeyOf(fed)] =
        is_scalar ? primitive::Reshape(result_.feeds[i], {}) : Deinterleaved(result_.feeds[i]);
  }
  ExpandNodes(nullptr, {});
}

std::vector<Diagnostic> Specializer::Errors() const {
  std::vector<Diagnostic> errors;
  for (const auto& [node, diagnostic, operands] : failures_) {
    errors.push_back(diagnostic.subjects.empty() ? BlameWithOperands(*node, diagnostic, operands)
                                                 : diagnostic);
  }
  return errors;
}

void Specializer::ExpandAll() {
  ExpandWhatCanBe();
  if (!failures_.empty()) throw Error(Errors());

  for (const Value fetch : request_.fetches) {
    const ContextChange on_behalf(*store_,
                                  [&](BuildContext& context) { context.origin = fetch.node(); });
    if (!values_.contains(KeyOf(fetch))) Fail("internal", "`%s` was not expanded", fetch.name());
    const Value result = result_.fetches.emplace_back(WithoutComplex(Lookup(fetch)));
    if (result.dtype() == kString && host_ == nullptr) {
      throw Error(Blame(*fetch.node(), {.code = kDynamicShape,
                                        .message = "`" + fetch.name() +
                                                   "` holds strings, which no compiled code gives",
                                        .help = "`Session::Run` and `sluice run` can fetch it"}));
    }
    if (!IsList(result) && !IsAbsent(result)) continue;
    throw Error(Blame(*fetch.node(),
                      {.code = "unsupported-dtype",
                       .message = "cannot fetch `" + fetch.name() + "`: it is not a tensor"}));
  }
  for (auto& [placeholder, written] : result_.variables) {
    if (versions_.LatestVersion(*placeholder->origin) > 0)
      written = versions_.Latest(*placeholder->origin);
  }
}

std::vector<Sizes> Specializer::SizesOfFeeds() const {
  std::vector<Sizes> all;
  std::multimap<std::string, Size> named;
  std::multimap<int, Size> numbered;
  for (const Request::Feed& feed : request_.feeds) {
    Sizes& sizes = all.emplace_back(feed.type.dims);
    for (int axis = 0; result_.sizes && axis < std::ssize(sizes); ++axis) {
      const Dim declared = feed.value.shape()[axis];
      const std::string name = declared.name().empty()
                                   ? absl::StrFormat("%s[%d]", feed.value.name(), axis)
                                   : declared.name();
      sizes[axis] = result_.sizes->AddInput(name, feed.type.dims[axis], feed.IsOpen(axis));
      if (!declared.name().empty() && !feed.is_passed) named.emplace(name, sizes[axis]);
      if (!feed.symbols.empty() && feed.symbols[axis] != 0)
        numbered.emplace(feed.symbols[axis], sizes[axis]);
    }
  }
  // Comparing sizes that share a name requires the same outcome of the other runs.
  for (const auto& [name, size] : named) std::ignore = size == named.lower_bound(name)->second;
  for (const auto& [number, size] : numbered)
    std::ignore = size == numbered.lower_bound(number)->second;
  return all;
}

const Node& Specializer::AddPlaceholder(Value value, const TensorType& type) {
  Node node = {.op = &PlaceholderOp(), .types = {type}, .origin = value.node()};
  if (type.dtype == kC64) {
    Sizes sizes = type.shape.symbolic_sizes();
    sizes.push_back(2);
    node.types = {{kF32, sizes}};
    node.attributes.Set(kInterleavedAttr, true);
  }
  const Node& placeholder = store_->Insert(std::move(node));
  values_.try_emplace(KeyOf(value), Value(&placeholder, 0));
  if (value.node()->op->role == Role::kVariable)
    versions_.Add(*value.node(), {&placeholder, 0}, nullptr);
  return placeholder;
}

Tensor Specializer::ValueOfInput(const Node& input) {
  const size_t position = input.id;  // The feeds are the first nodes.
  if (host_ != nullptr && input.op == &PlaceholderOp()) {
    return position < request_.feeds.size() ? AsPairs(*request_.feeds[position].tensor)
                                            : host_->read(*input.origin);
  }
  if (position >= request_.feeds.size()) {
    Fail(kDynamicShape, "a shape depends on %s `%s`",
         input.op == &PlaceholderOp() ? "the variable" : "the iteration of", input.origin->name);
  }
  const Request::Feed& feed = request_.feeds[position];
  if (feed.is_passed || !request_.assumes_feeds)
    Fail(kDynamicShape, "a shape depends on the data in `%s`", feed.value.name());
  if (ElementCount(feed.type.dims) > kMaxAssumedElements) {
    Fail(kDynamicShape, "a shape depends on the data in `%s`, which has more than %d elements",
         feed.value.name(), kMaxAssumedElements);
  }
  if (feed.tensor == nullptr) {
    Fail(kDynamicShape, "a shape depends on the value of `%s`, but only its type was given",
         feed.value.name());
  }
  // A copy of its own, as the caller may write to the feed again.
  Tensor value = *feed.tensor;
  value.mutable_bytes();
  return AsPairs(result_.assumed_feeds[position] = value);
}

Tensor Specializer::Know(Value value) {
  if (host_ == nullptr || store_->IsStatic(value)) return evaluator_.Evaluate({value}).front();
  return Compute({value}).front();
}

std::vector<Tensor> Specializer::Compute(const std::vector<Value>& values) {
  if (!failures_.empty()) throw Skipped();
  return RunPiece(*store_, evaluator_, *host_, values, [&] { return StillWanted(); });
}

std::vector<Value> Specializer::StillWanted() const {
  std::vector<Value> wanted;
  const auto want = [&](Value value) {
    if (const auto entry = values_.find(KeyOf(value)); entry != values_.end())
      wanted.push_back(entry->second);
  };
  std::ranges::for_each(request_.fetches, want);
  for (const Node* node : needed_.nodes()) {
    if (node->id >= position_) std::ranges::for_each(node->inputs, want);
    for (const Region* region : node->regions) {
      if (node->id >= position_) std::ranges::for_each(region->results, want);
    }
  }
  return wanted;
}

Value Specializer::Lookup(Value value) const {
  const auto entry = values_.find(KeyOf(value));
  if (entry == values_.end()) throw Skipped();
  return entry->second;
}

void Specializer::Bind(Value value, Value expanded) {
  if (needed_.IsFed(value)) return;
  // An expansion may give back its input, whose gradient is not the same.
  values_[KeyOf(value)] =
      sources_.contains(KeyOf(value)) ? primitive::Reroute(expanded, {expanded}) : expanded;
}

SeenVersions Specializer::SeenBy(const Node& node, SeenVersions seen) const {
  const auto follow = [&](const Node* input) {
    while (!IsWithin(node.region, input->region) && input->region->owner != nullptr)
      input = input->region->owner;
    if (const auto entry = seen_.find(input); entry != seen_.end()) seen.Merge(entry->second);
  };
  for (const Value input : node.inputs) {
    if (!needed_.IsFed(input)) follow(input.node());
  }
  std::ranges::for_each(node.control_inputs, follow);
  return seen;
}

void Specializer::ExpandNodes(const Region* region, const SeenVersions& seen) {
  for (const Node* node : needed_.NodesIn(region)) {
    if (node->op->role == Role::kArgument || node->op->role == Role::kVariable) continue;
    if (region == nullptr) Interruption::Check();
    const ContextChange on_behalf(*store_, [&](BuildContext& context) { context.origin = node; });
    SeenVersions own = SeenBy(*node, seen);
    position_ = node->id;
    if (result_.sizes) result_.sizes->set_reader(node);
    // What it gave in an earlier iteration must not stand in for it if it fails.
    for (int i = 0; i < std::ssize(node->types); ++i) {
      if (!needed_.IsFed({node, i})) values_.erase({node, i});
    }
    try {
      node->regions.empty() || node->op->role == Role::kHost ? ExpandPlain(*node, own)
                                                             : ExpandOwner(*node, own);
    } catch (const Error& error) {
      failures_.push_back(FailureOf(*node, error.diagnostics().front()));
    } catch (const Skipped&) {
      continue;
    }
    seen_[node] = own;
  }
}

Specializer::Failure Specializer::FailureOf(const Node& node, Diagnostic diagnostic) const {
  // A primitive trusts the expansions that make it, but a saved graph can name one too.
  if (diagnostic.code == "internal" && node.op->evaluate) diagnostic.code = "invalid-node";
  Failure failure = {&node, std::move(diagnostic)};
  for (const Value input : node.inputs) {
    const auto entry = values_.find(KeyOf(input));
    failure.operands.push_back(entry != values_.end() ? entry->second.type() : input.type());
  }
  if (!failure.diagnostic.subjects.empty()) return failure;
  // Only a loop that is being unrolled has an iteration by now.
  const BuildContext context = store_->context();
  for (const auto& [loop, index] : ProvenanceOf(context.provenance).iterations) {
    if (index.node()->op != &ConstantOp()) continue;
    failure.diagnostic.iterations.push_back(
        {loop->name, index.node()->attributes.Get(kValueAttr).item<int64_t>()});
  }
  return failure;
}

void Specializer::ExpandPlain(const Node& node, SeenVersions& seen) {
  Call call = {
      .op = node.op, .attributes = node.attributes, .outputs = static_cast<int>(node.types.size())};
  for (const Value input : node.inputs) {
    const Node* variable = ReferredVariable(input, needed_);
    call.inputs.push_back(variable != nullptr ? Read(*variable, seen.Of(*variable))
                                              : Lookup(input));
  }
  const Role role = node.op->role;
  if (role == Role::kWrite) {
    if (needed_.IsFed(node.inputs[0]))
      Fail("invalid-argument", "`%s` is fed, so it cannot be written", VariableOf(node).name);
    versions_.CheckOrdered(node, seen);
  }
  if (role == Role::kRead || role == Role::kWrite) {
    const Node& variable = VariableOf(node);
    // A saved node that is in error may stand where a variable should, and feeding it hides that.
    if (variable.op->role != Role::kVariable)
      Fail("invalid-node", "`%s` is not a variable", variable.name);
    if (IsChained(node)) seen.Advance(variable, versions_.LatestVersion(variable));
    call.inputs[0] = Read(variable, seen.Of(variable));
  }

  std::vector<Value> outputs =
      role == Role::kHost ? Perform(node, call.inputs) : store_->Apply(std::move(call));
  if (outputs.size() < node.types.size()) {
    Fail("invalid-argument", "the op has %s here, but the graph expects %d",
         CountOf(std::ssize(outputs), "output"), node.types.size());
  }
  if (role == Role::kWrite) {
    const Node& variable = VariableOf(node);
    versions_.Add(variable, outputs[0], &node);
    seen.Advance(variable, versions_.LatestVersion(variable));
    outputs[0] = Read(variable, seen.Of(variable));
  }
  for (int i = 0; i < std::ssize(node.types); ++i) Bind({&node, i}, outputs[i]);
}

// Inside a loop, the failure has the loop unrolled.
std::vector<Value> Specializer::Perform(const Node& node, const std::vector<Value>& inputs) {
  std::vector<Value> outputs;
  for (int i = 0; i < std::ssize(node.types) && needed_.IsFed({&node, i}); ++i)
    outputs.push_back(Lookup({&node, i}));
  if (outputs.size() == node.types.size()) return outputs;
  if (!IsEager()) Fail(kDynamicShape, "`%s` needs a session, as it is no compiled op", node.name);
  outputs.clear();
  for (const Tensor& result : host_->perform(node, Compute(inputs)))
    outputs.push_back(store_->FromHost(result));
  return outputs;
}

// The gradient of a variable is the sum over its reads, and none passes back through a write.
Value Specializer::Read(const Node& variable, size_t version) {
  const Value at_start = versions_.At(variable, 0);
  return version == 0 ? at_start : primitive::Reroute(versions_.At(variable, version), {at_start});
}

}  // namespace sluice
