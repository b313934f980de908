#include "compiler/specialization.h"

#include "absl/container/flat_hash_map.h"
#include "frontend/basic_ops.h"
#include "ops/reference.h"

namespace sluice {
namespace {

// A plan is made for each value of a feed that decides a shape, which only suits small ones.
constexpr int64_t kMaxAssumedElements = 256;

// A store in which composites expand as they are applied, and errors throw.
class PrimitiveStore : public NodeStore {
 public:
  explicit PrimitiveStore(std::function<Tensor(const Node&)> feed) : evaluator_(std::move(feed)) {}

  void set_origin(const Node* origin) { origin_ = origin; }
  void ForgetKnownValues() { evaluator_.reset(); }

  std::vector<Value> Apply(Call call) override {
    std::vector<TensorType> types = call.op->infer ? InferTypes(call) : std::vector<TensorType>();
    if (call.op->expand) return call.op->expand({{call.inputs, call.attributes}, *this});
    return OutputsOf(Insert({.op = call.op,
                             .inputs = std::move(call.inputs),
                             .attributes = std::move(call.attributes),
                             .types = std::move(types),
                             .origin = origin_}));
  }

  Tensor Known(Value value) override {
    return evaluator_ ? evaluator_->Evaluate(*value.node()) : NodeStore::Known(value);
  }

 private:
  const Node* origin_ = nullptr;
  std::optional<ReferenceEvaluator> evaluator_;
};

class Specializer {
 public:
  explicit Specializer(const Request& request) : request_(request) {}

  Specialization Run(const NeededNodes& needed) {
    for (const Request::Feed& feed : request_.feeds) AddFeed(feed);
    for (const Node* node : needed.in_order()) {
      try {
        Expand(*node);
      } catch (const Error& error) {
        const Diagnostic& diagnostic = error.diagnostics().front();
        errors_.push_back(diagnostic.subjects.empty() ? Blame(*node, diagnostic) : diagnostic);
      }
    }
    if (!errors_.empty()) throw Error(errors_);

    for (const Value fetch : request_.fetches) result_.fetches.push_back(values_.at(KeyOf(fetch)));
    for (const Node* node : store_->nodes()) {
      if (node->types.empty()) result_.effects.push_back(node);
    }
    store_->ForgetKnownValues();
    result_.store = store_;
    return std::move(result_);
  }

 private:
  void AddFeed(const Request::Feed& feed) {
    store_->set_origin(feed.value.node());
    const Value placeholder =
        store_
            ->Apply({.op = &PlaceholderOp(),
                     .attributes = {{"dtype", feed.type.dtype}, {"shape", Shape(feed.type.dims)}}})
            .front();
    values_.emplace(KeyOf(feed.value), placeholder);
    result_.feeds.push_back(placeholder.node());
  }

  void Expand(const Node& node) {
    Call call = {.op = node.op,
                 .attributes = node.attributes,
                 .outputs = static_cast<int>(node.types.size())};
    for (const Value input : node.inputs) {
      const auto entry = values_.find(KeyOf(input));
      if (entry == values_.end()) return;  // Its error has been reported.
      call.inputs.push_back(entry->second);
    }
    store_->set_origin(&node);
    const std::vector<Value> outputs = store_->Apply(std::move(call));
    if (outputs.size() < node.types.size()) {
      Fail("invalid-argument", "the op has %s here, but the graph expects %d",
           CountOf(std::ssize(outputs), "output"), node.types.size());
    }
    // An output that is fed is in the map already, and stays.
    for (int i = 0; i < std::ssize(node.types); ++i)
      values_.emplace(ValueKey(&node, i), outputs[i]);
  }

  Tensor AssumeFeed(const Node& placeholder) {
    const size_t position = placeholder.id;  // The feeds are the first nodes.
    const Request::Feed& feed = request_.feeds[position];
    if (ElementCount(feed.type.dims) > kMaxAssumedElements) {
      Fail("unsupported-dynamic-shape",
           "a shape depends on the data in `%s`, which has more than %d elements",
           feed.value.name(), kMaxAssumedElements);
    }
    if (feed.tensor == nullptr) {
      Fail("unsupported-dynamic-shape",
           "a shape depends on the value of `%s`, but only its type was given", feed.value.name());
    }
    // A copy of its own, as the caller may write to the feed again.
    Tensor value = *feed.tensor;
    value.mutable_bytes();
    return result_.assumed_feeds[position] = value;
  }

  const Request& request_;
  std::shared_ptr<PrimitiveStore> store_ =
      std::make_shared<PrimitiveStore>([this](const Node& node) { return AssumeFeed(node); });
  absl::flat_hash_map<ValueKey, Value> values_;
  std::vector<Diagnostic> errors_;
  Specialization result_;
};

}  // namespace

Specialization Specialize(const Request& request, const NeededNodes& needed) {
  return Specializer(request).Run(needed);
}

Program SignatureOf(const Specialization& graph) {
  const auto buffer = [](const TensorType& type) {
    return BufferType{type.dtype, type.shape.sizes()};
  };
  Program program;
  for (const Node* feed : graph.feeds) program.feeds.push_back(buffer(feed->types[0]));
  for (const Value fetch : graph.fetches) program.fetches.push_back(buffer(fetch.type()));
  return program;
}

std::vector<Tensor> Evaluate(const Specialization& graph, std::span<const Tensor> feeds) {
  ReferenceEvaluator evaluator([&](const Node& placeholder) { return feeds[placeholder.id]; });
  for (const Node* effect : graph.effects) evaluator.Evaluate(*effect);
  std::vector<Tensor> results;
  results.reserve(graph.fetches.size());
  for (const Value fetch : graph.fetches) results.push_back(evaluator.Evaluate(*fetch.node()));
  return results;
}

}  // namespace sluice
