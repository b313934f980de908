// Integer arithmetic.

#include <algorithm>
#include <bit>

#include "tests/cuda_sim/ptx/decoder.h"

namespace cuda_sim::ptx {
namespace {

template <typename T>
constexpr uint32_t kBits = 8 * sizeof(T);

// Arithmetic in this type wraps around, and is not promoted to `int`.
template <typename T>
using Wrapping = Stored<T>;

template <typename T, typename Signed, typename Unsigned>
using LikeSigned = std::conditional_t<std::is_signed_v<T>, Signed, Unsigned>;

template <typename T>
using Doubled =
    std::conditional_t<sizeof(T) == 8, LikeSigned<T, __int128_t, __uint128_t>,
                       std::conditional_t<sizeof(T) == 4, LikeSigned<T, int64_t, uint64_t>,
                                          LikeSigned<T, int32_t, uint32_t>>>;

template <typename T>
T HighProduct(T a, T b) {
  return static_cast<T>(Doubled<T>(a) * Doubled<T>(b) >> kBits<T>);
}

template <typename T>
Operation Product(Decoder& decoder, bool adds) {
  using W = Wrapping<T>;
  using D = Doubled<T>;
  switch (decoder.TakeOneOf({"lo", "hi", "wide"})) {
    case 0:
      return adds ? Lanewise([](W a, W b, W c) { return (a * b) + c; })
                  : Lanewise([](W a, W b) { return a * b; });
    case 1:
      return adds ? Lanewise([](T a, T b, W c) { return W(HighProduct(a, b)) + c; })
                  : Lanewise([](T a, T b) { return HighProduct(a, b); });
    case 2:
      if constexpr (sizeof(T) < 8) {
        return adds ? Lanewise([](T a, T b, Wrapping<D> c) { return Wrapping<D>(D(a) * b) + c; })
                    : Lanewise([](T a, T b) { return D(a) * b; });
      }
      return {};
    default:
      return {};
  }
}

template <typename T>
Operation Comparison(Decoder& decoder) {
  int which = decoder.TakeOneOf({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
  switch (which >= 6 && std::is_unsigned_v<T> ? which - 4 : which) {
    case 0:
      return Lanewise([](T a, T b) { return a == b; });
    case 1:
      return Lanewise([](T a, T b) { return a != b; });
    case 2:
      return Lanewise([](T a, T b) { return a < b; });
    case 3:
      return Lanewise([](T a, T b) { return a <= b; });
    case 4:
      return Lanewise([](T a, T b) { return a > b; });
    case 5:
      return Lanewise([](T a, T b) { return a >= b; });
    default:
      return {};
  }
}

// PTX leaves division by zero unspecified, and does not trap.
template <typename T, bool Remainder>
T Divide(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return Remainder ? 0 : -Wrapping<T>(a);
  return Remainder ? a % b : a / b;
}

template <typename T>
T ShiftRight(T a, uint32_t count) {
  if (std::is_unsigned_v<T> && count >= kBits<T>) return 0;
  return a >> std::min(count, kBits<T> - 1);
}

template <typename T>
Wrapping<T> LowBits(uint32_t count) {
  return count >= kBits<T> ? ~Wrapping<T>{0} : (Wrapping<T>{1} << count) - 1;
}

template <typename T>
T ExtractField(T a, uint8_t position, uint8_t length) {
  if (length == 0) return 0;
  Wrapping<T> field = Wrapping<T>(ShiftRight(a, position)) & LowBits<T>(length);
  bool negative = std::is_signed_v<T> && (ShiftRight(a, position + length - 1) & 1);
  return negative ? field | ~LowBits<T>(length) : field;
}

template <typename T>
Operation BitField(Decoder& decoder) {
  using W = Wrapping<T>;
  std::string_view opcode = decoder.opcode();
  if (opcode == "clz") return Lanewise([](W a) { return std::countl_zero(a); });
  if (opcode == "popc") return Lanewise([](W a) { return std::popcount(a); });
  if (opcode == "brev") return Lanewise([](W a) { return __builtin_elementwise_bitreverse(a); });
  if (opcode == "bfe") {
    return Lanewise([](T a, uint8_t at, uint8_t length) { return ExtractField(a, at, length); });
  }
  if (opcode == "bfi") {
    return Lanewise([](W field, W into, uint8_t at, uint8_t length) {
      if (at >= kBits<T>) return into;
      W mask = LowBits<T>(length) << at;
      return (into & ~mask) | (field << at & mask);
    });
  }
  if (opcode == "szext" && decoder.Take("clamp")) {
    return Lanewise([](T a, uint32_t bits) { return ExtractField(a, 0, std::min(bits, 32U)); });
  }
  if (opcode == "bmsk" && decoder.Take("clamp")) {
    return Lanewise([](uint32_t at, uint32_t n) { return at < 32 ? LowBits<T>(n) << at : 0; });
  }
  return {};
}

template <typename T>
Operation Arithmetic(Decoder& decoder) {
  using W = Wrapping<T>;
  std::string_view opcode = decoder.opcode();
  if (opcode == "add") return Lanewise([](W a, W b) { return a + b; });
  if (opcode == "sub") return Lanewise([](W a, W b) { return a - b; });
  if (opcode == "mul" || opcode == "mad") return Product<T>(decoder, opcode == "mad");
  if (opcode == "div") return Lanewise([](T a, T b) { return Divide<T, false>(a, b); });
  if (opcode == "rem") return Lanewise([](T a, T b) { return Divide<T, true>(a, b); });
  if (opcode == "neg") return Lanewise([](W a) { return -a; });
  if (opcode == "abs") return Lanewise([](T a) { return a > 0 ? W(a) : -W(a); });
  if (opcode == "min") return Lanewise([](T a, T b) { return std::min(a, b); });
  if (opcode == "max") return Lanewise([](T a, T b) { return std::max(a, b); });
  if (opcode == "shl") return Lanewise([](W a, uint32_t n) { return n < kBits<T> ? a << n : 0; });
  if (opcode == "shr") return Lanewise([](T a, uint32_t n) { return ShiftRight(a, n); });
  if constexpr (sizeof(T) >= 4) return BitField<T>(decoder);
  return {};
}

template <typename W, bool Subtracts>
void EmitCarrySum(Decoder& decoder, Register a, Register b, bool carries_in, bool carries_out) {
  using D = Doubled<W>;
  static constexpr auto kSum = [](W x, W y, bool carry) -> D {
    return Subtracts ? D(x) - y - carry : D(x) + y + carry;
  };
  Register carry{kCarrySlot};
  Register in = carries_in ? carry : decoder.Constant(0);
  Register sum =
      decoder.Apply(Lanewise([](W x, W y, bool c) { return W(kSum(x, y, c)); }), {a, b, in});
  if (carries_out) {
    decoder.Apply(Lanewise([](W x, W y, bool c) { return kSum(x, y, c) >> kBits<W> != 0; }), carry,
                  {a, b, in});
  }
  decoder.Apply(Move(sum.wide), decoder.Destination(decoder.operands()[0], sum.wide), {sum});
}

// `add.cc`, `addc`, `sub.cc`, `subc`, `mad.cc` and `madc`.
void DecodeWithCarry(Decoder& decoder, Type type, bool carries_out) {
  std::string_view base = decoder.opcode().substr(0, 3);
  if (base != "add" && base != "sub" && base != "mad") decoder.Reject();
  bool wide = type.bits == 64;
  std::span<const Operand> operands = decoder.Operands(base == "mad" ? 4 : 3);
  Register a = decoder.Value(operands[1], wide);
  Register b = decoder.Value(operands[2], wide);
  if (base == "mad") {
    a = decoder.Apply(WithInteger(type, [&]<typename T>(T) { return Product<T>(decoder, false); }),
                      {a, b});
    b = decoder.Value(operands[3], wide);
  }
  auto* add = wide ? EmitCarrySum<uint64_t, false> : EmitCarrySum<uint32_t, false>;
  auto* subtract = wide ? EmitCarrySum<uint64_t, true> : EmitCarrySum<uint32_t, true>;
  (base == "sub" ? subtract : add)(decoder, a, b, decoder.opcode() != base, carries_out);
}

}  // namespace

void DecodeInteger(Decoder& decoder, Type type) {
  if (type.bits < 16 || type.kind == 'p') decoder.Reject();
  std::string_view opcode = decoder.opcode();
  bool carries_out = decoder.Take("cc");
  if (carries_out || opcode == "addc" || opcode == "subc" || opcode == "madc") {
    return DecodeWithCarry(decoder, type, carries_out);
  }
  Operation operation = WithInteger(type, [&]<typename T>(T) {
    return opcode == "setp" ? Comparison<T>(decoder) : Arithmetic<T>(decoder);
  });
  if (opcode == "setp") return EmitComparison(decoder, operation, type, false);
  decoder.ApplyToOperands(operation, type);
}

}  // namespace cuda_sim::ptx
