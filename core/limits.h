// What Sluice takes from a file, well above real use. docs/limits.md has the table. The limits on
// a shape, which hold for every tensor, are in shape.h.
//
// A reader checks these before it does the work that they bound. All the checks throw
// `limit-exceeded`, with a message that names the limit.

#pragma once

#include <cstdint>
#include <string_view>

#include "core/shape.h"

namespace sluice {

struct Limit {
  uint64_t most;
  const char* unit;  // Null for bytes.

  // `what` starts the message, as in "the model has".
  void Check(uint64_t amount, std::string_view what) const {
    if (amount > most) Refuse(what);
  }
  [[noreturn]] void Refuse(std::string_view what) const;
};

namespace limits {

// Of a file, and of a run once its ops are expanded.
inline constexpr Limit kNodes = {10'000'000, "nodes"};
// Each call of a function gets nodes of its own, so a few lines can stand for any number.
inline constexpr Limit kInlinedNodes = {1'000'000, "inlined nodes"};
// Of branches, loops and calls, which the walks over a graph follow by recursion.
inline constexpr Limit kNesting = {200, "levels"};
// A loop's condition is expanded twice, so each loop within another's doubles the work.
inline constexpr Limit kConditionNesting = {8, "levels"};
// Of protobuf and JSON.
inline constexpr Limit kSyntaxNesting = {100, "levels"};

inline constexpr Limit kTensorBytes = {uint64_t{256} << 30U};
// Of all that one file holds in a shorter form: compressed, sparse, or shared between tensors.
inline constexpr Limit kUnpackedBytes = {uint64_t{16} << 30U};
// Of a protobuf message, as its parser counts in an `int`.
inline constexpr Limit kMessageBytes = {(uint64_t{2} << 30U) - 1};
// Of the keys and descriptions in a checkpoint's index, once they are unpacked.
inline constexpr Limit kIndexBytes = {uint64_t{256} << 20U};
inline constexpr Limit kRowBytes = {uint64_t{64} << 20U};
inline constexpr Limit kRowFields = {1'000'000, "fields"};
// Of one tensor of strings that a file holds or an op makes. See `StringBytes`.
inline constexpr Limit kStringBytes = {uint64_t{4} << 30U};
// Of the pixels of one image, once it is decoded.
inline constexpr Limit kImageBytes = {uint64_t{512} << 20U};

}  // namespace limits

// The size of a tensor that a file describes. It checks the shape too, and refuses strings.
uint64_t StoredBytes(DType dtype, const Dims& dims);

// The memory that `count` strings take, with `length` bytes in all. It checks `kStringBytes`.
uint64_t StringBytes(uint64_t count, uint64_t length);

// Stops at the largest number, rather than wrapping around.
constexpr uint64_t SaturatingSum(uint64_t a, uint64_t b) { return a + b < a ? UINT64_MAX : a + b; }

}  // namespace sluice
