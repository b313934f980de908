#include "core/dtype.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace sluice {

std::optional<DType> DTypeNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kDTypeFacts, name, &DTypeFacts::name);
  if (found == kDTypeFacts.end()) return std::nullopt;
  return static_cast<DType>(found - kDTypeFacts.begin());
}

std::string ToString(DType dtype) { return FactsOf(dtype).name; }

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << ToString(dtype); }

Half::Half(float value) : bits_(std::bit_cast<uint16_t>(static_cast<_Float16>(value))) {}

Half::operator float() const { return std::bit_cast<_Float16>(bits_); }

BFloat16::BFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  // To the nearest, and from a tie to the even one. A NaN must not round to an infinity.
  const uint32_t rounded =
      std::isnan(value) ? bits | 0x40'0000U : bits + 0x7fffU + ((bits >> 16U) & 1U);
  bits_ = static_cast<uint16_t>(rounded >> 16U);
}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16U); }

}  // namespace sluice
