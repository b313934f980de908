#include "ops/data/data_ops.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"
#include "ops/primitives/type_rules.h"

namespace sluice::data {
namespace {

constexpr int kAny = -1;

const OpDef* HostOp(const char* name, AttributeSpecs attributes = {}) {
  return &RegisterOp({.name = name, .attributes = std::move(attributes), .role = Role::kHost});
}

// There is nothing to do for these: their state is found by their node.
const OpDef* StateOp(const char* name, AttributeSpecs attributes) {
  return &RegisterOp({.name = name,
                      .attributes = std::move(attributes),
                      .expand = [](const Expansion& op) { return op.Constant(true); }});
}

// As `SetTypes` writes them.
AttributeSpecs TypesAnd(AttributeSpecs own) {
  own.insert(own.end(), {kNamesAttr, kPartDTypeAttr, kPartShapeAttr});
  return own;
}

struct Form {
  const OpDef* definition;
  int handles = 0;
  int operands = 0;  // At least so many if `has_more`.
  bool has_more = false;
};

// In the order of `Op`.
const auto kForms = std::to_array<Form>({
    {HostOp("SlicesDataset"), 0, 1, true},
    {HostOp("ElementDataset"), 0, 1, true},
    {HostOp("RangeDataset"), 0, 3},
    {HostOp("GeneratorDataset", TypesAnd({kTokenAttr}))},
    {HostOp("ArrayFilesDataset", TypesAnd({kFilesAttr, kFormatAttr}))},
    {HostOp("CsvDataset", TypesAnd({kFilesAttr, kDelimiterAttr, kHasHeaderAttr, kDecimalMarkAttr,
                                    kSkipEmptyRowsAttr, kColumnFallbackAttr, kCategoriesAttr}))},
    {HostOp("TfRecordDataset", TypesAnd({kFilesAttr, kFeatureFallbackAttr, kGzippedAttr}))},
    {HostOp("ImageFilesDataset",
            TypesAnd({kFilesAttr, kChannelsAttr, kLabelsAttr, kImageSizeAttr, kSeedAttr}))},
    {HostOp("ZipDataset"), kAny, 0},
    {HostOp("ConcatenateDataset"), 2, 0},
    {HostOp("MapDataset"), 1, 0},
    {HostOp("FilterDataset"), 1, 0},
    {HostOp("ShuffleDataset", {kSeedAttr, kReshuffleAttr, kPerSessionAttr}), 1, 1, true},
    {HostOp("RepeatDataset"), 1, 1},
    {HostOp("BatchDataset", {kFillsAttr, kBoundariesAttr, kBucketedPartAttr}), 1, 2},
    {HostOp("TakeDataset"), 1, 1},
    {HostOp("SkipDataset"), 1, 1},
    {HostOp("ShardDataset"), 1, 2},
    {HostOp("PrefetchDataset"), 1, 1},
    {HostOp("SamePassDataset"), 1, 0},
    {HostOp("FedDataset", {kFeedAttr}), 1, 0, true},
    {StateOp("Iterator", TypesAnd({kSharedAttr}))},
    {StateOp("Queue", TypesAnd({kCapacityAttr, kMinAfterDequeueAttr, kSeedAttr, kPerSessionAttr,
                                kSharedAttr}))},
    {HostOp("Initialize", {kEffectAttr, kAutomaticAttr}), 2, 0},
    {HostOp("Next"), 1, 0},
    {HostOp("Enqueue", {kEffectAttr}), 1, 1, true},
    {HostOp("EnqueueMany", {kEffectAttr}), 1, 1, true},
    {HostOp("Dequeue"), 1, 0},
    {HostOp("DequeueMany"), 1, 1},
    {HostOp("DequeueUpTo"), 1, 1},
    {HostOp("CloseQueue", {kEffectAttr, kCancelAttr}), 1, 0},
    {HostOp("QueueSize"), 1, 0},
    {HostOp("QueueIsClosed"), 1, 0},
});
static_assert(kForms.size() == static_cast<size_t>(Op::kIsClosed) + 1);

bool IsRightHandle(Op op, size_t position, const Node& handle) {
  if (IsDataset(op) || position > 0) return IsDataset(handle);
  return OpOf(handle) == (op <= Op::kNext ? Op::kIterator : Op::kQueue);
}

void RequireAtLeast(int64_t number, int64_t least, std::string_view what) {
  if (number < least)
    Fail("invalid-argument", "%s must be at least %d, not %d", what, least, number);
}

}  // namespace

const OpDef& DefinitionOf(Op op) { return *kForms[static_cast<size_t>(op)].definition; }

std::optional<Op> OpOf(const Node& node) {
  const auto* const found = std::ranges::find(kForms, node.op, &Form::definition);
  if (found == kForms.end()) return std::nullopt;
  return static_cast<Op>(found - kForms.begin());
}

bool IsDataset(const Node& node) {
  const std::optional<Op> op = OpOf(node);
  return op && IsDataset(*op);
}

bool GivesHandle(const Node& node) { return OpOf(node).value_or(Op::kNext) <= Op::kQueue; }

bool IsEffect(Op op) {
  return op == Op::kInitialize || op == Op::kEnqueue || op == Op::kEnqueueMany || op == Op::kClose;
}

size_t HandleCount(const Node& node) {
  const Op op = OpOf(node).value();
  const Form& form = kForms[static_cast<size_t>(op)];
  const int64_t inputs = std::ssize(node.inputs);
  const int64_t handles = form.handles == kAny ? std::max<int64_t>(inputs, 1) : form.handles;
  bool is_valid =
      form.has_more ? inputs >= handles + form.operands : inputs == handles + form.operands;
  is_valid &= node.regions.size() == (op == Op::kMap || op == Op::kFilter ? 1 : 0);
  for (int64_t i = 0; is_valid && i < handles; ++i)
    is_valid = IsRightHandle(op, i, *node.inputs[i].node());
  if (is_valid) return handles;
  throw Error(
      Blame(node, {.code = "invalid-node",
                   .message = absl::StrFormat("`%s` has the wrong inputs", node.op->name)}));
}

void CheckNumbers(Op op, std::span<const int64_t> numbers) {
  switch (op) {
    case Op::kRange:
      if (numbers[2] == 0) Fail("invalid-argument", "a range's step cannot be zero");
      return;
    case Op::kShuffle:
      return RequireAtLeast(numbers[0], 1, "the size of a shuffle buffer");
    case Op::kBatch:
      return RequireAtLeast(numbers[0], 1, "the size of a batch");
    case Op::kShard:
      RequireAtLeast(numbers[0], 1, "the number of shards");
      if (numbers[1] < 0 || numbers[1] >= numbers[0])
        Fail("invalid-argument", "there is no shard %d among %d", numbers[1], numbers[0]);
      return;
    case Op::kDequeueMany:
    case Op::kDequeueUpTo:
      return RequireAtLeast(numbers[0], 0, "the number of elements to dequeue");
    default:
      if (numbers[0] != -1) RequireAtLeast(numbers[0], 0, "a count of elements or of epochs");
  }
}

void CheckFunction(const Region& function) {
  for (const Node* node : function.nodes) {
    const bool writes =
        node->op->role == Role::kWrite && !node->defect && !IsRandomState(*node->inputs[0].node());
    if (writes || node->op->role == Role::kHost) {
      throw Error(Blame(
          *node,
          {.code = "invalid-argument",
           .message = absl::StrCat("a dataset's function cannot ",
                                   writes ? "write a variable" : "use an iterator or a queue"),
           .help = "it runs ahead of the runs that use its results, or not at all for an "
                   "element that is skipped"}));
    }
    for (const Region* inner : node->regions) CheckFunction(*inner);
  }
}

std::optional<Tensor> ConstantOf(Value value) {
  const Node* node = value.node();
  if (node == nullptr || node->defect || (node->op != &ConstantOp() && node->op != &NumberOp()))
    return std::nullopt;
  return node->attributes.Get(kValueAttr).Cast(value.dtype());
}

void SetTypes(Attributes& attributes, const std::vector<FeatureType>& types) {
  std::vector<std::string> names;
  for (size_t i = 0; i < types.size(); ++i) {
    names.push_back(types[i].name);
    attributes.Set(kPartDTypeAttr, types[i].dtype, i);
    attributes.Set(kPartShapeAttr, types[i].shape, i);
  }
  attributes.Set(kNamesAttr, std::move(names));
}

std::vector<FeatureType> TypesOf(const Attributes& attributes) {
  std::vector<FeatureType> types;
  for (const std::string& name : attributes.Get(kNamesAttr)) {
    types.push_back({name, attributes.Get(kPartDTypeAttr, types.size()),
                     attributes.Get(kPartShapeAttr, types.size())});
  }
  return types;
}

std::string NameOfPart(const std::vector<FeatureType>& types, size_t part) {
  return types[part].name.empty() ? absl::StrCat("part ", part) : "`" + types[part].name + "`";
}

void CheckParts(const std::vector<TensorType>& parts, const std::vector<FeatureType>& declared,
                std::string_view holder) {
  if (parts.size() != declared.size()) {
    Fail("invalid-argument", "an element has %s, but %s declares %d",
         CountOf(std::ssize(parts), "part"), holder, declared.size());
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    const bool same_dtype = parts[i].dtype == declared[i].dtype;
    if (same_dtype && MayAgree(parts[i].shape, declared[i].shape)) continue;
    Fail(same_dtype ? "shape-mismatch" : "type-mismatch",
         "%s of an element is %s, but %s declares %s", NameOfPart(declared, i), ToString(parts[i]),
         holder, ToString(TensorType{declared[i].dtype, declared[i].shape}));
  }
}

void CheckSameRows(const std::vector<FeatureType>& arrays) {
  std::optional<size_t> first;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].shape.rank() == 0)
      Fail("shape-mismatch", "%s is a scalar, which has no rows", NameOfPart(arrays, i));
    const Dim rows = arrays[i].shape[0];
    if (!rows.is_known()) continue;
    if (!first) first = i;
    if (rows == arrays[*first].shape[0]) continue;
    Fail("shape-mismatch", "%s has %s, but %s has %d", NameOfPart(arrays, *first),
         CountOf(arrays[*first].shape[0].size(), "row"), NameOfPart(arrays, i), rows.size());
  }
}

std::vector<const Node*> InitializersOf(const Node& iterator) {
  std::vector<const Node*> nodes = iterator.store->nodes(iterator.id);
  std::erase_if(nodes, [&](const Node* node) {
    return node->op != &DefinitionOf(Op::kInitialize) || node->inputs.empty() ||
           node->inputs[0].node() != &iterator;
  });
  return nodes;
}

}  // namespace sluice::data
