#include "core/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace sluice {
namespace {

struct Traits {
  const char* name;
  int size;
  int significand_bits = 0;
};

// In the order of the enumerators.
constexpr auto kTraits = std::to_array<Traits>({{"?", 0},
                                                {"bool", 1},
                                                {"i8", 1},
                                                {"i16", 2},
                                                {"i32", 4},
                                                {"i64", 8},
                                                {"u8", 1},
                                                {"u16", 2},
                                                {"u32", 4},
                                                {"u64", 8},
                                                {"f16", 2, 11},
                                                {"f32", 4, 24},
                                                {"f64", 8, 53},
                                                {"c64", 8},
                                                {"bf16", 2, 8},
                                                {"string", 0}});

}  // namespace

int SizeOf(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).size; }

int SignificandBits(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).significand_bits; }

std::optional<DType> DTypeNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kTraits, name, &Traits::name);
  if (found == kTraits.end()) return std::nullopt;
  return static_cast<DType>(found - kTraits.begin());
}

std::string ToString(DType dtype) { return kTraits.at(static_cast<size_t>(dtype)).name; }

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
