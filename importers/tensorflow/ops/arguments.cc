#include "importers/tensorflow/ops/arguments.h"

#include <algorithm>

#include "core/elements.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice::tensorflow {

Margins KnownMargins(const Expansion& op, size_t input, int64_t count, std::string_view role) {
  RequireDType(op[input].type(), Accepts::kIntegers, role);
  const Sizes amounts = op.KnownSymbolically(OfSizes(op[input], {count, 2}, role));
  Margins margins;
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] < 0 || amounts[i] > kMaxElements) {
      Fail("invalid-argument", "%s %s must lie between 0 and 2^40", role, ToString(amounts));
    }
    (i % 2 == 0 ? margins.low : margins.high).push_back(amounts[i]);
  }
  return margins;
}

Size KnownSize(const Expansion& op, size_t input, std::string_view role) {
  if (SizesOf(op[input]) != Dims{1}) OfRank(op[input], 0, role);
  return ElementCount(SymbolicIntegers(op, input, role));
}

DType IndexType(const Expansion& op, std::string_view attribute) {
  const DType dtype = op.Get<DType>(attribute);
  if (!IsInteger(dtype)) FailAsUnsupported(attribute, ToString(dtype));
  return dtype;
}

Value IndexVector(const Expansion& op, const Sizes& numbers, std::string_view attribute) {
  const DType dtype = IndexType(op, attribute);
  const int64_t lowest = Elements<int64_t>(LowestValue(dtype))[0];
  const int64_t highest = dtype == kU64 ? INT64_MAX : Elements<int64_t>(HighestValue(dtype))[0];
  if (std::ranges::any_of(numbers,
                          [&](Size number) { return number < lowest || number > highest; }))
    Fail("invalid-argument", "%s cannot hold %s", ToString(dtype), ToString(numbers));
  return primitive::SizesValue(op.store, numbers, dtype);
}

DType HeldType(const Expansion& op, std::string_view attribute) {
  if (op.attributes.Has("holds_variants")) return DType::kUnknown;
  const DType dtype = op.Get<DType>(attribute);
  if (dtype == DType::kUnknown)
    Fail("unsupported-dtype", "only lists of numbers, bools and lists are supported");
  return dtype;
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
