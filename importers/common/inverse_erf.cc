#include "importers/common/inverse_erf.h"

#include <limits>
#include <numbers>

#include "ops/autodiff/gradients.h"
#include "ops/primitives/math.h"

namespace sluice {
namespace {

// Where erf is `y`, which is not negative. `rest` is 1 - y, to its full precision. Winitzki's
// approximation, then Halley's steps.
Value InverseErf(Value y, Value rest) {
  constexpr double kA = 0.147;
  const Value logarithm = Log(rest) + Log1p(y);
  const Value b = (2 / (std::numbers::pi * kA)) + (logarithm / 2);
  Value x = StopGradient(Sqrt(Maximum(Sqrt(Square(b) - (logarithm / kA)) - b, 0)));
  for (int i = 0; i < 4; ++i) {
    const Value step = Where(y < 0.5, Erf(x) - y, rest - Erfc(x)) /
                       (2 * std::numbers::inv_sqrtpi * Exp(-Square(x)));
    x -= step / (1 + (x * step));
  }
  return Where(Equal(rest, 0), std::numeric_limits<double>::infinity(), x);
}

}  // namespace

Value Erfinv(Value y) { return Sign(y) * InverseErf(Abs(y), 1 - Abs(y)); }

Value NormalQuantile(Value p) {
  const Value y = (2 * p) - 1;
  return std::numbers::sqrt2 * Sign(y) * InverseErf(Abs(y), 2 * Minimum(p, 1 - p));
}

}  // namespace sluice
