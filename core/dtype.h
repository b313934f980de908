#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <type_traits>

namespace sluice {

// The type of a tensor's elements.
enum class DType : uint8_t {
  kUnknown,  // Of a value whose node is in error or is not supported. No tensor has it.
  kBool,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kF32,
  kF64,
  kC64,   // Two f32s. It can be fed and fetched, but only the ops of loaded models compute with it.
  kBF16,  // bfloat16: the range of f32, with 8 significant bits.
  kString,  // Any number of any bytes. It stays on the host: no kernel reads or writes one.
};

inline constexpr DType kBool = DType::kBool;
inline constexpr DType kI8 = DType::kI8;
inline constexpr DType kI16 = DType::kI16;
inline constexpr DType kI32 = DType::kI32;
inline constexpr DType kI64 = DType::kI64;
inline constexpr DType kU8 = DType::kU8;
inline constexpr DType kU16 = DType::kU16;
inline constexpr DType kU32 = DType::kU32;
inline constexpr DType kU64 = DType::kU64;
inline constexpr DType kF16 = DType::kF16;
inline constexpr DType kBF16 = DType::kBF16;
inline constexpr DType kF32 = DType::kF32;
inline constexpr DType kF64 = DType::kF64;
inline constexpr DType kC64 = DType::kC64;
inline constexpr DType kString = DType::kString;

// The floats of 16 bits, whose arithmetic is done in f32.
constexpr bool IsHalf(DType dtype) { return dtype == kF16 || dtype == kBF16; }
constexpr bool IsFloat(DType dtype) { return IsHalf(dtype) || dtype == kF32 || dtype == kF64; }
constexpr bool IsSignedInteger(DType dtype) { return dtype >= kI8 && dtype <= kI64; }
constexpr bool IsUnsignedInteger(DType dtype) { return dtype >= kU8 && dtype <= kU64; }
constexpr bool IsInteger(DType dtype) { return IsSignedInteger(dtype) || IsUnsignedInteger(dtype); }

// Bytes in one element. Zero for a string, which takes no room in any buffer.
int SizeOf(DType dtype);
// Of a float type, with the leading one that is not stored.
int SignificandBits(DType dtype);

// "f32", "u8", "bool".
std::string ToString(DType dtype);
std::ostream& operator<<(std::ostream& stream, DType dtype);
// The type that `ToString` spells so.
std::optional<DType> DTypeNamed(std::string_view name);

// An IEEE half-precision number: the element of an f16 tensor.
class Half {
 public:
  Half() = default;
  explicit Half(float value);
  explicit operator float() const;

 private:
  uint16_t bits_ = 0;
};

// The upper half of an f32: the element of a bf16 tensor.
class BFloat16 {
 public:
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;

 private:
  uint16_t bits_ = 0;
};

template <typename T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::is_same_v<T, Half> ||
                  std::is_same_v<T, BFloat16> || std::is_same_v<T, std::complex<float>>;

template <Element T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return kBool;
  } else if constexpr (std::is_same_v<T, Half>) {
    return kF16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return kBF16;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return kC64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? kI8 : kU8;
  } else if constexpr (sizeof(T) == 2) {
    return std::is_signed_v<T> ? kI16 : kU16;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? kF32 : kF64;
  } else if constexpr (sizeof(T) == 4) {
    return std::is_signed_v<T> ? kI32 : kU32;
  } else {
    return std::is_signed_v<T> ? kI64 : kU64;
  }
}

}  // namespace sluice
