#include "executor/library/half.h"

namespace sluice::support {

float WidenHalf(uint16_t half) {
  const uint32_t sign = (half & 0x8000U) << 16U;
  const uint32_t rest = half & 0x7fffU;
  uint32_t bits = (rest << 13U) + ((127U - 15U) << 23U);
  if (rest >= 0x7c00) bits |= 0x7f80'0000U;
  if (rest < 0x0400) bits = __builtin_bit_cast(uint32_t, static_cast<float>(rest) * 0x1p-24F);
  return __builtin_bit_cast(float, sign | bits);
}

uint16_t NarrowToHalf(double number) {
  const uint64_t sign = (__builtin_bit_cast(uint64_t, number) >> 48U) & 0x8000U;
  const double size = __builtin_fabs(number);
  if (__builtin_isnan(size)) return sign | 0x7e00U;
  if (size >= 65520) return sign | 0x7c00U;
  // At 2^28 a double's last place is that of the subnormals, so the sum does the rounding.
  if (size < 0x1p-14) return sign | (__builtin_bit_cast(uint64_t, size + 0x1p28) & 0x7ffU);
  constexpr uint64_t kDropped = 42;
  const uint64_t bits = __builtin_bit_cast(uint64_t, size) - (uint64_t{1023 - 15} << 52U);
  const uint64_t is_odd = (bits >> kDropped) & 1U;
  return sign | ((bits + (uint64_t{1} << (kDropped - 1)) - 1 + is_odd) >> kDropped);
}

}  // namespace sluice::support

// What LLVM calls where x86-64 has no instruction. They belong to a compiler's own library, which a
// compiled model must not need.
#if defined(__x86_64__) && !__STDC_HOSTED__
extern "C" {
float __extendhfsf2(_Float16 x) {
  return sluice::support::WidenHalf(__builtin_bit_cast(uint16_t, x));
}
_Float16 __truncdfhf2(double x) {
  return __builtin_bit_cast(_Float16, sluice::support::NarrowToHalf(x));
}
_Float16 __truncsfhf2(float x) { return __truncdfhf2(x); }
}
#endif
