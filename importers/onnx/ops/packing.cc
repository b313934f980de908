// Codes of a few bits, packed into words with the least significant bit first.

#include <bit>

#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

// So many digits of one radix make a number.
struct Digits {
  uint64_t radix;
  int64_t count;

  Tensor PlaceValues() const {
    std::vector<uint64_t> places = {1};
    while (std::ssize(places) < count) places.push_back(places.back() * radix);
    return Tensor::Vector(places);
  }

  Digits InBits() const {
    const uint64_t limit = PlaceValues().data<uint64_t>().back() * radix;
    return {2, static_cast<int64_t>(std::bit_width(limit - 1))};
  }
};

Digits GroupOf(const Invocation& op) {
  if (op.Has("bits") == op.Has("radix") || op.Has("radix") != op.Has("group_size"))
    Fail("invalid-node", "the op needs either `bits`, or both `radix` and `group_size`");
  if (op.Has("bits")) {
    const int64_t bits = op.Int("bits", 0);
    if (bits < 1 || bits > 8) Fail("invalid-argument", "a code has 1 to 8 bits, not %d", bits);
    return {uint64_t{1} << bits, 1};
  }
  const int64_t radix = op.Int("radix", 0);
  const int64_t count = op.Int("group_size", 0);
  bool fits = radix >= 2 && radix <= 256 && count >= 1;
  for (int64_t i = 0, room = INT64_MAX; fits && i < count; ++i) {
    room /= radix;
    fits = room > 0;
  }
  if (!fits) Fail("invalid-argument", "cannot group %d codes of the radix %d", count, radix);
  return {static_cast<uint64_t>(radix), count};
}

Digits WordOf(DType dtype) {
  if (dtype != kU8 && dtype != kU32)
    Fail("type-mismatch", "codes are packed into u8 or u32, not %s", ToString(dtype));
  return {2, int64_t{8} * SizeOf(dtype)};
}

// These two work on u64 values, along the last axis.
Value Joined(Value x, const Digits& digits) {
  Sizes sizes = SizesOf(x);
  const Size numbers = sizes.back() = CeilDiv(sizes.back(), digits.count);
  sizes.emplace_back(digits.count);
  return Sum(Reshape(WithLength(x, -1, numbers * digits.count), sizes) * digits.PlaceValues(), -1);
}

Value Spelled(const Invocation& op, Value x, const Digits& digits) {
  Sizes sizes = SizesOf(x);
  sizes.back() *= digits.count;
  const Value shifted = primitive::Div(ExpandDims(x, -1), op.Constant(digits.PlaceValues()));
  return Reshape(primitive::Rem(shifted, op.Constant(digits.radix)), sizes);
}

Value ExpandPack(const Invocation& op) {
  const int axis = op.Axis(-1, op[0].rank());
  const Digits group = GroupOf(op);
  const DType dtype = op.Type("output_type", kU8);
  const Value groups = Joined(Cast(SwapAxes(op[0], axis, -1), kU64), group);
  const Value words = Joined(Spelled(op, groups, group.InBits()), WordOf(dtype));
  return SwapAxes(Cast(words, dtype), axis, -1);
}

Value ExpandUnpack(const Invocation& op) {
  const int axis = op.Axis(-1, op[0].rank());
  const Digits group = GroupOf(op);
  const Digits word = WordOf(op[0].dtype());
  const Size count = op.KnownSymbolically(op.Scalar(1, "the count"))[0];
  const Size bits = CeilDiv(ElementCount(Sizes{count}), group.count) * group.InBits().count;
  if (SizeAt(op[0], axis) != CeilDiv(bits, word.count)) {
    Fail("shape-mismatch", "%s take %s, but axis %d of %s differs", CountOf(count, "code"),
         CountOf(CeilDiv(bits, word.count), "word"), axis, ToString(op[0].type()));
  }
  const Value stream =
      WithLength(Spelled(op, Cast(SwapAxes(op[0], axis, -1), kU64), word), -1, bits);
  const Value codes = WithLength(Spelled(op, Joined(stream, group.InBits()), group), -1, count);
  return SwapAxes(Cast(codes, kU8), axis, -1);
}

const bool kRegistered = RegisterOnnxOps({
    {"Pack", 29, "u8 -> output_type|u8", "axis bits group_size output_type radix", ExpandPack},
    {"Unpack", 29, "_, i64 -> u8", "axis bits group_size radix", ExpandUnpack},
});

}  // namespace
}  // namespace sluice::onnx
