// What expansions share for reading and checking their arguments. `role` names an argument in a
// message, as in "the axis".

#pragma once

#include <string_view>

#include "frontend/op_def.h"

namespace sluice::tensorflow {

// Each gives `value` back if it is as required.
Value OfRank(Value value, int rank, std::string_view role);
Value OfSizes(Value value, const Dims& sizes, std::string_view role);

// The integers in an input that decides a shape: one, a vector, and a vector of a given length.
int64_t KnownInteger(const Expansion& op, size_t input, std::string_view role);
Dims KnownIntegers(const Expansion& op, size_t input, std::string_view role);
Dims KnownIntegers(const Expansion& op, size_t input, int64_t count, std::string_view role);
// A vector that is a possible shape.
Dims KnownSizes(const Expansion& op, size_t input);

struct Margins {
  Dims low;
  Dims high;
};
// From a matrix [count, 2] of amounts that are zero or more.
Margins KnownMargins(const Expansion& op, size_t input, int64_t count, std::string_view role);

// The type in an attribute, which must be an integer one.
DType IndexType(const Expansion& op, std::string_view attribute);
// A vector of that type, which must be able to hold the numbers.
Value IndexVector(const Expansion& op, const Dims& numbers, std::string_view attribute);

Value Filled(const Expansion& op, const Tensor& scalar, const Dims& sizes);
Value Zeros(const Expansion& op, DType dtype, const Dims& sizes);

// A vector as a tensor of `rank` dimensions, all of size 1 but `axis`.
Value AlongAxis(Value vector, int axis, int rank);

// The axes in [first, last).
Dims AxisRange(int64_t first, int64_t last);

// Sluice's image ops take channels last. These go by the attribute `data_format`.
bool IsChannelsFirst(const Expansion& op);
Value ToChannelsLast(const Expansion& op, Value x);
Value FromChannelsLast(const Expansion& op, Value x);
// For a list with an entry for each axis.
Dims ToChannelsLast(const Expansion& op, Dims per_axis);

[[noreturn]] void FailAsUnsupported(std::string_view attribute, std::string_view value);

}  // namespace sluice::tensorflow
