#include "tests/support/checks.h"

#include <cmath>
#include <numeric>

#include "core/elements.h"

namespace sluice {
namespace {

// Relative to the expected value, or to 1 for smaller ones.
double Tolerance(DType dtype) {
  if (dtype == kF16) return 0x1p-10;
  return dtype == kF32 ? 1e-6 : 1e-14;
}

bool Close(double actual, double expected, double tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance * std::max(std::abs(expected), 1.0);
}

}  // namespace

Tensor Counting(const Dims& dims, DType dtype) {
  std::vector<int64_t> elements(ElementCount(dims));
  std::iota(elements.begin(), elements.end(), 0);
  return Tensor::Of(dims, elements).Cast(dtype);
}

testing::AssertionResult Matches(const Tensor& actual, const Tensor& expected) {
  const auto differ = [&] {
    return testing::AssertionFailure() << "\n     got " << actual << "\nexpected " << expected;
  };
  if (actual.type() != expected.type()) return differ();
  if (!IsFloat(expected.dtype())) {
    return actual.IdenticalTo(expected) ? testing::AssertionSuccess() : differ();
  }
  const std::vector<double> got = Elements<double>(actual);
  const std::vector<double> wanted = Elements<double>(expected);
  for (size_t i = 0; i < got.size(); ++i) {
    if (Close(got[i], wanted[i], Tolerance(expected.dtype()))) continue;
    return differ() << "\nelement " << i << " is " << got[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult FailsWith(const absl::Status& status, std::string_view code,
                                   std::string_view text) {
  const std::string message(status.message());
  if (CodesOf(status) == code && message.find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << (status.ok() ? "it succeeded" : "\n" + message);
}

std::string CodesOf(const absl::Status& status) {
  std::string codes;
  for (const Diagnostic& diagnostic : Diagnostics(status)) {
    codes += (codes.empty() ? "" : " ") + diagnostic.code;
  }
  return codes;
}

}  // namespace sluice
