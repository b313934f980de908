#include "ops/mirroring.h"

#include <algorithm>
#include <map>

#include "frontend/dependencies.h"
#include "frontend/node_store.h"
#include "ops/primitives/all_reduce.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr Attr<bool> kMeanAttr("mean");

constexpr const char* kMarkName = "replicas/mirrored";
// For a tensor this large, a message of its own costs less than the copy into a bucket.
constexpr int64_t kElementsWorthAMessage = 1 << 17;
constexpr int64_t kMaxBucketElements = 1 << 20;
// This bounds the code of the kernel that fills a bucket.
constexpr size_t kMaxBucketMembers = 32;

const OpDef& kMark = RegisterComposite(
    "Mirrored", {}, [](const Inference&) { return TensorType{kBool, {}}; },
    [](const Expansion& op) { return op.Constant(true); });

DType TravelDType(DType dtype) { return IsFloat(dtype) ? std::max(dtype, kF32) : kI64; }

int64_t ElementsOf(Value value) { return ElementCount(SizesOf(value)); }

struct Bucket {
  std::vector<size_t> members;
  int64_t elements = 0;
};

std::vector<Bucket> IntoBuckets(std::span<const Value> values) {
  std::vector<Bucket> buckets;
  std::map<DType, Bucket> open;
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t elements = ElementsOf(values[i]);
    if (elements == 0) continue;
    Bucket alone;
    Bucket& bucket =
        elements < kElementsWorthAMessage ? open[TravelDType(values[i].dtype())] : alone;
    bucket.members.push_back(i);
    bucket.elements += elements;
    if (&bucket == &alone || bucket.elements >= kMaxBucketElements ||
        bucket.members.size() == kMaxBucketMembers) {
      buckets.push_back(std::exchange(bucket, {}));
    }
  }
  for (const auto& [dtype, bucket] : open) {
    if (!bucket.members.empty()) buckets.push_back(bucket);
  }
  return buckets;
}

Values ExpandAllReduce(const Expansion& op) {
  std::vector<Value> results(op.inputs.begin(), op.inputs.end());
  const int replicas = ThisReplica().count;
  if (replicas == 1) return results;
  for (const Bucket& bucket : IntoBuckets(op.inputs)) {
    std::vector<Value> parts;
    for (const size_t i : bucket.members)
      parts.push_back(
          primitive::Reshape(Cast(op[i], TravelDType(op[i].dtype())), {ElementsOf(op[i])}));
    const Value sum =
        primitive::AllReduce(primitive::Concat(parts, 0), op.store.context().origin->name);
    int64_t start = 0;
    for (const size_t i : bucket.members) {
      const Value part = primitive::Reshape(
          primitive::Slice(sum, {start}, {1}, {ElementsOf(op[i])}), SizesOf(op[i]));
      results[i] = Cast(op.Get(kMeanAttr) ? part / replicas : part, op[i].dtype());
      start += ElementsOf(op[i]);
    }
  }
  return results;
}

Types InferAllReduce(const Inference& op) {
  for (const TensorType& input : op.inputs)
    RequireDType(input, op.Get(kMeanAttr) ? Accepts::kFloats : Accepts::kNumbers);
  return std::vector(op.inputs.begin(), op.inputs.end());
}

const OpDef& kAllReduce = RegisterOp({.name = "AllReduce",
                                      .attributes = {kMeanAttr},
                                      .infer = InferAllReduce,
                                      .expand = ExpandAllReduce,
                                      .is_observable = true});

}  // namespace

void MirrorAcrossReplicas(const Graph& graph, Location location) {
  if (IsMirrored(graph)) return;
  const ContextChange outside(NodeStore::Of(graph), [](BuildContext& context) { context = {}; });
  NodeStore::Of(graph).Apply(
      {.op = &kMark, .location = location, .name = kMarkName, .name_must_be_free = true});
}

bool IsMirrored(const Graph& graph) {
  const Node* mark = NodeStore::Of(graph).Find(kMarkName);
  return mark != nullptr && mark->op == &kMark;
}

Value AllReduceSum(Value x, Location location) {
  return Apply(kAllReduce, {x}, {{kMeanAttr, false}}, location);
}

Value AllReduceMean(Value x, Location location) {
  return Apply(kAllReduce, {x}, {{kMeanAttr, true}}, location);
}

std::vector<Value> AllReduceMean(const std::vector<Value>& values, Location location) {
  if (values.empty()) return {};
  return ApplyMany(kAllReduce, {values.begin(), values.end()}, {{kMeanAttr, true}},
                   static_cast<int>(values.size()), location);
}

bool internal::NeedsOtherReplicas(Value value) {
  return std::ranges::count(Dependencies({value}, {}).nodes(), &kAllReduce, &Node::op) > 0;
}

}  // namespace sluice
