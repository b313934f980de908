// math.h and activations.h.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using MathTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(MathTest);

constexpr int32_t kIntMin = std::numeric_limits<int32_t>::min();
constexpr int32_t kIntMax = std::numeric_limits<int32_t>::max();

struct Function {
  const char* name;
  Value (*op)(Value, Location);
  double (*definition)(double);
};

// The C library and the textbook formulas are the oracle.
constexpr auto kFunctions = std::to_array<Function>({
    {"Neg", Neg, [](double x) { return -x; }},
    {"Abs", Abs, std::fabs},
    {"Square", Square, [](double x) { return x * x; }},
    {"Floor", Floor, std::floor},
    {"Ceil", Ceil, std::ceil},
    {"Round", Round, std::nearbyint},
    {"Reciprocal", Reciprocal, [](double x) { return 1 / x; }},
    {"Sqrt", Sqrt, std::sqrt},
    {"Rsqrt", Rsqrt, [](double x) { return 1 / std::sqrt(x); }},
    {"Exp", Exp, std::exp},
    {"Expm1", Expm1, std::expm1},
    {"Log", Log, std::log},
    {"Log1p", Log1p, std::log1p},
    {"Sin", Sin, std::sin},
    {"Cos", Cos, std::cos},
    {"Tan", Tan, std::tan},
    {"Asin", Asin, std::asin},
    {"Acos", Acos, std::acos},
    {"Atan", Atan, std::atan},
    {"Sinh", Sinh, std::sinh},
    {"Cosh", Cosh, std::cosh},
    {"Tanh", Tanh, std::tanh},
    {"Sigmoid", Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
    {"Erf", Erf, std::erf},
    {"Erfc", Erfc, std::erfc},
    {"Relu", Relu, [](double x) { return x < 0 ? 0 : x; }},
    {"Relu6", Relu6, [](double x) { return std::clamp(x, 0.0, 6.0); }},
    {"Elu", Elu, [](double x) { return x > 0 ? x : std::exp(x) - 1; }},
    {"Selu", Selu,
     [](double x) { return x > 0 ? 1.0507009873554805 * x : 1.7580993408473766 * std::expm1(x); }},
    {"Gelu", Gelu, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
    {"Silu", Silu, [](double x) { return x / (1 + std::exp(-x)); }},
    {"Softplus", Softplus, [](double x) { return std::log(1 + std::exp(x)); }},
    {"Softsign", Softsign, [](double x) { return x / (1 + std::fabs(x)); }},
});

TEST_P(MathTest, FunctionsFollowTheirDefinitions) {
  // Each is exact in f16.
  const std::vector<double> points = {-100, -7.25, -2.5, -1,  -0.375, 0,  0x1p-12, 0.5,
                                      1,    1.5,   2.5,  6.5, 30,     80, kInf,    kNan};
  for (const DType dtype : {kF16, kF32, kF64}) {
    const Value x = In(Tensor::Vector(points).Cast(dtype));
    for (const auto& [name, op, definition] : kFunctions) {
      std::vector<double> expected = points;
      std::ranges::transform(points, expected.begin(), definition);
      EXPECT_TRUE(Gives(op(x, Location::current()), Tensor::Vector(expected).Cast(dtype))) << name;
    }
  }
}

TEST_P(MathTest, SmallAndHugeArgumentsKeepTheirPrecision) {
  const Value tiny = In(Floats({1e-10, -1e-10}));
  EXPECT_TRUE(Gives(Expm1(tiny) * 1e10, Floats({1, -1})));
  EXPECT_TRUE(Gives(Log1p(tiny) * 1e10, Floats({1, -1})));
  EXPECT_TRUE(Gives(Tanh(tiny) * 1e10, Floats({1, -1})));
  const Value huge = In(Floats({-kInf, -1000, 1000}));
  EXPECT_TRUE(Gives(Exp(huge), Floats({0, 0, kInf})));
  EXPECT_TRUE(Gives(Sigmoid(huge), Floats({0, 0, 1})));
  EXPECT_TRUE(Gives(Softplus(huge), Floats({0, 0, 1000})));
}

TEST_P(MathTest, SignsAndSlopes) {
  EXPECT_TRUE(Gives(Sign(In(Floats({-3, 0, 0.5, kNan}))), Floats({-1, 0, 1, kNan})));
  EXPECT_TRUE(Gives(Sign(In(Ints({-3, 0, 7}))), Ints({-1, 0, 1})));
  EXPECT_TRUE(Gives(Sign(In(Ints({0, 200}).Cast(kU8))), Ints({0, 1}).Cast(kU8)));
  EXPECT_TRUE(Gives(Abs(In(Ints({-3, 4, kIntMin}))), Ints({3, 4, kIntMin})));
  EXPECT_TRUE(Gives(LeakyRelu(In(Floats({-10, 3}))), Floats({-2, 3})));
  EXPECT_TRUE(Gives(LeakyRelu(In(Floats({-10, 3})), 2), Floats({-20, 3})));
  EXPECT_TRUE(Gives(Relu6(In(Ints({-1, 3, 9}))), Ints({0, 3, 6})));
}

TEST_P(MathTest, ClassifiesFloats) {
  const Value x = In(Floats({1, kInf, -kInf, kNan}));
  EXPECT_TRUE(Gives(IsNan(x), Bools({0, 0, 0, 1})));
  EXPECT_TRUE(Gives(IsInf(x), Bools({0, 1, 1, 0})));
  EXPECT_TRUE(Gives(IsFinite(x), Bools({1, 0, 0, 0})));
}

TEST_P(MathTest, CastsTruncateSaturateAndWrap) {
  const Value x = In(Floats({-1.9, 2.9, 1e10, -1e10, kNan}));
  EXPECT_TRUE(Gives(Cast(x, kI32), Ints({-1, 2, kIntMax, kIntMin, 0})));
  EXPECT_TRUE(Gives(Cast(x, kU8), Tensor::Vector<uint8_t>({0, 2, 255, 0, 0})));
  EXPECT_TRUE(Gives(Cast(In(Ints({257, -1, 128})), kI8), Tensor::Vector<int8_t>({1, -1, -128})));
  EXPECT_TRUE(Gives(Cast(In(Floats({0, 0.5, kNan})), kBool), Bools({0, 1, 1})));
  EXPECT_TRUE(Gives(Cast(In(Bools({0, 1})), kF32), Floats({0, 1})));
  EXPECT_TRUE(Gives(Cast(In(~uint64_t{0}), kF64), 0x1p64));
  EXPECT_TRUE(Gives(Cast(Cast(In(Floats({2049, 1e5})), kF16), kF32), Floats({2048, kInf})));
}

TEST_P(MathTest, ArithmeticWorksInEveryType) {
  for (const DType dtype : {kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF16, kF32, kF64}) {
    const Value a = In(Ints({6, 8, 12}).Cast(dtype));
    const Value b = In(Ints({3, 2, 4}).Cast(dtype));
    EXPECT_TRUE(Gives((a * b) + (a / b) - (a % 5), Ints({19, 17, 49}).Cast(dtype)));
  }
}

TEST_P(MathTest, OperandsBroadcast) {
  const Value column = In(Floats({2, 1}, {10, 20}));
  EXPECT_TRUE(Gives(column + In(Floats({1, 2, 3})), Floats({2, 3}, {11, 12, 13, 21, 22, 23})));
  EXPECT_TRUE(Gives(1 - column, Floats({2, 1}, {-9, -19})));
  EXPECT_TRUE(Gives(Floats({1, 2}) * -column, Floats({2, 2}, {-10, -20, -20, -40})));
  EXPECT_TRUE(Gives(column + In(Floats({})), Tensor::Zeros(kF32, {2, 0})));
}

TEST_P(MathTest, CompoundAssignmentRebindsTheHandle) {
  const Value start = In(8.0F);
  Value x = start;
  x += 4;
  x -= 2;
  x *= 3;
  x /= start;
  EXPECT_TRUE(Gives(x, 3.75F));
  EXPECT_TRUE(Gives(start, 8.0F));
}

TEST_P(MathTest, IntegersWrap) {
  EXPECT_TRUE(Gives(In(kIntMax) + 1, kIntMin));
  EXPECT_TRUE(Gives(In(uint8_t{3}) - 4, uint8_t{255}));
  EXPECT_TRUE(Gives(In(kIntMin) / In(-1), kIntMin));
  EXPECT_TRUE(Gives(In(kIntMin) % In(-1), 0));
  EXPECT_TRUE(Gives(In((int64_t{1} << 60) + 1) + 2, (int64_t{1} << 60) + 3));
}

TEST_P(MathTest, DivisionRoundsAsInCppOrInPython) {
  const Value a = In(Ints({7, -7, 7, -7, -6}));
  const Value b = In(Ints({2, 2, -2, -2, 2}));
  EXPECT_TRUE(Gives(Div(a, b), Ints({3, -3, -3, 3, -3})));
  EXPECT_TRUE(Gives(Rem(a, b), Ints({1, -1, 1, -1, 0})));
  EXPECT_TRUE(Gives(FloorDiv(a, b), Ints({3, -4, -4, 3, -3})));
  EXPECT_TRUE(Gives(FloorMod(a, b), Ints({1, 1, -1, -1, 0})));
  const Value x = In(Floats({5.5, -5.5}));
  EXPECT_TRUE(Gives(Rem(x, 2), Floats({1.5, -1.5})));
  EXPECT_TRUE(Gives(FloorDiv(x, 2), Floats({2, -3})));
  EXPECT_TRUE(Gives(FloorMod(x, 2), Floats({1.5, 0.5})));
}

TEST_P(MathTest, OnlyIntegersFailToDivideByZero) {
  EXPECT_TRUE(Gives(In(Floats({1, -1, 0})) / In(0.0F), Floats({kInf, -kInf, kNan})));
  const Value divisors = In(Ints({1, 0}));
  for (const auto divide : {Div, Rem, FloorDiv, FloorMod}) {
    EXPECT_TRUE(FailsWith(Fetch(divide(5, divisors, Location::current())), "division-by-zero"));
  }
  EXPECT_TRUE(Gives(In(Ints({})) / In(0), Ints({})));
}

TEST_P(MathTest, PowersAndAngles) {
  EXPECT_TRUE(Gives(Pow(In(Floats({2, 9, -2, -2, 0})), In(Floats({-2, 0.5, 3, 0.5, 0}))),
                    Floats({0.25, 3, -8, kNan, 1})));
  EXPECT_TRUE(Gives(Pow(In(Ints({3, -2, 5, -1, 0})), In(Ints({4, 3, -1, -3, 0}))),
                    Ints({81, -8, 0, -1, 1})));
  constexpr float kPi = std::numbers::pi_v<float>;
  EXPECT_TRUE(Gives(Atan2(In(Floats({1, 1, -1, 0})), In(Floats({1, -1, 0, -1}))),
                    Floats({kPi / 4, 3 * kPi / 4, -kPi / 2, kPi})));
}

TEST_P(MathTest, ComparisonsFollowIeee) {
  const Value a = In(Floats({1, 2, 3, kNan, 4}));
  const Value b = In(Floats({2, 2, 2, 2, kNan}));
  EXPECT_TRUE(Gives(Equal(a, b), Bools({0, 1, 0, 0, 0})));
  EXPECT_TRUE(Gives(NotEqual(a, b), Bools({1, 0, 1, 1, 1})));
  EXPECT_TRUE(Gives(a < b, Bools({1, 0, 0, 0, 0})));
  EXPECT_TRUE(Gives(a <= b, Bools({1, 1, 0, 0, 0})));
  EXPECT_TRUE(Gives(a > b, Bools({0, 0, 1, 0, 0})));
  EXPECT_TRUE(Gives(a >= b, Bools({0, 1, 1, 0, 0})));
  EXPECT_TRUE(Gives(Maximum(a, b), Floats({2, 2, 3, kNan, kNan})));
  EXPECT_TRUE(Gives(Minimum(a, b), Floats({1, 2, 2, kNan, kNan})));
  EXPECT_TRUE(Gives(In(uint8_t{200}) > 100, true));
}

TEST_P(MathTest, LogicIsBitwiseOnIntegers) {
  const Value p = In(Bools({0, 0, 1, 1}));
  const Value q = In(Bools({0, 1, 0, 1}));
  EXPECT_TRUE(Gives(p & q, Bools({0, 0, 0, 1})));
  EXPECT_TRUE(Gives(p | q, Bools({0, 1, 1, 1})));
  EXPECT_TRUE(Gives(p ^ q, Bools({0, 1, 1, 0})));
  EXPECT_TRUE(Gives(Not(p), Bools({1, 1, 0, 0})));
  const Value bits = In(Ints({12, 0}));
  EXPECT_TRUE(Gives(Stack({bits & 10, bits | 10, bits ^ 10, Not(bits)}),
                    Ints({4, 2}, {8, 0, 14, 10, 6, 10, -13, -1})));
  EXPECT_TRUE(Gives(!bits, Bools({0, 1})));
}

TEST_P(MathTest, WhereAndClip) {
  const Value x = In(Floats({-5, 0.5, 5, kNan}));
  EXPECT_TRUE(Gives(Where(x > 0, x, 9), Floats({9, 0.5, 5, 9})));
  EXPECT_TRUE(Gives(Where(x > 0, 1, 0), Ints({0, 1, 1, 0})));
  EXPECT_TRUE(Gives(Where(In(Bools({1, 0}).Reshaped({2, 1})), Floats({1, 2}), -0.5),
                    Floats({2, 2}, {1, 2, -0.5, -0.5})));
  EXPECT_TRUE(Gives(Clip(x, -1, 1), Floats({-1, 0.5, 1, kNan})));
}

}  // namespace
}  // namespace sluice
