#include "ops/ranges.h"

#include <algorithm>
#include <cmath>

#include "frontend/node.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"

namespace sluice {
namespace {

// Every integer up to this is an f32.
constexpr int64_t kMaxWhole = int64_t{1} << 24;

// The integer that a float scalar was cast from, if it was.
std::optional<Value> BeforeCast(Value x) {
  while (x.node()->op->name == "reshape") x = x.node()->inputs[0];
  const bool is_cast = x.node()->op->name == "cast" && IsSignedInteger(x.node()->inputs[0].dtype());
  return is_cast ? std::optional(x.node()->inputs[0]) : std::nullopt;
}

}  // namespace

int64_t IntegerStepCount(int64_t start, int64_t limit, int64_t step) {
  const __int128 distance = __int128{limit} - start;
  if ((distance < 0) != (step < 0)) return 0;
  const __int128 count = (distance / step) + (distance % step != 0 ? 1 : 0);
  return static_cast<int64_t>(std::min<__int128>(count, kMaxElements + 1));
}

Value IntegerRange(const Expansion& op, Value start, Value limit, Value delta) {
  const Size first = op.KnownSymbolically(start)[0];
  const Size last = op.KnownSymbolically(limit)[0];
  const int64_t step = op.KnownSymbolically(delta)[0];
  const double steps =
      (static_cast<double>(last.example()) - static_cast<double>(first.example())) /
      static_cast<double>(step);
  if (!std::isfinite(steps) || steps > kMaxElements)
    Fail("invalid-argument", "a range cannot have %g steps", steps);
  Size count = 0;
  if (first.is_constant() && last.is_constant()) {
    count = IntegerStepCount(first, last, step);
  } else if (step > 0 ? first < last : last < first) {
    count = ((last - first - (step > 0 ? 1 : -1)) / step) + 1;
  }
  return start + (Cast(primitive::Iota(op.store, count), start.dtype()) * delta);
}

std::optional<Value> OpenRangeOfFloats(const Expansion& op, Value start, Value limit, Value delta) {
  if (IsHalf(start.dtype())) return std::nullopt;
  Sizes numbers;
  for (const Value x : {start, limit, delta}) {
    if (const std::optional<Value> integer = BeforeCast(x)) {
      numbers.push_back(op.KnownSymbolically(*integer)[0]);
      continue;
    }
    const auto number = op.Known(x).Cast(kF64).item<double>();
    if (number != std::floor(number) || std::abs(number) > kMaxWhole) return std::nullopt;
    numbers.emplace_back(static_cast<int64_t>(number));
  }
  const auto is_exact = [](Size number) { return number >= 0 && number <= kMaxWhole; };
  if (AreConstant(numbers) || !std::ranges::all_of(numbers, is_exact)) return std::nullopt;
  const auto integer = [&](size_t i) { return primitive::SizeValue(op.store, numbers[i]); };
  return Cast(IntegerRange(op, integer(0), integer(1), integer(2)), start.dtype());
}

}  // namespace sluice
