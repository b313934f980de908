#pragma once

#include <gtest/gtest.h>

#include <random>

#include "core/elements.h"
#include "sluice/sluice.h"
#include "tests/cuda_sim/counters.h"
#include "tests/support/checks.h"

namespace sluice {

// Holds the GPU to the reference evaluator, on shapes that the random graphs are too small for.
class GpuTest : public testing::Test {
 protected:
  // From `low` to `high`. With such elements, every order of summation gives the same result.
  Tensor Integers(const Dims& dims, DType dtype = kF32, int low = -3, int high = 3) {
    Tensor tensor = Tensor::Zeros(kI32, dims);
    for (int32_t& element : tensor.mutable_data<int32_t>())
      element = static_cast<int32_t>(random_() % (high - low + 1)) + low;
    return tensor.Cast(dtype);
  }

  Value Fed(const Tensor& tensor) {
    const Value input = graph.Placeholder("x", tensor.dtype(), tensor.dims());
    feeds.push_back({input, tensor});
    return input;
  }
  Value In(const Dims& dims, DType dtype = kF32) { return Fed(Integers(dims, dtype)); }

  Session OnGpu() const { return Session(graph, {.threads = 2, .device = Device::kCuda}); }

  // Twice, as the second run is from a graph. `tolerance` is a share of the largest element.
  void ExpectAsTheReference(const std::vector<Value>& values, double tolerance = 0) {
    const std::vector<Endpoint> fetches(values.begin(), values.end());
    const Session reference(graph, {.engine = Engine::kReference});
    const Session session = OnGpu();
    for (int run = 0; run < 2; ++run) {
      const Fetched expected = Unwrap(reference.Run(feeds, fetches));
      const Fetched found = Unwrap(session.Run(feeds, fetches));
      for (size_t i = 0; i < values.size(); ++i)
        EXPECT_TRUE(IsNear(found[i], expected[i], tolerance)) << values[i] << " in run " << run;
    }
  }

  int64_t CountKernels(Value value, const std::string& kind) const {
    return std::ranges::count(Unwrap(OnGpu().Profile(1, feeds, {value})), kind,
                              &KernelProfile::kind);
  }

  static testing::AssertionResult IsNear(const Tensor& found, const Tensor& expected,
                                         double tolerance) {
    if (found.type() != expected.type()) return testing::AssertionFailure() << found;
    const std::vector<double> a = Elements<double>(found);
    const std::vector<double> b = Elements<double>(expected);
    double largest = 0;
    for (const double element : b)
      largest = std::isfinite(element) ? std::max(largest, std::abs(element)) : largest;
    for (size_t i = 0; i < a.size(); ++i) {
      const bool agrees = a[i] == b[i] || std::abs(a[i] - b[i]) <= tolerance * largest ||
                          (std::isnan(a[i]) && std::isnan(b[i]));
      if (!agrees)
        return testing::AssertionFailure() << "element " << i << " is " << a[i] << ", not " << b[i];
    }
    return testing::AssertionSuccess();
  }

 public:
  Graph graph;
  std::vector<Feed> feeds;

 private:
  std::mt19937 random_{8};  // NOLINT(bugprone-random-generator-seed): failures must repeat.
};

}  // namespace sluice
