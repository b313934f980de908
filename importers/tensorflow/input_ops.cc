#include "importers/tensorflow/input_ops.h"

#include <bit>
#include <limits>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"
#include "importers/tensorflow/signature_binding.h"
#include "ops/data/recording.h"

namespace sluice::tensorflow {
namespace {

using data::Op;

// The inputs of TensorFlow's op, in order:
//
//   d  a dataset     n  a number     -  one that changes no element
//   i  an iterator   q  a queue      *  all the rest: datasets, parts, or what a function captures
struct Mapping {
  Op op;
  std::string_view inputs;
};

const std::map<std::string, Mapping, std::less<>>& Mappings() {
  static const auto* const mappings = [] {
    const std::initializer_list<std::pair<const char*, Mapping>> entries = {
        {"TensorSliceDataset", {Op::kSlices, "*"}},
        {"TensorDataset", {Op::kElement, "*"}},
        {"RangeDataset", {Op::kRange, "nnn"}},
        {"ZipDataset", {Op::kZip, "*"}},
        {"ConcatenateDataset", {Op::kConcatenate, "dd"}},
        {"MapDataset", {Op::kMap, "d*"}},
        {"ParallelMapDataset ParallelMapDatasetV2", {Op::kMap, "d*-"}},
        {"FilterDataset", {Op::kFilter, "d*"}},
        {"ShuffleDataset", {Op::kShuffle, "dnnn"}},
        {"ShuffleDatasetV3", {Op::kShuffle, "dnnn-"}},
        {"RepeatDataset", {Op::kRepeat, "dn"}},
        {"BatchDataset", {Op::kBatch, "dn"}},
        {"BatchDatasetV2", {Op::kBatch, "dnn"}},
        {"ParallelBatchDataset", {Op::kBatch, "dn-n"}},
        {"TakeDataset", {Op::kTake, "dn"}},
        {"SkipDataset", {Op::kSkip, "dn"}},
        {"ShardDataset", {Op::kShard, "dnn"}},
        {"PrefetchDataset", {Op::kPrefetch, "dn"}},
        {"CacheDataset", {Op::kSamePass, "d-"}},
        {"CacheDatasetV2", {Op::kSamePass, "d--"}},
        // These only tune TensorFlow's runtime, and a zip of one dataset is that dataset.
        {"FinalizeDataset ModelDataset OptionsDataset", {Op::kZip, "d"}},
        {"MaxIntraOpParallelismDataset OptimizeDataset PrivateThreadPoolDataset RewriteDataset",
         {Op::kZip, "d-"}},
        {"OptimizeDatasetV2", {Op::kZip, "d---"}},
        {"Iterator IteratorV2 OneShotIterator", {Op::kIterator, ""}},
        {"MakeIterator", {Op::kInitialize, "di"}},
        {"IteratorGetNext IteratorGetNextSync", {Op::kNext, "i"}},
        {"FIFOQueue FIFOQueueV2 RandomShuffleQueue RandomShuffleQueueV2", {Op::kQueue, ""}},
        {"QueueEnqueue QueueEnqueueV2", {Op::kEnqueue, "q*"}},
        {"QueueEnqueueMany QueueEnqueueManyV2", {Op::kEnqueueMany, "q*"}},
        {"QueueDequeue QueueDequeueV2", {Op::kDequeue, "q"}},
        {"QueueDequeueMany QueueDequeueManyV2", {Op::kDequeueMany, "qn"}},
        {"QueueDequeueUpTo QueueDequeueUpToV2", {Op::kDequeueUpTo, "qn"}},
        {"QueueClose QueueCloseV2", {Op::kClose, "q"}},
        {"QueueSize QueueSizeV2", {Op::kSize, "q"}},
        {"QueueIsClosed QueueIsClosedV2", {Op::kIsClosed, "q"}},
    };
    auto* const by_name = new std::map<std::string, Mapping, std::less<>>;
    for (const auto& [names, mapping] : entries) {
      for (const auto name : absl::StrSplit(names, ' ')) by_name->emplace(name, mapping);
    }
    return by_name;
  }();
  return *mappings;
}

bool GivesElement(Op op) {
  return op == Op::kNext || op == Op::kDequeue || op == Op::kDequeueMany || op == Op::kDequeueUpTo;
}

const std::vector<ElementType>& ElementTypesOf(const NodeRecord& record) {
  for (const char* name : {"output_types", "Toutput_types", "component_types"}) {
    if (const auto entry = record.types.find(name); entry != record.types.end())
      return entry->second;
  }
  Fail("invalid-node", "the types of the elements are missing");
}

std::vector<FeatureType> DeclaredTypes(const NodeRecord& record) {
  const char* shapes = record.types.contains("component_types") ? "shapes." : "output_shapes.";
  std::vector<FeatureType> types;
  for (const ElementType& type : ElementTypesOf(record)) {
    types.push_back(
        {"", Supported(type),
         record.attributes.GetOr(absl::StrCat(shapes, types.size()), Shape::UnknownRank())});
  }
  data::CheckDeclared(types);
  return types;
}

class InputEmitter {
 public:
  InputEmitter(Emitter& emitter, Task& task, const Inliner& inline_function)
      : emitter_(emitter),
        task_(task),
        given_(task.record.attributes),
        inline_function_(inline_function),
        mapping_(Mappings().at(task.record.op)),
        node_{.op = &data::DefinitionOf(mapping_.op), .types = {data::TokenType()}} {}

  Emitted Emit() && {
    if (task_.record.defect) throw Error(*task_.record.defect);
    TakeInputs();
    if (mapping_.op == Op::kIterator || mapping_.op == Op::kQueue) return EmitResource();
    data::IsDataset(mapping_.op) ? DescribeDataset() : DescribeOperation();
    if (!node_.defect) data::HandleCount(node_);
    Emitted emitted = AsEmitted(emitter_.AddOwn(task_, std::move(node_)));
    if (data::IsEffect(mapping_.op)) emitted.outputs.clear();
    return emitted;
  }

 private:
  void TakeInputs() {
    std::string kinds(mapping_.inputs);
    if (const size_t star = kinds.find('*');
        star != std::string::npos && task_.inputs.size() + 1 >= kinds.size())
      kinds.replace(star, 1, task_.inputs.size() + 1 - kinds.size(), '*');
    if (kinds.size() != task_.inputs.size()) {
      Fail("invalid-node", "`%s` cannot take %s", task_.record.op,
           CountOf(std::ssize(task_.inputs), "input"));
    }
    const bool has_function = mapping_.op == Op::kMap || mapping_.op == Op::kFilter;
    for (size_t i = 0; i < kinds.size(); ++i) {
      const Wire& wire = task_.inputs[i];
      const char kind = kinds[i] == '*' && mapping_.op == Op::kZip ? 'd' : kinds[i];
      if (kind == '*' && has_function) {
        captured_.push_back(wire);
      } else if (kind == '*' || kind == 'n') {
        if (wire.is_handle()) Fail("unsupported-dtype", "input %d is a handle, not a tensor", i);
        node_.inputs.push_back(wire.value);
      } else if (kind != '-') {
        node_.inputs.push_back(FindHandle(wire.value, kind));
      }
    }
  }

  // Looks back through the nodes that hand it on, and waits for what they wait for.
  Value FindHandle(Value value, char kind) {
    const auto hands_on = [](const Node& node) {
      return !node.defect && (node.op->name == "tf.IdentityN" || node.op->name == "tf.Copies");
    };
    while (hands_on(*value.node())) {
      const Node& node = *value.node();
      std::ranges::copy(node.control_inputs, std::back_inserter(task_.controls));
      value = node.inputs[std::min<size_t>(value.index(), node.inputs.size() - 1)];
    }
    const Node& node = *value.node();
    // The initialiser of a dataset in error is still that of its iterator.
    if (node.defect && kind == 'd' && mapping_.op == Op::kInitialize) {
      node_.defect = node.defect;
      return value;
    }
    if (node.defect) throw Error(*node.defect);
    if (kind == 'd' ? data::IsDataset(node)
                    : data::OpOf(node) == (kind == 'i' ? Op::kIterator : Op::kQueue))
      return value;
    const char* resource = kind == 'i' ? "iterator" : "queue";
    Fail("unsupported-control-flow", "`%s` is not one %s that is known when loading", value.name(),
         kind == 'd' ? "dataset" : resource);
  }

  void DescribeDataset() {
    data::SetTypes(node_.attributes, DeclaredTypes(task_.record));
    if (mapping_.op == Op::kMap) AddFunction(given_.Get<std::string>("f"));
    if (mapping_.op == Op::kFilter) AddFunction(given_.Get<std::string>("predicate"));
    if (mapping_.op == Op::kBatch && node_.inputs.size() == 2)
      node_.inputs.push_back(emitter_.AddConstant(task_, false));
    if (mapping_.op != Op::kShuffle) return;
    node_.attributes.Set(data::kSeedAttr, Tensor(data::SeedFor(emitter_.store(), std::nullopt)));
    node_.attributes.Set(data::kReshuffleAttr, given_.GetOr("reshuffle_each_iteration", true));
    UseSessionSeed();  // Its own seeds are inputs, so only a run can tell whether they are zero.
  }

  void UseSessionSeed() {
    node_.attributes.Set(kPerSessionAttr, true);
    SessionSeed(emitter_.store(), {});
  }

  void AddFunction(const std::string& name) {
    Region& region = emitter_.store().AddRegion();
    const ContextChange inside = InRegion(emitter_.store(), &region);
    // It can use no array from outside, and its own end with it.
    const absl::Cleanup restore = [&, outer = std::exchange(emitter_.arrays(), {})] {
      emitter_.arrays() = outer;
    };
    std::vector<Wire> arguments;
    for (const FeatureType& part : data::TypesOf(node_.inputs[0].node()->attributes))
      arguments.push_back({emitter_.AddArgument(task_, region, {part.dtype})});
    arguments.insert(arguments.end(), captured_.begin(), captured_.end());
    for (const Wire& result : inline_function_(name, arguments))
      region.results.push_back(result.value);
    data::CheckFunction(region);
    node_.regions = {&region};
  }

  void DescribeOperation() {
    const Op op = mapping_.op;
    emitter_.NoteChange();
    if (data::IsEffect(op)) node_.attributes.Set(kEffectAttr, true);
    if (op == Op::kInitialize) std::ranges::reverse(node_.inputs);
    if (op == Op::kSize) node_.types = {{kI32, {}}};
    if (op == Op::kClose)
      node_.attributes.Set(data::kCancelAttr, given_.GetOr("cancel_pending_enqueues", false));
    if (!GivesElement(op)) return;
    const std::optional<Tensor> count = data::ConstantOf(node_.inputs.back());
    const bool is_fixed = op == Op::kDequeueMany && count && count->size() == 1;
    const Dim rows = is_fixed ? std::max<int64_t>(count->Cast(kI64).item<int64_t>(), -1) : -1;
    node_.types.clear();
    for (const auto& [name, dtype, shape] : data::TypesOf(node_.inputs[0].node()->attributes))
      node_.types.push_back(
          {dtype, node_.inputs.size() > 1 ? data::WithFirstAxis(rows, shape) : shape});
  }

  Emitted EmitResource() {
    const ContextChange top = AtTopLevel(emitter_.store());
    task_.controls.clear();
    data::SetTypes(node_.attributes, DeclaredTypes(task_.record));
    if (const auto name = given_.GetOr<std::string>("shared_name", ""); !name.empty()) {
      const std::string identity = given_.GetOr<std::string>("container", "") + "/" + name;
      for (const Node* first : emitter_.store().nodes()) {
        if (first->op == node_.op && first->attributes.GetOr<std::string>("shared", "") == identity)
          return AsEmitted(emitter_.AddOwn(task_, Forwarding({{first, 0}})));
      }
      node_.attributes.Set(data::kSharedAttr, identity);
    }
    if (mapping_.op == Op::kQueue) DescribeQueue();
    if (task_.record.op != "OneShotIterator") return AsEmitted(emitter_.AddOwn(task_, node_));

    const std::vector<Wire> made = inline_function_(given_.Get<std::string>("dataset_factory"), {});
    if (made.size() != 1) Fail("invalid-node", "a dataset's factory must give one result");
    task_.inputs = made;  // If it is in error, a run then reports all that is wrong with those.
    const Value dataset = FindHandle(made[0].value, 'd');
    const Node& iterator = emitter_.AddOwn(task_, node_);
    emitter_.AddHelper(task_, "initializer",
                       {.op = &data::DefinitionOf(Op::kInitialize),
                        .inputs = {{&iterator, 0}, dataset},
                        .attributes = {{data::kAutomaticAttr, true}},
                        .types = {data::TokenType()}});
    return AsEmitted(iterator);
  }

  void DescribeQueue() {
    const auto capacity = given_.GetOr<int64_t>("capacity", -1);
    node_.attributes.Set(data::kCapacityAttr,
                         capacity < 0 ? std::numeric_limits<int64_t>::max() : capacity);
    if (!task_.record.op.starts_with("Random")) return;
    const uint64_t seed = std::rotl<uint64_t>(given_.GetOr<int64_t>("seed", 0), 32) ^
                          static_cast<uint64_t>(given_.GetOr<int64_t>("seed2", 0));
    const uint64_t own = data::SeedFor(emitter_.store(), std::nullopt);
    node_.attributes.Set(data::kSeedAttr, Tensor(seed != 0 ? seed : own));
    if (seed == 0) UseSessionSeed();
    node_.attributes.Set(data::kMinAfterDequeueAttr, given_.GetOr<int64_t>("min_after_dequeue", 0));
  }

  Emitter& emitter_;
  Task& task_;
  const Attributes& given_;
  const Inliner& inline_function_;
  const Mapping& mapping_;
  Node node_;
  std::vector<Wire> captured_;
};

}  // namespace

std::vector<std::string> InputOpNames() {
  std::vector<std::string> names;
  for (const auto& [name, mapping] : Mappings()) names.push_back(name);
  return names;
}

bool IsInputOp(std::string_view name) { return Mappings().contains(name); }

Emitted EmitInputOp(Emitter& emitter, Task& task, const Inliner& inline_function) try {
  return InputEmitter(emitter, task, inline_function).Emit();
} catch (const Error& error) {
  if (!GivesElement(Mappings().at(task.record.op).op)) throw;
  // Its outputs keep their types, for those who feed them.
  std::vector<TensorType> types;
  for (const ElementType& type : ElementTypesOf(task.record)) types.push_back({type.dtype});
  return emitter.AddDefective(task, error.diagnostics().front(), types);
}

}  // namespace sluice::tensorflow
