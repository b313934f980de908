#include "importers/tensorflow/ops/arguments.h"

#include <algorithm>

#include "core/elements.h"
#include "ops/type_rules.h"

namespace sluice::tensorflow {

Margins KnownMargins(const Expansion& op, size_t input, int64_t count, std::string_view role) {
  RequireDType(op[input].type(), Accepts::kIntegers, role);
  const Dims amounts = Elements<int64_t>(op.Known(OfSizes(op[input], {count, 2}, role)));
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
  return IsChannelsFirst(op) ? MoveChannelsLast(x) : x;
}

Value FromChannelsLast(const Expansion& op, Value x) {
  return IsChannelsFirst(op) ? MoveChannelsFirst(x) : x;
}

}  // namespace sluice::tensorflow
