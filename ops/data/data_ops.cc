#include "ops/data/data_ops.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"
#include "ops/type_rules.h"

namespace sluice::data {
namespace {

constexpr int kAny = -1;

struct Form {
  const char* name;
  int handles;
  int operands;  // At least so many if `has_more`.
  bool has_more = false;
};

// In the order of `Op`.
constexpr auto kForms = std::to_array<Form>({
    {"SlicesDataset", 0, 1, true},
    {"ElementDataset", 0, 1, true},
    {"RangeDataset", 0, 3},
    {"GeneratorDataset", 0, 0},
    {"ArrayFilesDataset", 0, 0},
    {"CsvDataset", 0, 0},
    {"TfRecordDataset", 0, 0},
    {"ImageFilesDataset", 0, 0},
    {"ZipDataset", kAny, 0},
    {"ConcatenateDataset", 2, 0},
    {"MapDataset", 1, 0},
    {"FilterDataset", 1, 0},
    {"ShuffleDataset", 1, 1, true},
    {"RepeatDataset", 1, 1},
    {"BatchDataset", 1, 2},
    {"TakeDataset", 1, 1},
    {"SkipDataset", 1, 1},
    {"ShardDataset", 1, 2},
    {"PrefetchDataset", 1, 1},
    {"SamePassDataset", 1, 0},
    {"FedDataset", 1, 0, true},
    {"Iterator", 0, 0},
    {"Queue", 0, 0},
    {"Initialize", 2, 0},
    {"Next", 1, 0},
    {"Enqueue", 1, 1, true},
    {"EnqueueMany", 1, 1, true},
    {"Dequeue", 1, 0},
    {"DequeueMany", 1, 1},
    {"DequeueUpTo", 1, 1},
    {"CloseQueue", 1, 0},
    {"QueueSize", 1, 0},
    {"QueueIsClosed", 1, 0},
});
static_assert(kForms.size() == static_cast<size_t>(Op::kIsClosed) + 1);

std::array<const OpDef*, kForms.size()> RegisterAll() {
  std::array<const OpDef*, kForms.size()> definitions = {};
  for (size_t i = 0; i < kForms.size(); ++i) {
    OpDef op = {.name = kForms[i].name, .role = Role::kHost};
    // There is nothing to do for these: their state is found by their node.
    if (static_cast<Op>(i) == Op::kIterator || static_cast<Op>(i) == Op::kQueue) {
      op.role = Role::kCompute;
      op.expand = [](const Expansion& expansion) { return expansion.Constant(true); };
    }
    definitions[i] = &RegisterOp(std::move(op));
  }
  return definitions;
}

const auto kDefinitions = RegisterAll();

bool IsRightHandle(Op op, size_t position, const Node& handle) {
  if (IsDataset(op) || position > 0) return IsDataset(handle);
  return OpOf(handle) == (op <= Op::kNext ? Op::kIterator : Op::kQueue);
}

void RequireAtLeast(int64_t number, int64_t least, std::string_view what) {
  if (number < least)
    Fail("invalid-argument", "%s must be at least %d, not %d", what, least, number);
}

}  // namespace

const OpDef& DefinitionOf(Op op) { return *kDefinitions[static_cast<size_t>(op)]; }

std::optional<Op> OpOf(const Node& node) {
  const auto* const found = std::ranges::find(kDefinitions, node.op);
  if (found == kDefinitions.end()) return std::nullopt;
  return static_cast<Op>(found - kDefinitions.begin());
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
  throw Error(Blame(node, {.code = "invalid-node",
                           .message = absl::StrFormat("`%s` has the wrong inputs", form.name)}));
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
  return node->attributes.Get<Tensor>("value").Cast(value.dtype());
}

void SetTypes(Attributes& attributes, const std::vector<FeatureType>& types) {
  std::vector<std::string> names;
  for (size_t i = 0; i < types.size(); ++i) {
    names.push_back(types[i].name);
    attributes.Set(absl::StrCat("dtype_", i), types[i].dtype);
    attributes.Set(absl::StrCat("shape_", i), types[i].shape);
  }
  attributes.Set("names", std::move(names));
}

std::vector<FeatureType> TypesOf(const Attributes& attributes) {
  std::vector<FeatureType> types;
  for (const std::string& name : attributes.Get<std::vector<std::string>>("names")) {
    types.push_back({name, attributes.Get<DType>(absl::StrCat("dtype_", types.size())),
                     attributes.Get<Shape>(absl::StrCat("shape_", types.size()))});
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
