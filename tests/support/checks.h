// Predicates for EXPECT_TRUE, which say what differs when they fail.

#pragma once

#include <gtest/gtest.h>

#include <limits>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/diagnostics/diagnostic.h"
#include "core/tensor.h"

namespace sluice {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

inline Tensor Floats(const std::vector<float>& elements) { return Tensor::Vector(elements); }
inline Tensor Floats(Dims dims, const std::vector<float>& elements) {
  return Tensor::Of(std::move(dims), elements);
}
inline Tensor Ints(const std::vector<int32_t>& elements) { return Tensor::Vector(elements); }
inline Tensor Ints(Dims dims, const std::vector<int32_t>& elements) {
  return Tensor::Of(std::move(dims), elements);
}
inline Tensor Longs(const std::vector<int64_t>& elements) { return Tensor::Vector(elements); }
inline Tensor Bools(const std::vector<int32_t>& elements) { return Ints(elements).Cast(kBool); }

// 0, 1, 2, ... in row-major order.
Tensor Counting(const Dims& dims, DType dtype = kF32);

// The same type and sizes. Floats may differ by a few roundings of their type; all else, NaN and
// infinity included, must be equal.
::testing::AssertionResult Matches(const Tensor& actual, const Tensor& expected);

// There is just one diagnostic; it has this code, and its text has this in it.
::testing::AssertionResult FailsWith(const absl::Status& status, std::string_view code,
                                     std::string_view text = "");
template <typename T>
::testing::AssertionResult FailsWith(const absl::StatusOr<T>& result, std::string_view code,
                                     std::string_view text = "") {
  return FailsWith(result.status(), code, text);
}

// "missing-feed feed-type".
std::string CodesOf(const absl::Status& status);

// A failure throws, which fails the test with the diagnostic.
template <typename T>
T Unwrap(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

}  // namespace sluice
