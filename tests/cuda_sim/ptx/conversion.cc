// `cvt` and `cvta`.

#include <cmath>
#include <limits>

#include "tests/cuda_sim/narrow_floats.h"
#include "tests/cuda_sim/ptx/decoder.h"

namespace cuda_sim::ptx {
namespace {

constexpr Type kF32 = {'f', 32};

template <typename From, typename To>
Operation Cast() {
  return Lanewise([](From a) { return static_cast<To>(a); });
}

Operation Extend(Type from, bool wide) {
  return WithAnyInteger(
      from, [&]<typename T>(T) { return wide ? Cast<T, int64_t>() : Cast<T, int32_t>(); });
}

template <typename F>
Operation RoundToIntegral(int mode) {
  if (mode == 0) return Lanewise([](F a) { return std::nearbyint(a); });
  if (mode == 1) return Lanewise([](F a) { return std::trunc(a); });
  if (mode == 2) return Lanewise([](F a) { return std::floor(a); });
  return Lanewise([](F a) { return std::ceil(a); });
}

template <typename F, typename T>
T Clamp(F a) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(a)) {
    return sizeof(F) == 8 || sizeof(T) == 8 ? static_cast<T>(1ULL << ((8 * sizeof(T)) - 1)) : 0;
  }
  if (a >= static_cast<F>(Limits::max())) return Limits::max();
  return a <= static_cast<F>(Limits::min()) ? Limits::min() : static_cast<T>(a);
}

void FromInteger(Decoder& decoder, Type to, Type from, Register result, Register value) {
  if (to.kind != 'f') {
    if (to.bits < 32) value = decoder.Apply(Extend(from, false), {value});
    decoder.Apply(Extend(to.bits < 32 ? to : from, to.bits == 64), result, {value});
    return;
  }
  Operation cast = WithAnyInteger(from, [&]<typename T>(T) {
    return WithFloat(to, []<typename F>(F) { return Cast<T, F>(); });
  });
  decoder.Apply(cast, result, {value});
  decoder.RoundLast(TakeRounding(decoder));
}

void FromFloat(Decoder& decoder, Type to, Type from, Register result, Register value) {
  bool flush = decoder.Take("ftz");
  bool saturate = decoder.Take("sat");
  if (flush && from.bits == 32) value = decoder.Apply(FlushToZero(from), {value});
  int integral = decoder.TakeOneOf({"rni", "rzi", "rmi", "rpi"});
  if (integral >= 0) {
    if (from.bits == 16) {
      value = decoder.Apply(Cast<Half, float>(), {value});
      from = kF32;
    }
    auto* round = from.bits == 64 ? RoundToIntegral<double> : RoundToIntegral<float>;
    value = decoder.Apply(round(integral), {value});
  }
  if (to.kind != 'f') {
    if (integral < 0) decoder.Reject("needs a rounding mode");
    Operation clamp = WithAnyInteger(to, [&]<typename T>(T) {
      return from.bits == 64 ? Lanewise([](double a) { return Clamp<double, T>(a); })
                             : Lanewise([](float a) { return Clamp<float, T>(a); });
    });
    decoder.Apply(clamp, result, {value});
    return;
  }
  Operation cast = WithFloat(from, [&]<typename From>(From) {
    return WithFloat(to, []<typename To>(To) { return Cast<From, To>(); });
  });
  decoder.Apply(cast, result, {value});
  decoder.RoundLast(TakeRounding(decoder));
  if (flush && to.bits == 32) decoder.Apply(FlushToZero(to), result, {result});
  if (saturate) decoder.Apply(Saturate(to), result, {result});
}

// To and from the types that only the tensor cores compute with.
bool DecodeNarrowType(Decoder& decoder) {
  int form = decoder.TakeOneOf({"tf32", "bf16", "bf16x2"});
  if (form < 0) return false;
  const bool narrows = decoder.Take(form == 0 ? "rna" : "rn");
  if ((!narrows && form != 1) || !decoder.Take("f32")) decoder.Reject();
  if (!narrows) {
    decoder.ApplyToOperands(Lanewise([](uint16_t bits) { return uint32_t{bits} << 16; }));
    return true;
  }
  decoder.ApplyToOperands(std::array{
      Lanewise([](float a) { return NearestTf32(a); }),
      Lanewise([](float a) { return BFloat(a).bits; }), Lanewise([](float high, float low) {
        return uint32_t{BFloat(high).bits} << 16 | BFloat(low).bits;
      })}.at(form));
  return true;
}

void DecodeNumberConversion(Decoder& decoder) {
  if (DecodeNarrowType(decoder)) return;
  Type to = decoder.TakeType();
  Type from = decoder.TakeType();
  std::span<const Operand> operands = decoder.Operands(to.pair ? 3 : 2);
  Register result = decoder.Destination(operands[0], to.bits == 64);
  Register value = decoder.Value(operands[1], from.bits == 64);
  if (to.pair) {
    if (to.kind != 'f' || from.kind != 'f') decoder.Reject();
    int rounding = TakeRounding(decoder);
    Register high = decoder.Apply(Cast<float, Half>(), {value});
    decoder.RoundLast(rounding);
    Register low = decoder.Apply(Cast<float, Half>(), {decoder.Value(operands[2], false)});
    decoder.RoundLast(rounding);
    decoder.Apply(PackHalves(), result, {low, high});
    return;
  }
  // An integer may be in the low bits of a wider register.
  if (value.wide && from.bits < 64) value = decoder.Apply(Cast<uint64_t, uint32_t>(), {value});
  (from.kind == 'f' ? FromFloat : FromInteger)(decoder, to, from, result, value);
}

void DecodeAddressConversion(Decoder& decoder) {
  bool from_generic = decoder.Take("to");
  Space space = decoder.TakeSpace();
  if (!decoder.Take("u64") || space == Space::kGeneric || space == Space::kParam) decoder.Reject();
  uint64_t window = 0;
  if (space == Space::kShared) window = kSharedWindow;
  if (space == Space::kLocal) window = kLocalWindow;
  std::span<const Operand> operands = decoder.Operands(2);
  decoder.Apply(
      Lanewise([](uint64_t a, uint64_t b) { return a + b; }),
      decoder.Destination(operands[0], true),
      {decoder.Value(operands[1], true), decoder.Constant(from_generic ? -window : window, true)});
}

}  // namespace

bool DecodeConversion(Decoder& decoder) {
  if (decoder.opcode() == "cvt") {
    DecodeNumberConversion(decoder);
  } else if (decoder.opcode() == "cvta") {
    DecodeAddressConversion(decoder);
  } else {
    return false;
  }
  return true;
}

}  // namespace cuda_sim::ptx
