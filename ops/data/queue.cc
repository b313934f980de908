#include "ops/data/queue.h"

#include "frontend/node_store.h"
#include "ops/data/recording.h"

namespace sluice {
namespace {

using data::Op;

Value AddQueue(const Graph& graph, int64_t capacity, const std::vector<FeatureType>& types,
               Attributes attributes, Location location) {
  const auto kept = attributes.Get(data::kMinAfterDequeueAttr);
  attributes.Set(data::kCapacityAttr, capacity);
  data::SetTypes(attributes, types);
  const auto check = [&] {
    data::CheckDeclared(types);
    if (capacity < 1)
      Fail("invalid-argument", "a queue's capacity must be at least 1, not %d", capacity);
    if (kept < 0 || kept >= capacity) {
      Fail("invalid-argument", "a queue of capacity %d cannot keep %s behind", capacity,
           CountOf(kept, "element"));
    }
  };
  return data::AddAtTopLevel(NodeStore::Of(graph),
                             data::TokenCall(Op::kQueue, {}, attributes, location, check));
}

// For each of the queue's parts, the position of its feature; or nothing, if they do not pair off.
std::optional<std::vector<size_t>> Pairing(const std::vector<FeatureType>& declared,
                                           const std::vector<Feature>& features) {
  if (features.size() != declared.size()) return std::nullopt;
  std::vector<size_t> positions;
  for (size_t i = 0; i < declared.size(); ++i) {
    const bool by_position = declared[i].name.empty() || features[i].name.empty();
    positions.push_back(by_position
                            ? i
                            : std::ranges::find(features, declared[i].name, &Feature::name) -
                                  features.begin());
    if (positions[i] == features.size() || std::ranges::count(positions, positions[i]) > 1)
      return std::nullopt;
  }
  return positions;
}

template <typename Named>
std::string ListOf(const std::vector<Named>& parts) {
  std::string list;
  for (const Named& part : parts)
    list += (list.empty() ? "" : ", ") + (part.name.empty() ? "_" : "`" + part.name + "`");
  return CountOf(std::ssize(parts), "part") + " (" + list + ")";
}

Effect AddEnqueue(Op op, Value queue, const std::vector<Feature>& features, Location location) {
  if (queue.node() == nullptr) return {};
  NodeStore& store = *queue.node()->store;
  const std::vector<FeatureType> declared = data::TypesOf(queue.node()->attributes);
  const std::optional<std::vector<size_t>> pairing = Pairing(declared, features);
  std::vector<Value> inputs = {queue};
  std::vector<FeatureType> given;
  for (size_t i = 0; i < features.size(); ++i) {
    const Operand& operand = features[pairing ? (*pairing)[i] : i].value;
    const Value value = inputs.emplace_back(
        store.Materialize(operand, pairing ? declared[i].dtype : CommonDType({operand}), location));
    given.push_back({pairing ? declared[i].name : "", value.dtype(), value.shape()});
  }
  const auto check = [&] {
    if (!pairing) {
      Fail("invalid-argument", "the queue's elements have %s, but it is given %s", ListOf(declared),
           ListOf(features));
    }
    if (op == Op::kEnqueueMany) data::CheckSameRows(given);
    std::vector<TensorType> parts;
    for (const auto& [name, dtype, shape] : given)
      parts.push_back({dtype, op == Op::kEnqueueMany ? data::WithoutFirstAxis(shape) : shape});
    data::CheckParts(parts, declared, "the queue");
  };
  return store.Apply(data::TokenCall(op, inputs, {}, location, check)).front();
}

Features AddBatch(Op op, Value queue, const Operand& count, Location location) {
  if (queue.node() == nullptr) return {};
  NodeStore& store = *queue.node()->store;
  const Value number = store.Materialize(count, kI64, location);
  const std::optional<Tensor> known = data::ConstantOf(number);
  const bool is_fixed = op == Op::kDequeueMany && known && known->size() == 1;
  const Dim rows = is_fixed ? known->Cast(kI64).item<int64_t>() : -1;
  std::vector<FeatureType> types = data::TypesOf(queue.node()->attributes);
  for (FeatureType& type : types) type.shape = data::WithFirstAxis(rows, type.shape);
  return data::AddElement(store, data::TokenCall(op, {queue, number}, {}, location), types,
                          [&] { data::CheckNumberInputs(op, {&number, 1}); });
}

Value AddScalar(Op op, Value queue, DType dtype, Attributes attributes, Location location) {
  if (queue.node() == nullptr) return {};
  Call call = data::TokenCall(op, {queue}, std::move(attributes), location);
  call.infer = [&] { return TensorType{dtype, {}}; };
  return queue.node()->store->Apply(call).front();
}

}  // namespace

Queue Queue::Fifo(const Graph& graph, int64_t capacity, const std::vector<FeatureType>& types,
                  Location location) {
  return Queue(AddQueue(graph, capacity, types, {}, location));
}

Queue Queue::Shuffling(const Graph& graph, int64_t capacity, const std::vector<FeatureType>& types,
                       ShufflingQueueOptions options, Location location) {
  const Attributes attributes = {
      {data::kMinAfterDequeueAttr, options.min_after_dequeue},
      {data::kSeedAttr, Tensor(data::SeedFor(NodeStore::Of(graph), options.seed))}};
  return Queue(AddQueue(graph, capacity, types, attributes, location));
}

std::vector<Queue> Queue::AllIn(const Graph& graph) {
  std::vector<Queue> queues;
  for (const Node* node : NodeStore::Of(graph).nodes()) {
    if (node->op == &data::DefinitionOf(Op::kQueue)) queues.push_back(Queue({node, 0}));
  }
  return queues;
}

Effect Queue::Enqueue(const std::vector<Feature>& features, Location location) const {
  return AddEnqueue(Op::kEnqueue, handle_, features, location);
}

Effect Queue::EnqueueMany(const std::vector<Feature>& features, Location location) const {
  return AddEnqueue(Op::kEnqueueMany, handle_, features, location);
}

Features Queue::Dequeue(Location location) const {
  if (handle_.node() == nullptr) return {};
  return data::AddElement(*handle_.node()->store,
                          data::TokenCall(Op::kDequeue, {handle_}, {}, location),
                          data::TypesOf(handle_.node()->attributes));
}

Features Queue::DequeueMany(const Operand& count, Location location) const {
  return AddBatch(Op::kDequeueMany, handle_, count, location);
}

Features Queue::DequeueUpTo(const Operand& count, Location location) const {
  return AddBatch(Op::kDequeueUpTo, handle_, count, location);
}

Effect Queue::Close(CloseOptions options, Location location) const {
  return AddScalar(Op::kClose, handle_, kBool,
                   {{data::kCancelAttr, options.cancel_waiting_enqueues}}, location);
}

Value Queue::Size(Location location) const {
  return AddScalar(Op::kSize, handle_, kI32, {}, location);
}

Value Queue::IsClosed(Location location) const {
  return AddScalar(Op::kIsClosed, handle_, kBool, {}, location);
}

}  // namespace sluice
