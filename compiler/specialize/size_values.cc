#include "compiler/specialize/size_values.h"

#include <algorithm>
#include <array>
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
constexpr std::array kFollowedTypes = {kBool, kI32, kI64, kF32, kF64};

bool CanBeFollowed(Value value) {
  if (std::ranges::count(kFollowedTypes, value.dtype()) == 0) return false;
  const Sizes sizes = SizesOf(value);
  return AreConstant(sizes) && ElementCount(sizes) <= kMaxFollowedElements;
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
  if (IsFloat(value.dtype())) return Elements<int64_t>(TensorOf(value, depth));
  Sizes elements;
  for (const SizeNumber& number : NumbersIn(value, depth)) elements.push_back(number.numerator);
  return elements;
}

SizeNumbers SizeValues::NumbersIn(Value value, int depth) {
  if (std::optional<SizeNumbers> numbers = Follow(*value.node(), depth)) return *std::move(numbers);
  return NumbersOf(Evaluate(value, depth));
}

Tensor SizeValues::TensorOf(Value value, int depth) {
  const std::optional<SizeNumbers> numbers = Follow(*value.node(), depth);
  return numbers ? PinnedTensor(*numbers, value.type()) : Evaluate(value, depth);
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

std::optional<SizeNumbers> SizeValues::Follow(const Node& node, int depth) {
  if (!from_sizes_.contains(&node) || depth >= kMaxDepth) return std::nullopt;
  if (node.op == &primitive::SizeOp())
    return SizeNumbers{{node.attributes.Get(primitive::kSizeValueAttr)[0]}};
  if (const auto known = followed_.find(&node); known != followed_.end()) return known->second;
  std::optional<SizeNumbers> elements;
  if (CanBeFollowed({&node, 0}) && std::ranges::all_of(node.inputs, CanBeFollowed)) {
    elements = Move(node, depth + 1);
    if (!elements) elements = Compute(node, depth + 1);
  }
  return followed_[&node] = elements;
}

// An op that only moves elements is evaluated on their positions.
std::optional<SizeNumbers> SizeValues::Move(const Node& node, int depth) {
  const Traits& traits = node.op->traits;
  if (traits.kind == Kind::kElementwise || !primitive::OnlyPicks(*node.op, node.attributes))
    return std::nullopt;
  SizeNumbers sources;
  std::vector<Tensor> inputs;
  for (const Value input : node.inputs) {
    if (traits.takes_indices && inputs.size() == 1) {
      inputs.push_back(TensorOf(input, depth));
      continue;
    }
    inputs.push_back(Numbering(input, std::ssize(sources)));
    std::ranges::copy(NumbersIn(input, depth), std::back_inserter(sources));
  }
  const Tensor positions =
      node.op->evaluate({{inputs, node.attributes}, {kI64, node.types[0].shape}});
  SizeNumbers elements;
  for (const int64_t position : positions.data<int64_t>()) elements.push_back(sources[position]);
  return elements;
}

std::optional<SizeNumbers> SizeValues::Compute(const Node& node, int depth) {
  const TensorType& type = node.types[0];
  const Dims dims = type.shape.sizes();
  if (node.op->name == "reduce" && ElementCount(dims) == 1 && !IsFloat(type.dtype)) {
    const Sizes terms = ElementsOf(node.inputs[0], depth);
    if (terms.empty()) return std::nullopt;
    const std::string_view op = primitive::NameOf(node.attributes.Get(primitive::kCombinerAttr));
    const auto step = [&](Size a, Size b) { return CombineSizes(op, type.dtype, a, b); };
    return SizeNumbers{{std::accumulate(terms.begin() + 1, terms.end(), terms[0], step)}};
  }
  if (node.op->traits.kind != Kind::kElementwise) return std::nullopt;
  // A floored division asks whether there is a remainder, and whether the signs differ. The first
  // would be a guard, and does not matter for sizes.
  const auto is_zero = [](const SizeNumber& x) { return Same(x.numerator, 0); };
  if (node.op->name == "and" && std::ranges::all_of(NumbersIn(node.inputs[1], depth), is_zero))
    return SizeNumbers(ElementCount(dims));
  std::vector<SizeNumbers> operands(ElementCount(dims));
  for (const Value input : node.inputs) {
    const SizeNumbers elements = NumbersIn(input, depth);
    const Tensor positions =
        ReadView(Numbering(input, 0), BroadcastView(SizesOf(input), dims), dims);
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i].push_back(elements[positions.data<int64_t>()[i]]);
  }
  SizeNumbers results;
  for (const SizeNumbers& each : operands) results.push_back(ApplyToNumbers(node, each));
  return results;
}

}  // namespace sluice
