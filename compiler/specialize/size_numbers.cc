#include "compiler/specialize/size_numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "core/elements.h"
#include "frontend/op_def.h"

namespace sluice {
namespace {

// Below this, an f32 holds a numerator exactly, and no quotient rounds to a whole number.
constexpr int64_t kExactLimit = int64_t{1} << 23;
constexpr int64_t kMaxDenominator = 1024;

using Function = Size (*)(const Sizes& operands);

// Null for any other op. As in the primitives, dividing by zero gives zero.
Function FunctionOfIntegers(std::string_view op) {
  static const auto* const functions = new std::map<std::string_view, Function>{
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
  };
  const auto entry = functions->find(op);
  return entry != functions->end() ? entry->second : nullptr;
}

Size AsElementOf(DType dtype, Size size) {
  if (dtype == kBool) return size != 0;
  const bool wraps = dtype == kI32 && (size < INT32_MIN || size > INT32_MAX);
  return wraps ? Size(static_cast<int32_t>(int64_t{size})) : size;
}

Sizes NumeratorsOf(const SizeNumbers& numbers) {
  Sizes numerators;
  for (const SizeNumber& number : numbers) numerators.push_back(number.numerator);
  return numerators;
}

bool IsOpen(const SizeNumber& x) { return !x.numerator.is_constant(); }

std::optional<SizeNumber> Fraction(Size numerator, int64_t denominator) {
  if (denominator > kMaxDenominator || numerator <= -kExactLimit || numerator >= kExactLimit)
    return std::nullopt;
  const std::optional<Size> whole = ExactQuotient(numerator, denominator);
  return whole ? SizeNumber{*whole} : SizeNumber{numerator, denominator};
}

// Nothing for a float that has been rounded, or that no small fraction equals.
std::optional<SizeNumber> Exactly(const SizeNumber& x) {
  if (!x.known || IsOpen(x)) {
    if (!std::has_single_bit(static_cast<uint64_t>(x.denominator))) return std::nullopt;
    return Fraction(x.numerator, x.denominator);
  }
  for (int64_t denominator = 1; denominator <= kMaxDenominator; denominator *= 2) {
    const double numerator = *x.known * static_cast<double>(denominator);
    if (std::abs(numerator) < kExactLimit && numerator == std::floor(numerator))
      return SizeNumber{static_cast<int64_t>(numerator), denominator};
  }
  return std::nullopt;
}

Size RoundedDown(Size numerator, int64_t denominator) {
  return numerator >= 0 ? numerator / denominator : -CeilDiv(-numerator, denominator);
}

// A rounded quotient plus a whole number, as frames are counted. It is still nearer to the exact
// sum than to any other whole number.
std::optional<SizeNumber> Shifted(const SizeNumber& x, const SizeNumber& whole, DType dtype) {
  const Size numerator = x.numerator + (whole.numerator * x.denominator);
  if (x.known || IsOpen(whole) || whole.denominator != 1 || !Fraction(2 * x.numerator, 1) ||
      !Fraction(2 * numerator, 1))
    return std::nullopt;
  const auto rounded = [&](double y) { return dtype == kF32 ? double{static_cast<float>(y)} : y; };
  const double quotient =
      static_cast<double>(x.numerator.example()) / static_cast<double>(x.denominator);
  return SizeNumber{numerator, x.denominator,
                    rounded(rounded(quotient) + static_cast<double>(whole.numerator.example()))};
}

// For an op that takes or gives floats, and has an open operand.
std::optional<SizeNumber> ApplyToFractions(const Node& node, SizeNumbers x) {
  const std::string& op = node.op->name;
  const DType dtype = node.types[0].dtype;
  if (op == "floor") return SizeNumber{RoundedDown(x[0].numerator, x[0].denominator)};
  if (op == "ceil") return SizeNumber{-RoundedDown(-x[0].numerator, x[0].denominator)};
  if (op == "cast" && IsInteger(dtype)) return SizeNumber{x[0].numerator / x[0].denominator};
  if (op == "add" && !Exactly(x[0]) && IsOpen(x[0]) && Exactly(x[1]))
    return Shifted(x[0], Exactly(x[1]).value(), dtype);
  // A clip at only one end has the largest float at the other.
  if ((op == "min" || op == "max") && !IsOpen(x[1]) && Exactly(x[0]) &&
      x[1].known.value_or(0) * (op == "min" ? 1 : -1) >= kExactLimit)
    return x[0];
  int64_t common = 1;
  for (SizeNumber& operand : x) {
    const std::optional<SizeNumber> exact = Exactly(operand);
    if (!exact) return std::nullopt;
    common = std::max(common, (operand = *exact).denominator);
  }
  if (op == "round") return common == 1 ? std::optional(x[0]) : std::nullopt;
  if (op == "mul")
    return Fraction(x[0].numerator * x[1].numerator, x[0].denominator * x[1].denominator);
  if (op == "div") {
    if (IsOpen(x[1]) || x[1].numerator <= 0) return std::nullopt;
    return Fraction(x[0].numerator * x[1].denominator, x[0].denominator * x[1].numerator.example());
  }
  const Function function = op == "rem" ? nullptr : FunctionOfIntegers(op);
  if (function == nullptr) return std::nullopt;
  for (SizeNumber& operand : x) operand.numerator *= common / operand.denominator;
  const Size result = function(NumeratorsOf(x));
  return dtype == kBool ? SizeNumber{result != 0} : Fraction(result, common);
}

}  // namespace

SizeNumbers NumbersOf(const Tensor& tensor) {
  SizeNumbers numbers;
  if (IsFloat(tensor.dtype())) {
    for (const double x : Elements<double>(tensor)) numbers.push_back({.known = x});
  } else {
    for (const int64_t x : Elements<int64_t>(tensor)) numbers.push_back({x});
  }
  return numbers;
}

Tensor PinnedTensor(const SizeNumbers& numbers, const TensorType& type) {
  if (!IsFloat(type.dtype))
    return Tensor::Of<int64_t>(type.shape.sizes(), NumeratorsOf(numbers)).Cast(type.dtype);
  std::vector<double> elements;
  for (const auto& [numerator, denominator, known] : numbers) {
    const int64_t pinned = numerator;
    elements.push_back(
        known.value_or(static_cast<double>(pinned) / static_cast<double>(denominator)));
  }
  return FromElements(type.dtype, type.shape.sizes(), elements);
}

SizeNumber ApplyToNumbers(const Node& node, const SizeNumbers& operands) {
  const std::string& op = node.op->name;
  const DType dtype = node.types[0].dtype;
  if (op == "select") return operands[operands[0].numerator != 0 ? 1 : 2];
  if (IsFloat(dtype) || IsFloat(node.inputs[0].dtype())) {
    const std::optional<SizeNumber> result =
        std::ranges::any_of(operands, IsOpen) ? ApplyToFractions(node, operands) : std::nullopt;
    if (result) return *result;
  } else if (const Function function = FunctionOfIntegers(op)) {
    const bool is_bitwise = (op == "and" || op == "or" || op == "xor") && dtype != kBool;
    if (!is_bitwise) return {AsElementOf(dtype, function(NumeratorsOf(operands)))};
  }
  std::vector<Tensor> scalars;
  for (size_t i = 0; i < operands.size(); ++i)
    scalars.push_back(PinnedTensor({operands[i]}, {node.inputs[i].dtype(), {}}));
  return NumbersOf(node.op->evaluate({{scalars, node.attributes}, {dtype, {}}})).front();
}

Size CombineSizes(std::string_view op, DType dtype, Size a, Size b) {
  return AsElementOf(dtype, FunctionOfIntegers(op)({a, b}));
}

}  // namespace sluice
