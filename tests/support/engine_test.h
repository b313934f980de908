#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/device.h"

namespace sluice {

// A fixture that runs each test on both engines.
//
//   using SumTest = EngineTest;
//   SLUICE_TEST_ON_BOTH_ENGINES(SumTest);
//   TEST_P(SumTest, Adds) { EXPECT_TRUE(Gives(Sum(In(Floats({1, 2}))), 3.0F)); }
class EngineTest : public testing::TestWithParam<Engine> {
 protected:
  // A placeholder that every run below feeds with `tensor`. A constant would be folded by the
  // reference evaluator, and so would test no generated code.
  Value In(const Tensor& tensor);

  absl::StatusOr<Fetched> Fetch(Value value) const;
  enum Sizing : bool { kAllKnown, kFromData };
  // Also holds the value's recorded type against the result.
  testing::AssertionResult Gives(Value value, const Tensor& expected,
                                 Sizing sizes = kAllKnown) const;

  Session NewSession(int threads = 0) const {
    return Session(
        graph, {.threads = threads, .engine = GetParam(), .device = DeviceUnderTest(GetParam())});
  }

 public:
  Graph graph;

 private:
  std::vector<Feed> feeds_;
};

std::string EngineName(const testing::TestParamInfo<Engine>& info);

#define SLUICE_TEST_ON_BOTH_ENGINES(suite)                                                  \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(Engine::kReference, Engine::kCompiled), \
                           EngineName)

}  // namespace sluice
