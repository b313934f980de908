#include "compiler/specialize/size_values.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/elements.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/strided.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

// Past either, the reference evaluator takes over, and pins what it meets.
constexpr int64_t kMaxFollowedElements = 64;
constexpr int kMaxDepth = 100;

bool CanBeFollowed(Value value) {
  if (value.dtype() != kI64 && value.dtype() != kI32 && value.dtype() != kBool) return false;
  const Sizes sizes = SizesOf(value);
  return AreConstant(sizes) && ElementCount(sizes) <= kMaxFollowedElements;
}

using Function = Size (*)(const Sizes& operands);

// Null for any other op. As in the primitives, dividing by zero gives zero.
Function ElementwiseFunction(const std::string& op) {
  static const auto* const functions = new std::map<std::string, Function>{
      {"cast", [](const Sizes& x) { return x[0]; }},
      {"neg", [](const Sizes& x) { return -x[0]; }},
      {"abs", [](const Sizes& x) { return x[0] < 0 ? -x[0] : x[0]; }},
      {"add", [](const Sizes& x) { return x[0] + x[1]; }},
      {"sub", [](const Sizes& x) { return x[0] - x[1]; }},
      {"mul", [](const Sizes& x) { return x[0] * x[1]; }},
      {"div", [](const Sizes& x) { return x[1] == 0 || x[1] == -1 ? x[0] * x[1] : x[0] / x[1]; }},
      {"rem", [](const Sizes& x) { return x[1] == 0 || x[1] == -1 ? Size() : x[0] % x[1]; }},
      {"max", [](const Sizes& x) { return std::max(x[0], x[1]); }},
      {"min", [](const Sizes& x) { return std::min(x[0], x[1]); }},
      {"equal", [](const Sizes& x) { return Size(x[0] == x[1]); }},
      {"not_equal", [](const Sizes& x) { return Size(x[0] != x[1]); }},
      {"less", [](const Sizes& x) { return Size(x[0] < x[1]); }},
      {"less_equal", [](const Sizes& x) { return Size(x[0] <= x[1]); }},
      {"and", [](const Sizes& x) { return Size(x[0] != 0 && x[1] != 0); }},
      {"or", [](const Sizes& x) { return Size(x[0] != 0 || x[1] != 0); }},
      {"xor", [](const Sizes& x) { return Size(x[0] != x[1]); }},
      {"select", [](const Sizes& x) { return x[0] != 0 ? x[1] : x[2]; }},
  };
  const auto entry = functions->find(op);
  return entry != functions->end() ? entry->second : nullptr;
}

Size AsElementOf(DType dtype, Size size) {
  if (dtype == kBool) return size != 0;
  const bool wraps = dtype == kI32 && (size < INT32_MIN || size > INT32_MAX);
  return wraps ? Size(static_cast<int32_t>(int64_t{size})) : size;
}

// first, first + 1, ... in the shape of `value`.
Tensor Numbering(Value value, int64_t first) {
  Tensor numbers = Tensor::Uninitialized(kI64, SizesOf(value));
  const std::span<int64_t> elements = numbers.mutable_data<int64_t>();
  std::iota(elements.begin(), elements.end(), first);
  return numbers;
}

}  // namespace

void SizeValues::Note(const Node& node) {
  const auto is_from_sizes = [&](Value input) { return from_sizes_.contains(input.node()); };
  if (node.op == &primitive::SizeOp() ||
      (!from_sizes_.empty() && node.op->evaluate && node.types.size() == 1 &&
       std::ranges::any_of(node.inputs, is_from_sizes)))
    from_sizes_.insert(&node);
}

Sizes SizeValues::ElementsOf(Value value, int depth) {
  if (std::optional<Sizes> elements = Follow(*value.node(), depth)) return *std::move(elements);
  return Elements<int64_t>(Evaluate(value, depth));
}

Tensor SizeValues::TensorOf(Value value, int depth) {
  const std::optional<Sizes> elements = Follow(*value.node(), depth);
  return elements ? Tensor::Of<int64_t>(SizesOf(value), *elements).Cast(value.dtype())
                  : Evaluate(value, depth);
}

Tensor SizeValues::Evaluate(Value value, int depth) {
  if (from_sizes_.contains(value.node()) && depth < kMaxDepth && !evaluator_.IsKnown(value)) {
    for (const Value input : value.node()->inputs) {
      if (from_sizes_.contains(input.node()))
        evaluator_.Remember(input, TensorOf(input, depth + 1));
    }
  }
  return evaluator_.Evaluate({value}).front();
}

std::optional<Sizes> SizeValues::Follow(const Node& node, int depth) {
  if (!from_sizes_.contains(&node) || depth >= kMaxDepth) return std::nullopt;
  if (node.op == &primitive::SizeOp()) return node.attributes.Get(primitive::kSizeValueAttr);
  if (const auto known = followed_.find(&node); known != followed_.end()) return known->second;
  std::optional<Sizes> elements;
  if (CanBeFollowed({&node, 0}) && std::ranges::all_of(node.inputs, CanBeFollowed)) {
    elements = Move(node, depth + 1);
    if (!elements) elements = Compute(node, depth + 1);
  }
  return followed_[&node] = elements;
}

// An op that only moves elements is evaluated on their positions.
std::optional<Sizes> SizeValues::Move(const Node& node, int depth) {
  const Traits& traits = node.op->traits;
  if (traits.kind == Kind::kElementwise || !primitive::OnlyPicks(*node.op, node.attributes))
    return std::nullopt;
  Sizes sources;
  std::vector<Tensor> inputs;
  for (const Value input : node.inputs) {
    if (traits.takes_indices && inputs.size() == 1) {
      inputs.push_back(TensorOf(input, depth));
      continue;
    }
    inputs.push_back(Numbering(input, std::ssize(sources)));
    std::ranges::copy(ElementsOf(input, depth), std::back_inserter(sources));
  }
  const Tensor positions =
      node.op->evaluate({{inputs, node.attributes}, {kI64, node.types[0].shape}});
  Sizes elements;
  for (const int64_t position : positions.data<int64_t>()) elements.push_back(sources[position]);
  return elements;
}

std::optional<Sizes> SizeValues::Compute(const Node& node, int depth) {
  const TensorType& type = node.types[0];
  const Dims dims = type.shape.sizes();
  if (node.op->name == "reduce" && ElementCount(dims) == 1) {
    const Sizes terms = ElementsOf(node.inputs[0], depth);
    if (terms.empty()) return std::nullopt;
    const Function combine = ElementwiseFunction(
        std::string(primitive::NameOf(node.attributes.Get(primitive::kCombinerAttr))));
    const auto step = [&](Size a, Size b) { return AsElementOf(type.dtype, combine({a, b})); };
    return Sizes{std::accumulate(terms.begin() + 1, terms.end(), terms[0], step)};
  }
  const Function function = ElementwiseFunction(node.op->name);
  const bool is_logical = node.op->name == "and" || node.op->name == "or" || node.op->name == "xor";
  if (function == nullptr || (is_logical && type.dtype != kBool)) return std::nullopt;
  std::vector<Sizes> operands(ElementCount(dims));
  for (const Value input : node.inputs) {
    const Sizes elements = ElementsOf(input, depth);
    const Tensor positions =
        ReadView(Numbering(input, 0), BroadcastView(SizesOf(input), dims), dims);
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i].push_back(elements[positions.data<int64_t>()[i]]);
  }
  Sizes results;
  for (const Sizes& each : operands) results.push_back(AsElementOf(type.dtype, function(each)));
  return results;
}

}  // namespace sluice
