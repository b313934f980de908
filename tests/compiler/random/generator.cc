#include "tests/compiler/random/generator.h"

#include <cmath>
#include <limits>
#include <sstream>

#include "core/elements.h"

namespace sluice::testing {
namespace {

constexpr int64_t kMaxElementsPerValue = 150'000;
// Far enough from the largest f16 that rounding cannot make the difference to overflow.
constexpr double kMaxInexactMagnitude = 2e4;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

double Magnitude(const Tensor& tensor) {
  double largest = 0;
  for (const double x : Elements<double>(tensor))
    largest = std::max(largest, std::isnan(x) ? kInfinity : std::abs(x));
  return largest;
}

double Epsilon(DType dtype) {
  return IsFloat(dtype) ? std::ldexp(1.0, 1 - SignificandBits(dtype)) : 0;
}

DType Generator::AnyDType() {
  return OneIn(2) ? kF32
                  : AnyOf({kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF16, kBF16, kF64,
                           kF64});
}

int64_t Generator::AnySize() {
  if (OneIn(60)) return 0;
  return OneIn(2) ? Between(1, 9) : AnyOf({8, 16, 16, 32, 48, 64, 96, 128}) + Between(-1, 1);
}

Dims Generator::AnyDims(int rank) {
  if (rank == 1 && OneIn(4)) return {Between(2000, 70'000)};
  while (true) {
    Dims dims;
    for (int axis = 0; axis < rank; ++axis) dims.push_back(AnySize());
    if (ElementCount(dims) <= kMaxElementsPerValue / 2) return dims;
  }
}

Sample Generator::Leaf(DType dtype, const Dims& dims, bool wild) {
  if (ElementCount(dims) > kMaxElementsPerValue) throw Rejected();
  if (IsFloat(dtype)) {
    const bool coarse = OneIn(4);  // For ties.
    std::vector<double> elements(ElementCount(dims));
    for (double& x : elements) {
      x = coarse ? static_cast<double>(Between(-4, 4)) / 2
                 : static_cast<double>(Between(-20'000, 20'000)) / 9973;
      if (wild && OneIn(12))
        x = AnyOf({kInfinity, -kInfinity, std::nan(""), 0.0, 300.0, -70'000.0, 3e9, 1e19});
    }
    return Leaf(FromElements(dtype, dims, elements));
  }
  std::vector<int64_t> elements(ElementCount(dims));
  for (int64_t& x : elements) {
    x = dtype == kBool ? Between(0, 1) : Between(IsSignedInteger(dtype) ? -9 : 0, 9);
    if (wild && OneIn(4))
      x = OneIn(3) ? Elements<int64_t>(LowestValue(dtype))[0] : static_cast<int64_t>(random_());
  }
  return Leaf(FromElements(dtype, dims, elements));
}

Sample Generator::Leaf(const Tensor& tensor) {
  if (!pool_.empty() && OneIn(2)) {
    // A variable that is only read is packed and folded too, but by other passes.
    if (OneIn(4)) return {result_.graph.Variable("weight", tensor).at_start(), tensor};
    return {result_.graph.Constant(tensor), tensor};
  }
  const Value placeholder = result_.graph.Placeholder("feed", tensor.dtype(), tensor.dims());
  result_.feeds.push_back({placeholder, tensor});
  return {placeholder, tensor};
}

Sample Generator::Recent() {
  if (pool_.empty() || OneIn(25)) {
    const DType dtype = AnyDType();
    const Dims dims = AnyDims(AnyOf({0, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5}));
    Keep("leaf", Leaf(dtype, dims, OneIn(4)));
    return pool_.back();
  }
  return OneIn(4) ? pool_[Between(0, std::ssize(pool_) - 1)] : pool_.back();
}

Sample Generator::Partner(const Sample& x) {
  for (int tries = 0; tries < 3; ++tries) {
    const Sample& other = pool_[Between(0, std::ssize(pool_) - 1)];
    if (other.expected.type() == x.expected.type() && OneIn(2)) return other;
  }
  Dims dims = x.expected.dims();
  dims.erase(dims.begin(), dims.begin() + Between(0, std::ssize(dims)));
  for (int64_t& size : dims) {
    if (OneIn(4)) size = size == 1 ? Between(2, 5) : 1;
  }
  return Leaf(x.expected.dtype(), dims, x.slack == 0 && OneIn(6));
}

Sample Generator::Measure(Value value, double slack) {
  if (!value.shape().is_static() || ElementCount(value.shape().sizes()) > kMaxElementsPerValue)
    throw Rejected();
  const absl::StatusOr<Fetched> result = reference_.Run(result_.feeds, {value});
  if (!result.ok()) throw Rejected();
  const Tensor& expected = result->front();
  if (!IsFloat(expected.dtype()) || slack == 0) return {value, expected};
  // The result is rounded too. A subnormal f16 is coarser than its epsilon.
  const double magnitude = Magnitude(expected);
  slack += Epsilon(expected.dtype()) * std::max(magnitude, 1e-4);
  const bool can_be_judged = magnitude < kMaxInexactMagnitude && slack <= 0.05 * magnitude;
  if (!can_be_judged && expected.size() > 0) throw Rejected();
  return {value, expected, slack};
}

void Generator::Keep(const char* step, const Sample& sample) {
  pool_.push_back(sample);
  result_.listing += std::string(step) + " -> " + sample.value.name() + ": " +
                     ToString(sample.expected.type()) + "\n";
}

RandomGraph Generator::Finish() && {
  // Few, as what is not fetched can be fused.
  result_.fetches = {pool_.back()};
  for (const Sample& sample : pool_) {
    if (OneIn(7)) result_.fetches.push_back(sample);
  }
  result_.steps = std::move(pool_);
  return std::move(result_);
}

RandomGraph MakeRandomGraph(uint64_t seed) {
  Generator generator(seed);
  const auto steps = static_cast<size_t>(generator.Between(3, 16));
  while (generator.kept() < steps) {
    try {
      TakeRandomStep(generator);
    } catch (const Generator::Rejected&) {
      continue;
    }
  }
  return std::move(generator).Finish();
}

std::string Disagreement(const Sample& sample, const Tensor& actual) {
  std::ostringstream report;
  report << sample.value.name() << ": ";
  if (actual.type() != sample.expected.type()) {
    report << "the type is " << actual.type() << ", not " << sample.expected.type();
    return report.str();
  }
  return InWideType(actual.dtype(), [&]<typename Wide>() -> std::string {
    const std::vector<Wide> got = Elements<Wide>(actual);
    const std::vector<Wide> wanted = Elements<Wide>(sample.expected);
    for (int64_t i = 0; i < actual.size(); ++i) {
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      if (sample.slack > 0 && std::abs(static_cast<double>(got[i] - wanted[i])) <= sample.slack)
        continue;
      report << "element " << i << " is " << ElementToString(actual, i) << ", not "
             << ElementToString(sample.expected, i) << " within " << sample.slack;
      return report.str();
    }
    return "";
  });
}

}  // namespace sluice::testing
