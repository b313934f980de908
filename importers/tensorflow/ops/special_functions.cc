// Gamma, Bessel and inverse error functions, all worked out in f64.

#include <limits>
#include <numbers>

#include <cmath>
#include "importers/common/inverse_erf.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/autodiff/gradients.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

constexpr double kPi = std::numbers::pi;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The asymptotic series are good from here on, and recurrences lead up to here.
constexpr int kSeriesStart = 10;

Value Polynomial(Value x, std::initializer_list<double> highest_first) {
  Value sum = ZerosLike(x);
  for (const double coefficient : highest_first) sum = (sum * x) + coefficient;
  return sum;
}

Value LogGammaOfPositive(Value x) {
  const Value is_small = x < kSeriesStart;
  Value product = Where(is_small, x, 1);
  for (int i = 1; i < kSeriesStart; ++i) product *= Where(is_small, x + i, 1);
  const Value z = Where(is_small, x + kSeriesStart, x);
  const Value series = Polynomial(
      1 / Square(z), {-691.0 / 360360, 1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12});
  return ((z - 0.5) * Log(z)) - z + (std::log(2 * kPi) / 2) + (series / z) - Log(product);
}

Value LogGamma(Value x) {
  const Value direct = LogGammaOfPositive(Where(x > 0, x, 1 - x));
  const Value sine = Where(x > 0, 1, Abs(Sin(kPi * (x - Round(x)))));
  const Value result = Where(x > 0, direct, Log(kPi / sine) - direct);
  return Where(Equal(x, 1) | Equal(x, 2), 0, Where(IsInf(x), kInfinity, result));
}

Value Digamma(Value x) {
  const Value positive = Where(x > 0, x, 1 - x);
  const Value z = positive + kSeriesStart;
  const Value series = Polynomial(
      1 / Square(z), {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12, 0});
  Value direct = Log(z) - (0.5 / z) - series;
  for (int i = 0; i < kSeriesStart; ++i) direct -= 1 / (positive + i);
  const Value fraction = Where(x > 0, 0.25, x - Round(x));
  const Value reflected = direct - (kPi / Tan(kPi * fraction));
  return Where(x > 0, direct,
               Where(Equal(fraction, 0), std::numeric_limits<double>::quiet_NaN(), reflected));
}

// The modified Bessel function of order 0 or 1, over e^|x|. Its integral over half a turn converges
// quickly by the midpoint rule, until the asymptotic series can take over.
template <int kOrder>
Value ScaledBessel(Value x) {
  constexpr int kPoints = 48;
  constexpr double kLarge = 100;
  std::vector<double> cosines(kPoints);
  for (int i = 0; i < kPoints; ++i) cosines[i] = std::cos(kPi * (i + 0.5) / kPoints);
  const Tensor cosine = Tensor::Vector(cosines);
  const Value size = ExpandDims(Abs(x), -1);
  const Value near = Minimum(size, kLarge);
  const Value integrand = kOrder == 0 ? Exp(near * cosine) : Expm1(near * cosine) * cosine;
  const Value far = Maximum(Abs(x), kLarge);
  Value series = OnesLike(x);
  for (int k = 10; k > 0; --k)
    series = 1 + (series * ((((2 * k) - 1) * ((2 * k) - 1)) - (4 * kOrder)) / (8 * k * far));
  const Value result =
      Where(Abs(x) > kLarge, series * Rsqrt(2 * kPi * far), Mean(integrand * Exp(-near), -1));
  return kOrder == 0 ? result : Sign(x) * result;
}

template <int kOrder>
Value Bessel(Value x) {
  return ScaledBessel<kOrder>(x) * Exp(Abs(x));
}

auto InF64(Value (*function)(Value)) {
  return [=](const Expansion& op) {
    RequireDType(op[0].type(), Accepts::kFloats);
    return Cast(function(Cast(op[0], kF64)), op[0].dtype());
  };
}

// Totals over twice as many elements in each round, as a running maximum cannot be factored out.
Value ExpandCumulativeLogSumExp(const Expansion& op) {
  RequireDType(op[0].type(), Accepts::kFloats);
  const int axis = NormalizeAxis(KnownInteger(op, 1, "the axis"), op[0].rank());
  const int64_t length = op[0].shape()[axis].size();
  const auto in_order = [&](Value x) {
    return op.attributes.GetOr("reverse", false) ? Reverse(x, axis) : x;
  };
  const auto delayed = [&](Value x, int64_t steps) {
    Dims low(x.rank(), 0);
    low[axis] = steps;
    return Slice(Pad(x, low, Dims(x.rank(), 0), -kInfinity), axis, {0, length});
  };
  Value x = in_order(Cast(op[0], kF64));
  for (int64_t steps = 1; steps < length; steps *= 2)
    x = LogSumExp(Stack({x, delayed(x, steps)}), 0);
  return Cast(in_order(op.attributes.GetOr("exclusive", false) ? delayed(x, 1) : x), op[0].dtype());
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Lgamma", "T -> T", InF64(LogGamma)},
    {"Digamma", "T -> T", InF64(Digamma)},
    {"BesselI0", "T -> T", InF64(Bessel<0>)},
    {"BesselI1", "T -> T", InF64(Bessel<1>)},
    {"BesselI0e", "T -> T", InF64(ScaledBessel<0>)},
    {"BesselI1e", "T -> T", InF64(ScaledBessel<1>)},
    {"Erfinv", "T -> T", InF64(Erfinv)},
    {"Ndtri", "T -> T", InF64(NormalQuantile)},
    {"CumulativeLogsumexp", "T, Tidx -> T", ExpandCumulativeLogSumExp},
});

}  // namespace
}  // namespace sluice::tensorflow
