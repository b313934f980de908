#include "ops/strings/numbers.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "core/elements.h"
#include "core/limits.h"
#include "ops/primitives/type_rules.h"
#include "ops/strings/text.h"

namespace sluice {
namespace {

template <typename Wide>
bool Parse(absl::string_view text, DType dtype, Wide& number) {
  if constexpr (std::is_integral_v<Wide>) {
    const int unused_bits = 64 - (8 * SizeOf(dtype));
    return absl::SimpleAtoi(text, &number) &&
           number <= std::numeric_limits<Wide>::max() >> unused_bits &&
           number >= std::numeric_limits<Wide>::min() >> unused_bits;
  } else {
    if (dtype == kF64) return absl::SimpleAtod(text, &number);
    // Going through a double would round twice.
    float single = 0;
    const bool is_number = absl::SimpleAtof(text, &single);
    number = single;
    return is_number;
  }
}

}  // namespace

Tensor ParseNumbers(const Tensor& strings, DType dtype) {
  RequireDType({dtype, strings.dims()}, Accepts::kNumbers, "the result");
  return InWideType(dtype, [&]<typename Wide>() {
    const auto parse = [&](std::string_view text) {
      Wide number = 0;
      if (!Parse({text.data(), text.size()}, dtype, number))
        Fail("invalid-data", "%s is not a number of type %s", Shown(text), ToString(dtype));
      return number;
    };
    return MapToNumbers<Wide>(strings, parse).Cast(dtype);
  });
}

Tensor FormatNumbers(const Tensor& numbers, const NumberFormat& format) {
  StringBytes(numbers.size(), static_cast<uint64_t>(numbers.size()) *
                                  std::max({format.width, format.precision, 0}));
  StringsBuilder result;
  if (numbers.dtype() == kBool) {
    for (const bool truth : numbers.data<bool>()) result.Add(truth ? "true" : "false");
    return std::move(result).Finish(numbers.dims());
  }
  std::string spec = "%";
  if (format.flag != 0) spec += format.flag;
  if (format.width > 0) spec += std::to_string(format.width);
  const bool is_float = IsFloat(numbers.dtype());
  if (is_float && format.precision >= 0) spec += "." + std::to_string(format.precision);
  spec += is_float ? format.notation : 'd';
  InWideType(numbers.dtype(), [&]<typename Wide>() {
    for (const Wide number : Elements<Wide>(numbers)) {
      std::string text;
      if (!absl::FormatUntyped(&text, absl::UntypedFormatSpec(spec), {absl::FormatArg(number)}))
        Fail("invalid-argument", "numbers cannot be written as %s", Shown(spec));
      result.Add(std::move(text));
    }
  });
  return std::move(result).Finish(numbers.dims());
}

}  // namespace sluice
