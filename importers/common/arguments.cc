#include "importers/common/arguments.h"

#include <algorithm>

#include "core/elements.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

Dims Integers(const Expansion& op, Value value, std::string_view role) {
  RequireDType(value.type(), Accepts::kIntegers, role);
  return Elements<int64_t>(op.Known(value));
}

}  // namespace

Value OfRank(Value value, int rank, std::string_view role) {
  if (value.rank() != rank) {
    Fail("shape-mismatch", "%s must have %s, but is %s", role, CountOf(rank, "dimension"),
         ToString(value.type()));
  }
  return value;
}

Value OfSizes(Value value, const Sizes& sizes, std::string_view role) {
  if (SizesOf(value) != sizes) {
    Fail("shape-mismatch", "%s must have the shape %s, but is %s", role, ToString(sizes),
         ToString(value.type()));
  }
  return value;
}

// Early graphs mix up scalars and vectors of one element, so these two take either.
int64_t KnownInteger(const Expansion& op, size_t input, std::string_view role) {
  if (SizesOf(op[input]) != Dims{1}) OfRank(op[input], 0, role);
  return Integers(op, op[input], role).front();
}

Dims KnownIntegers(const Expansion& op, size_t input, std::string_view role) {
  if (op[input].rank() != 0) OfRank(op[input], 1, role);
  return Integers(op, op[input], role);
}

Dims KnownIntegers(const Expansion& op, size_t input, int64_t count, std::string_view role) {
  return Integers(op, OfSizes(op[input], {count}, role), role);
}

Sizes SymbolicIntegers(const Expansion& op, size_t input, std::string_view role) {
  if (op[input].rank() != 0) OfRank(op[input], 1, role);
  RequireDType(op[input].type(), Accepts::kIntegers, role);
  return op.KnownSymbolically(op[input]);
}

Sizes KnownSizes(const Expansion& op, size_t input) {
  Sizes sizes = SymbolicIntegers(op, input, "the shape");
  ElementCount(sizes);
  return sizes;
}

Value Filled(const Expansion& op, const Tensor& scalar, const Sizes& sizes) {
  return BroadcastToSizes(op.Constant(scalar), sizes);
}

Value Zeros(const Expansion& op, DType dtype, const Sizes& sizes) {
  return Filled(op, Tensor::Zeros(dtype, {}), sizes);
}

Value AlongAxis(Value vector, int axis, int rank) {
  Sizes sizes(rank, 1);
  sizes[NormalizeAxis(axis, rank)] = ElementCount(SizesOf(vector));
  return Reshape(vector, sizes);
}

Value MoveChannelsLast(Value x) {
  if (x.rank() <= 2) return x;
  Dims axes = AxisRange(0, x.rank());
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return Transpose(x, axes);
}

Value MoveChannelsFirst(Value x) {
  if (x.rank() <= 2) return x;
  Dims axes = AxisRange(0, x.rank());
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return Transpose(x, axes);
}

void FailAsUnsupported(std::string_view attribute, std::string_view value) {
  Fail("unsupported-attribute", "`%s` = %s is not supported", attribute, value);
}

}  // namespace sluice
