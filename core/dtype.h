#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <tuple>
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

// All that Sluice derives of an element type comes from its row here.
struct DTypeFacts {
  const char* name;
  char kind;  // As NumPy has it: `b`ool, `i`nteger, `u`nsigned, `f`loat or `c`omplex.
  int bytes;  // Zero for a string, which takes no room in any buffer.
  int significand_bits = 0;  // Of a float, with the leading one that is not stored.
};

// In the order of the enumerators, which are also their codes in the C interface.
inline constexpr auto kDTypeFacts = std::to_array<DTypeFacts>({
    {"?", '?', 0},
    {"bool", 'b', 1},
    {"i8", 'i', 1},
    {"i16", 'i', 2},
    {"i32", 'i', 4},
    {"i64", 'i', 8},
    {"u8", 'u', 1},
    {"u16", 'u', 2},
    {"u32", 'u', 4},
    {"u64", 'u', 8},
    {"f16", 'f', 2, 11},
    {"f32", 'f', 4, 24},
    {"f64", 'f', 8, 53},
    {"c64", 'c', 8},
    {"bf16", 'f', 2, 8},
    {"string", 'S', 0},
});

constexpr const DTypeFacts& FactsOf(DType dtype) {
  return kDTypeFacts.at(static_cast<size_t>(dtype));
}
constexpr int SizeOf(DType dtype) { return FactsOf(dtype).bytes; }
constexpr int SignificandBits(DType dtype) { return FactsOf(dtype).significand_bits; }
constexpr int ExponentBits(DType dtype) { return (8 * SizeOf(dtype)) - SignificandBits(dtype); }

constexpr bool IsFloat(DType dtype) { return FactsOf(dtype).kind == 'f'; }
// The floats of 16 bits, whose arithmetic is done in f32.
constexpr bool IsHalf(DType dtype) { return IsFloat(dtype) && SizeOf(dtype) == 2; }
constexpr bool IsSignedInteger(DType dtype) { return FactsOf(dtype).kind == 'i'; }
constexpr bool IsUnsignedInteger(DType dtype) { return FactsOf(dtype).kind == 'u'; }
constexpr bool IsInteger(DType dtype) { return IsSignedInteger(dtype) || IsUnsignedInteger(dtype); }

// The first type of bools or numbers that passes the test.
template <typename Test>
constexpr std::optional<DType> FindDType(const Test& test) {
  for (size_t i = 0; i < kDTypeFacts.size(); ++i) {
    if (kDTypeFacts[i].bytes > 0 && test(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  return std::nullopt;
}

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
  } else {
    constexpr char kSign = std::is_signed_v<T> ? 'i' : 'u';
    return FindDType([](DType dtype) {
             return SizeOf(dtype) == sizeof(T) &&
                    FactsOf(dtype).kind == (std::is_integral_v<T> ? kSign : 'f');
           })
        .value_or(DType::kUnknown);
  }
}

// The C++ type of each kind of bool or real number.
using RealElements = std::tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
                                uint32_t, uint64_t, Half, BFloat16, float, double>;

}  // namespace sluice
