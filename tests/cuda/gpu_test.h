#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "core/elements.h"
#include "sluice/sluice.h"
#include "tests/cuda_sim/counters.h"
#include "tests/support/checks.h"

namespace sluice {

// Sets one of the simulator's variables while it lives.
class Simulating {
 public:
  explicit Simulating(const char* name, int64_t value = 1) : name_(name) {
    setenv(name, std::to_string(value).c_str(), /*overwrite=*/1);
  }
  ~Simulating() { unsetenv(name_); }
  Simulating(const Simulating&) = delete;
  Simulating& operator=(const Simulating&) = delete;

 private:
  const char* name_;
};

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
  Value In(const Dims& dims, DType dtype = kF32) {
    varying_.push_back(feeds.size());
    return Fed(Integers(dims, dtype));
  }
  Value Weight(const Dims& dims, DType dtype = kF32) {
    return graph.Variable("weight", Integers(dims, dtype));
  }

  Session OnGpu() const { return Session(graph, options); }

  // The second run is from a graph, and has other feeds, so that what the first has left in memory
  // cannot pass for its work. `tolerance` is a share of the largest element.
  void ExpectAsTheReference(const std::vector<Value>& values, double tolerance = 0) {
    const std::vector<Endpoint> fetches(values.begin(), values.end());
    const Session reference(graph, {.engine = Engine::kReference});
    const Session session = OnGpu();
    for (int run = 0; run < 2; ++run) {
      for (const size_t i : varying_)
        feeds[i].tensor = Integers(feeds[i].tensor.dims(), feeds[i].tensor.dtype());
      const Fetched expected = Unwrap(reference.Run(feeds, fetches));
      const Fetched found = Unwrap(session.Run(feeds, fetches));
      for (size_t i = 0; i < values.size(); ++i)
        EXPECT_TRUE(IsNear(found[i], expected[i], tolerance)) << values[i] << " in run " << run;
    }
  }

  // Sets what f32 products may round to: nothing, TF32 or bf16. Gives their relative error.
  double UseRounding(Rounding rounding) {
    options.allow_tf32 = rounding == Rounding::kTf32;
    options.allow_bf16 = rounding == Rounding::kBf16;
    return std::array{2e-5, 2e-3, 1.6e-2}.at(static_cast<size_t>(rounding));
  }
  static constexpr std::array kRoundings = {Rounding::kNone, Rounding::kTf32, Rounding::kBf16};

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
  SessionOptions options = {.threads = 2, .device = Device::kCuda};

 private:
  std::vector<size_t> varying_;  // Among the feeds.
  std::mt19937 random_{8};       // NOLINT(bugprone-random-generator-seed): failures must repeat.
};

}  // namespace sluice
