#include "importers/tensorflow/ops/arguments.h"

#include <algorithm>
#include <numeric>

#include "core/elements.h"
#include "ops/array.h"
#include "ops/type_rules.h"

namespace sluice::tensorflow {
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

Value OfSizes(Value value, const Dims& sizes, std::string_view role) {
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

Dims KnownSizes(const Expansion& op, size_t input) {
  Dims sizes = KnownIntegers(op, input, "the shape");
  ElementCount(sizes);
  return sizes;
}

Margins KnownMargins(const Expansion& op, size_t input, int64_t count, std::string_view role) {
  const Dims amounts = Integers(op, OfSizes(op[input], {count, 2}, role), role);
  Margins margins;
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] < 0 || amounts[i] > kMaxElements) {
      Fail("invalid-argument", "%s %s must lie between 0 and 2^40", role, ToString(amounts));
    }
    (i % 2 == 0 ? margins.low : margins.high).push_back(amounts[i]);
  }
  return margins;
}

DType IndexType(const Expansion& op, std::string_view attribute) {
  const DType dtype = op.Get<DType>(attribute);
  if (!IsInteger(dtype)) FailAsUnsupported(attribute, ToString(dtype));
  return dtype;
}

Value IndexVector(const Expansion& op, const Dims& numbers, std::string_view attribute) {
  const Tensor vector = Tensor::Vector(numbers).Cast(IndexType(op, attribute));
  if (Elements<int64_t>(vector) != numbers) {
    Fail("invalid-argument", "%s cannot hold %s", ToString(vector.dtype()), ToString(numbers));
  }
  return op.Constant(vector);
}

Value Filled(const Expansion& op, const Tensor& scalar, const Dims& sizes) {
  return BroadcastTo(op.Constant(scalar), sizes);
}

Value Zeros(const Expansion& op, DType dtype, const Dims& sizes) {
  return Filled(op, Tensor::Zeros(dtype, {}), sizes);
}

Value AlongAxis(Value vector, int axis, int rank) {
  Dims sizes(rank, 1);
  sizes[NormalizeAxis(axis, rank)] = ElementCount(SizesOf(vector));
  return Reshape(vector, sizes);
}

Dims AxisRange(int64_t first, int64_t last) {
  Dims axes(std::max<int64_t>(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

bool IsChannelsFirst(const Expansion& op) {
  const auto format = op.attributes.GetOr<std::string>("data_format", "NHWC");
  if (format == "NCHW" || format == "NCDHW") return true;
  if (format != "NHWC" && format != "NDHWC") FailAsUnsupported("data_format", format);
  return false;
}

Dims ToChannelsLast(const Expansion& op, Dims per_axis) {
  if (IsChannelsFirst(op) && per_axis.size() > 2) {
    std::rotate(per_axis.begin() + 1, per_axis.begin() + 2, per_axis.end());
  }
  return per_axis;
}

Value ToChannelsLast(const Expansion& op, Value x) {
  return IsChannelsFirst(op) ? Transpose(x, ToChannelsLast(op, AxisRange(0, x.rank()))) : x;
}

Value FromChannelsLast(const Expansion& op, Value x) {
  if (!IsChannelsFirst(op) || x.rank() <= 2) return x;
  Dims axes = AxisRange(0, x.rank());
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return Transpose(x, axes);
}

void FailAsUnsupported(std::string_view attribute, std::string_view value) {
  Fail("unsupported-attribute", "`%s` = %s is not supported", attribute, value);
}

}  // namespace sluice::tensorflow
