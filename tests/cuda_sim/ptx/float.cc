// Floating-point arithmetic. The approximate instructions give the host's more exact results.

#include <cfenv>
#include <cmath>
#include <limits>

#include "tests/cuda_sim/ptx/decoder.h"

namespace cuda_sim::ptx {
namespace {

// Sums, products and quotients of halves that are rounded to `float` first still round rightly.
template <typename T>
using Wide = std::conditional_t<sizeof(T) == 8, double, float>;

template <typename T>
constexpr Stored<T> kSign = Stored<T>{1} << ((8 * sizeof(T)) - 1);

template <typename T>
constexpr Wide<T> kSmallestNormal = sizeof(T) == 2 ? 0x1p-14F : std::numeric_limits<Wide<T>>::min();

// Negative zero is the smaller zero.
template <typename T, bool Largest, bool KeepsNan>
T Extreme(T a, T b) {
  if (std::isnan(Wide<T>(a))) return KeepsNan ? a : b;
  if (std::isnan(Wide<T>(b))) return KeepsNan ? b : a;
  if (a == b) return FromBits<T>(Largest ? ToBits(a) & ToBits(b) : ToBits(a) | ToBits(b));
  return (a > b) == Largest ? a : b;
}

template <typename T, bool Largest>
Operation Extremum(Decoder& decoder) {
  return decoder.Take("NaN") ? Lanewise([](T a, T b) { return Extreme<T, Largest, true>(a, b); })
                             : Lanewise([](T a, T b) { return Extreme<T, Largest, false>(a, b); });
}

// Each comparison is the set of outcomes for which it holds.
constexpr int kLess = 1;
constexpr int kEqual = 2;
constexpr int kGreater = 4;
constexpr int kUnordered = 8;

template <typename T>
Operation Comparison(Decoder& decoder) {
  int index = decoder.TakeOneOf(
      {"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
  if (index < 0) return {};
  return []<int... Index>(int chosen, std::integer_sequence<int, Index...>) {
    auto holding = []<int Outcomes>() {
      return Lanewise([](T a, T b) {
        return ((Outcomes & kLess) != 0 && a < b) || ((Outcomes & kEqual) != 0 && a == b) ||
               ((Outcomes & kGreater) != 0 && a > b) ||
               ((Outcomes & kUnordered) != 0 && std::isunordered(Wide<T>(a), Wide<T>(b)));
      });
    };
    return std::array{holding.template operator()<Index + 1>()...}[chosen];
  }(index, std::make_integer_sequence<int, 14>());
}

template <typename W>
Operation Test(Decoder& decoder) {
  switch (
      decoder.TakeOneOf({"finite", "infinite", "number", "notanumber", "normal", "subnormal"})) {
    case 0:
      return Lanewise([](W a) { return std::isfinite(a); });
    case 1:
      return Lanewise([](W a) { return std::isinf(a); });
    case 2:
      return Lanewise([](W a) { return !std::isnan(a); });
    case 3:
      return Lanewise([](W a) { return std::isnan(a); });
    case 4:
      return Lanewise([](W a) { return std::isnormal(a) || a == 0; });
    case 5:
      return Lanewise([](W a) { return std::fpclassify(a) == FP_SUBNORMAL; });
    default:
      return {};
  }
}

template <typename T>
Operation Approximation(std::string_view opcode) {
  using W = Wide<T>;
  if (opcode == "rcp") return Lanewise([](T a) -> T { return 1 / a; });
  if (opcode == "sqrt") return Lanewise([](T a) -> T { return std::sqrt(W(a)); });
  if (opcode == "rsqrt") return Lanewise([](T a) -> T { return 1 / std::sqrt(double(a)); });
  if (opcode == "ex2") return Lanewise([](T a) -> T { return std::exp2(W(a)); });
  if (opcode == "lg2") return Lanewise([](T a) -> T { return std::log2(W(a)); });
  if (opcode == "sin") return Lanewise([](T a) -> T { return std::sin(W(a)); });
  if (opcode == "cos") return Lanewise([](T a) -> T { return std::cos(W(a)); });
  if (opcode == "tanh") return Lanewise([](T a) -> T { return std::tanh(W(a)); });
  if (opcode == "div") {
    // It multiplies by a reciprocal, which is flushed to zero.
    return Lanewise([](T a, T b) -> T { return std::abs(W(b)) > 0x1p126F ? a * (0 / b) : a / b; });
  }
  return {};
}

template <typename T>
Operation Arithmetic(Decoder& decoder) {
  using W = Wide<T>;
  using Bits = Stored<T>;
  std::string_view opcode = decoder.opcode();
  if (decoder.Take("approx")) return Approximation<T>(opcode);
  if (opcode == "add") return Lanewise([](T a, T b) -> T { return a + b; });
  if (opcode == "sub") return Lanewise([](T a, T b) -> T { return a - b; });
  if (opcode == "mul") return Lanewise([](T a, T b) -> T { return a * b; });
  if (opcode == "fma" || opcode == "mad") {
    using Exact = std::conditional_t<sizeof(T) == 2, double, T>;
    return Lanewise([](T a, T b, T c) -> T { return std::fma(Exact(a), Exact(b), Exact(c)); });
  }
  if (opcode == "div") {
    decoder.Take("full");
    return Lanewise([](T a, T b) -> T { return a / b; });
  }
  if (opcode == "rcp" || opcode == "sqrt") return Approximation<T>(opcode);
  if (opcode == "neg") return Lanewise([](Bits a) { return a ^ kSign<T>; });
  if (opcode == "abs") return Lanewise([](Bits a) { return a & ~kSign<T>; });
  if (opcode == "copysign") {
    return Lanewise([](Bits sign, Bits a) { return (sign & kSign<T>) | (a & ~kSign<T>); });
  }
  if (opcode == "min") return Extremum<T, false>(decoder);
  if (opcode == "max") return Extremum<T, true>(decoder);
  if (opcode == "testp" && sizeof(T) > 2) return Test<W>(decoder);
  return {};
}

}  // namespace

int TakeRounding(Decoder& decoder) {
  int index = decoder.TakeOneOf({"rn", "rz", "rm", "rp"});
  return std::array{FE_TONEAREST, FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[index + 1];
}

Operation FlushToZero(Type type) {
  return WithFloat(type, []<typename T>(T) {
    return Lanewise([](T a) {
      return std::abs(Wide<T>(a)) < kSmallestNormal<T> ? FromBits<T>(ToBits(a) & kSign<T>) : a;
    });
  });
}

Operation Saturate(Type type) {
  return WithFloat(type, []<typename T>(T) {
    return Lanewise([](T a) { return a > 0 ? std::min(a, T(1)) : T(0); });
  });
}

void DecodeFloat(Decoder& decoder, Type type) {
  bool flush = decoder.Take("ftz");
  if (decoder.opcode() == "setp") {
    Operation compare = WithFloat(type, [&]<typename T>(T) { return Comparison<T>(decoder); });
    return EmitComparison(decoder, compare, type, flush);
  }
  Operation operation = WithFloat(type, [&]<typename T>(T) { return Arithmetic<T>(decoder); });
  if (!operation.run) decoder.Reject();
  int rounding = TakeRounding(decoder);
  std::vector<Operation> afterwards;
  if (flush) afterwards.push_back(FlushToZero(type));
  if (decoder.Take("sat")) afterwards.push_back(Saturate(type));
  if (type.bits == 16 && decoder.Take("relu")) {
    afterwards.push_back(Lanewise([](Half a) { return a < 0 ? Half{0} : a; }));
  }

  std::span<const Operand> operands = decoder.Operands(operation.arity + 1);
  auto emit = [&](Register result, bool high) {
    std::vector<Register> values;
    for (const Operand& operand : operands.subspan(1)) {
      Register value = decoder.Value(operand, type.bits == 64);
      if (high) value = decoder.Apply(HighHalf(), {value});
      values.push_back(flush ? decoder.Apply(FlushToZero(type), {value}) : value);
    }
    decoder.Apply(operation, result, values);
    decoder.RoundLast(rounding);
    for (const Operation& next : afterwards) decoder.Apply(next, result, {result});
    return result;
  };
  Register result = decoder.Destination(operands[0], operation.wide[0]);
  if (type.pair) {
    decoder.Apply(PackHalves(), result,
                  {emit(decoder.Temporary(), false), emit(decoder.Temporary(), true)});
  } else {
    emit(result, false);
  }
}

}  // namespace cuda_sim::ptx
