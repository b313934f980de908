// Functions of tensors of strings, element by element.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/strings/host_op.h"

namespace sluice {

Tensor MapStrings(const Tensor& strings, absl::FunctionRef<std::string(std::string_view)> function);

template <Element T>
Tensor MapToNumbers(const Tensor& strings, absl::FunctionRef<T(std::string_view)> function) {
  Tensor numbers = Tensor::Uninitialized(DTypeOf<T>(), strings.dims());
  auto next = numbers.mutable_data<T>().begin();
  ForEachString(strings, [&](std::string_view text) { *next++ = function(text); });
  return numbers;
}

// Joins the corresponding elements of tensors that broadcast.
Tensor JoinStrings(std::span<const Tensor> parts, std::string_view separator);
// Throws before it makes a string that is past the limit.
std::string Join(std::span<const std::string_view> parts, std::string_view separator);

// As Python's `split`: an empty separator stands for any run of ASCII white space, and a negative
// `max_splits` for no limit.
std::vector<std::string_view> Split(std::string_view text, std::string_view separator,
                                    int64_t max_splits = -1);

// Rows that differ in length, one after another.
struct Ragged {
  Tensor values;  // A vector.
  Dims lengths;

  int64_t longest() const;
  // Where each row starts, and then the total.
  Dims Splits() const;
  // A matrix, with the one element of `filler` after the end of each row. No row may be too long.
  Tensor Padded(int64_t width, const Tensor& filler) const;
};

// A row for each string.
Ragged SplitStrings(const Tensor& strings,
                    absl::FunctionRef<std::vector<std::string_view>(std::string_view)> split);

// The elements of `source` at row-major positions. Position -1 - i is element i of `others`.
Tensor PickElements(const Tensor& source, const Tensor& others, std::span<const int64_t> positions);

}  // namespace sluice
