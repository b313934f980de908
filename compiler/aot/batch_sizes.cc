#include "compiler/aot/batch_sizes.h"

#include <unordered_set>

#include "compiler/aot/rebuild.h"
#include "compiler/specialize/size_values.h"
#include "core/elements.h"
#include "frontend/basic_ops.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice::aot {
namespace {

constexpr const char* kUsesTheNumber = "computes with the size of the batch";

void RequireNoPin(const symbolic::SizeSpace& space) {
  if (const auto* reader = static_cast<const Node*>(space.first_to_pin()))
    RefuseBatch(*reader, kUsesTheNumber);
}

// The constant-shaped nodes that are computed from sizes and constants alone, in order.
std::vector<const Node*> NumbersIn(const NodeStore& store, SizeValues& values) {
  std::unordered_set<const Node*> fixed;
  std::vector<const Node*> numbers;
  for (const Node* node : store.nodes()) {
    values.Note(*node);
    if (!node->op->evaluate || node->types.size() != 1 || BatchSizes::AxisOf({node, 0}) ||
        !std::ranges::all_of(node->inputs, [&](Value x) { return fixed.contains(x.node()); }))
      continue;
    fixed.insert(node);
    if (values.IsFromSizes({node, 0})) numbers.push_back(node);
  }
  return numbers;
}

bool AreEvenlySpaced(const std::array<Tensor, 3>& tensors) {
  std::vector<uint64_t> ends = Elements<uint64_t>(tensors[0]);
  std::ranges::transform(ends, Elements<uint64_t>(tensors[2]), ends.begin(), std::plus());
  return std::ranges::equal(ends, Elements<uint64_t>(tensors[1]), {}, {},
                            [](uint64_t x) { return 2 * x; });
}

}  // namespace

void RefuseBatch(const Node& node, const std::string& reason) {
  throw Error(Diagnostic{
      .code = "rows-mix",
      .message = "the batch cannot be `?`, because a row's results may depend on the other rows",
      .subjects = {SubjectOf(node.origin != nullptr ? *node.origin : node, reason)},
      .help = "list the sizes to compile for, as in `--batch-sizes 32,64`, or fix one with "
              "`--shape`"});
}

BatchSizes::BatchSizes(Specialization graph) : graph_(std::move(graph)) {
  RequireNoPin(*graph_.sizes);
  for (const Value feed : graph_.feeds) {
    if (const std::optional<int> axis = AxisOf(feed)) batch_ = SizeAt(feed, *axis);
  }
  for (const Node* node : graph_.store->nodes()) CheckTypes(*node);
  CheckNumbers();
}

std::optional<int> BatchSizes::AxisOf(Value value) {
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (!SizeAt(value, axis).is_constant()) return axis;
  }
  return std::nullopt;
}

int64_t BatchSizes::PerRow(Value value) const {
  return SizeAt(value, AxisOf(value).value()).example() / batch_.example();
}

void BatchSizes::CheckTypes(const Node& node) const {
  for (int i = 0; i < std::ssize(node.types); ++i) {
    const Value result(&node, i);
    for (int axis = 0; axis < result.rank(); ++axis) {
      const Size size = SizeAt(result, axis);
      if (!size.is_constant() && (axis != AxisOf(result) || !IsMultiple(size)))
        RefuseBatch(node, "has a result whose size is not in proportion to the batch");
    }
  }
  for (const auto& [name, value] : node.attributes.entries()) {
    const auto* sizes = std::get_if<Sizes>(&value);
    if (sizes == nullptr || AreConstant(*sizes) || name == primitive::kResultSizesAttr.name())
      continue;
    if (node.op != &primitive::SizeOp() || !IsMultiple(sizes->front()))
      RefuseBatch(node, "works with positions in the batch");
  }
}

void BatchSizes::CheckNumbers() const {
  ReferenceEvaluator evaluator(nullptr);
  SizeValues values(evaluator);
  const std::vector<const Node*> numbers = NumbersIn(*graph_.store, values);
  const std::unordered_set<const Node*> is_number(numbers.begin(), numbers.end());
  // To ask for one pins the batch if it depends on that, or else guards what it comes to.
  std::unordered_set<const Node*> used;
  const auto require_fixed = [&](Value value, const Node& user) {
    graph_.sizes->set_reader(&user);
    if (is_number.contains(value.node()) && used.insert(value.node()).second)
      values.TensorOf(value);
    RequireNoPin(*graph_.sizes);
  };
  const Dependencies live(graph_.Results(), graph_.effects);
  for (const Node* node : live.nodes()) {
    if (is_number.contains(node)) continue;
    // After its condition, the inputs of a check are only for its message.
    const size_t decisive = node->op->name == "assert" ? 1 : node->inputs.size();
    for (size_t i = 0; i < decisive; ++i) require_fixed(node->inputs[i], *node);
    for (const Region* region : node->regions) {
      for (const Value result : region->results) require_fixed(result, *node);
      if (!region->condition.empty()) require_fixed(region->condition, *node);
    }
  }
  for (const Value fetch : graph_.fetches) require_fixed(fetch, *fetch.node());

  // An open size is taken to be at least 2, so no guard says what one row would have decided. It
  // decides the same if each integer steps from 1 row to 2 as it does from 2 to 3, and what is used
  // as data stays.
  std::array<ReferenceEvaluator, 3> by_rows = {
      ReferenceEvaluator(nullptr), ReferenceEvaluator(nullptr), ReferenceEvaluator(nullptr)};
  for (const Node* node : numbers) {
    if (IsFloat(node->types[0].dtype) && !used.contains(node)) continue;
    std::array<Tensor, 3> at;
    for (int i = 0; i < 3; ++i) {
      if (node->op == &primitive::SizeOp())
        by_rows[i].Remember({node, 0},
                            ValuesAt(node->attributes.Get(primitive::kSizeValueAttr), i + 1)[0]);
      at[i] = by_rows[i].Evaluate({{node, 0}}).front();
    }
    if (used.contains(node) ? !at[0].IdenticalTo(at[1]) : !AreEvenlySpaced(at))
      RefuseBatch(*node, "treats some sizes of batch differently from others");
  }
}

bool BatchSizes::IsMultiple(Size size) const {
  return Same(size, size.example() / batch_.example() * batch_);
}

Dims BatchSizes::ValuesAt(const Sizes& sizes, int64_t batch) const {
  Dims values;
  for (const Size size : sizes)
    values.push_back(size.is_constant() ? size.example()
                                        : size.example() / batch_.example() * batch);
  return values;
}

Specialization BatchSizes::At(int64_t batch) const {
  Specialization graph = Edited(graph_, [&](Node& node) {
    for (TensorType& type : node.types) {
      if (type.shape.is_static()) type.shape = ValuesAt(type.shape.symbolic_sizes(), batch);
    }
    if (node.op == &primitive::SizeOp()) {
      const int64_t value = ValuesAt(node.attributes.Get(primitive::kSizeValueAttr), batch)[0];
      node.op = &ConstantOp();
      node.attributes = {{kValueAttr, value}};
    }
    for (const Attributes attributes = node.attributes;
         const auto& [name, value] : attributes.entries()) {
      if (const auto* sizes = std::get_if<Sizes>(&value))
        node.attributes.Set(name, ValuesAt(*sizes, batch));
      if (const auto* shape = std::get_if<Shape>(&value); shape != nullptr && shape->is_static())
        node.attributes.Set(name, Shape(ValuesAt(shape->symbolic_sizes(), batch)));
    }
  });
  graph.sizes = nullptr;
  return graph;
}

}  // namespace sluice::aot
