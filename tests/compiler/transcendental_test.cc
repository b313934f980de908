// The functions that kernels compute inline, over the whole range of f32.

#include <bit>
#include <cfloat>
#include <cmath>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

void ExpectWithinUlps(Value (*function)(Value, Location), double (*exact)(double), double ulps) {
  std::vector<float> inputs = {0.0F, -0.0F, kInf, -kInf, 1, -1};
  for (uint64_t bits = 0; bits < (uint64_t{1} << 32U); bits += 9973)
    inputs.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"n"});
  const Tensor result = Unwrap(Session(graph).Run({{x, Floats(inputs)}}, {function(x, {})}))[0];
  const std::span<const float> found = result.data<float>();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double wanted = exact(inputs[i]);
    const auto rounded = static_cast<float>(wanted);
    if (found[i] == rounded || (std::isnan(found[i]) && std::isnan(wanted))) continue;
    // Subnormal results may be flushed to zero.
    if (!std::isnormal(rounded) && std::abs(rounded) < 1 && std::abs(found[i]) <= FLT_MIN) continue;
    const double ulp = std::ldexp(1, std::ilogb(rounded) - 23);
    ASSERT_LE(std::abs(found[i] - wanted) / ulp, ulps)
        << "at " << inputs[i] << ": " << found[i] << ", not " << wanted;
  }
}

TEST(Transcendental, Exp) { ExpectWithinUlps(Exp, std::exp, 2); }
TEST(Transcendental, Expm1) { ExpectWithinUlps(Expm1, std::expm1, 3); }
TEST(Transcendental, Log) { ExpectWithinUlps(Log, std::log, 2); }
TEST(Transcendental, Log1p) { ExpectWithinUlps(Log1p, std::log1p, 3); }
TEST(Transcendental, Sin) { ExpectWithinUlps(Sin, std::sin, 2); }
TEST(Transcendental, Cos) { ExpectWithinUlps(Cos, std::cos, 2); }
TEST(Transcendental, Tan) { ExpectWithinUlps(Tan, std::tan, 4); }
TEST(Transcendental, Atan) { ExpectWithinUlps(Atan, std::atan, 2); }
TEST(Transcendental, Asin) { ExpectWithinUlps(Asin, std::asin, 3); }
TEST(Transcendental, Acos) { ExpectWithinUlps(Acos, std::acos, 2); }
TEST(Transcendental, Sinh) { ExpectWithinUlps(Sinh, std::sinh, 4); }
TEST(Transcendental, Cosh) { ExpectWithinUlps(Cosh, std::cosh, 3); }
TEST(Transcendental, Tanh) { ExpectWithinUlps(Tanh, std::tanh, 4); }
TEST(Transcendental, Erf) { ExpectWithinUlps(Erf, std::erf, 6); }
TEST(Transcendental, Sigmoid) {
  ExpectWithinUlps(Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 4);
}

TEST(Transcendental, Atan2) {
  std::vector<float> numbers = {0.0F, kInf, kNan, FLT_MAX, FLT_MIN};
  for (int step = 1; step < 200; ++step)
    numbers.push_back(std::pow(1.13F, static_cast<float>(step - 100)));
  for (size_t i = 0, count = numbers.size(); i < count; ++i) numbers.push_back(-numbers[i]);
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"n"});
  const Tensor result =
      Unwrap(Session(graph).Run({{x, Floats(numbers)}}, {Atan2(ExpandDims(x, 1), x)}))[0];
  const float* found = result.data<float>().data();
  for (const float a : numbers)
    for (const float b : numbers) {
      const auto wanted = static_cast<float>(std::atan2(double{a}, double{b}));
      const float angle = *found++;
      if (std::isnan(wanted) && std::isnan(angle)) continue;
      ASSERT_EQ(std::signbit(angle), std::signbit(wanted)) << a << ", " << b;
      ASSERT_LE(std::abs(angle - wanted), std::max(2 * FLT_EPSILON * std::abs(wanted), FLT_MIN))
          << a << ", " << b;
    }
}

TEST(Transcendental, Pow) {
  std::vector<float> numbers = {0.0F, kInf, kNan, 0.5, 1, 2, 3, 2.5, 127, 16'777'215, FLT_MAX};
  for (uint32_t bits = 0x00800000; bits < 0x7f800000; bits += 9'999'991)
    numbers.push_back(std::bit_cast<float>(bits));
  for (int step = 1; step < 100; ++step) numbers.push_back(static_cast<float>(step) * 0.37F);
  for (size_t i = 0, count = numbers.size(); i < count; ++i) numbers.push_back(-numbers[i]);
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"n"});
  const Tensor result =
      Unwrap(Session(graph).Run({{x, Floats(numbers)}}, {Pow(ExpandDims(x, 1), x)}))[0];
  const float* found = result.data<float>().data();
  for (const float base : numbers)
    for (const float exponent : numbers) {
      const auto wanted = static_cast<float>(std::pow(double{base}, double{exponent}));
      const float power = *found++;
      if (std::isnan(wanted) && std::isnan(power)) continue;
      ASSERT_EQ(std::signbit(power), std::signbit(wanted)) << base << " ^ " << exponent;
      ASSERT_TRUE(power == wanted ||
                  std::abs(power - wanted) <= std::max(std::abs(wanted) * FLT_EPSILON, FLT_MIN))
          << base << " ^ " << exponent << ": " << power << ", not " << wanted;
    }
}

}  // namespace
}  // namespace sluice
