// What the expansions of foreign ops share for reading and checking their arguments. `role` names
// an argument in a message, as in "the axis".

#pragma once

#include <string_view>

#include "frontend/op_def.h"
#include "ops/primitives/type_rules.h"

namespace sluice {

// Each gives `value` back if it is as required.
Value OfRank(Value value, int rank, std::string_view role);
Value OfSizes(Value value, const Sizes& sizes, std::string_view role);

// The integers in an input that decides a shape: one, a vector, and a vector of a given length.
int64_t KnownInteger(const Expansion& op, size_t input, std::string_view role);
Dims KnownIntegers(const Expansion& op, size_t input, std::string_view role);
Dims KnownIntegers(const Expansion& op, size_t input, int64_t count, std::string_view role);
// Such a vector, without pinning the open sizes that it is computed from.
Sizes SymbolicIntegers(const Expansion& op, size_t input, std::string_view role);
// The same for one that is a possible shape.
Sizes KnownSizes(const Expansion& op, size_t input);

Value Filled(const Expansion& op, const Tensor& scalar, const Sizes& sizes);
Value Zeros(const Expansion& op, DType dtype, const Sizes& sizes);

// A vector as a tensor of `rank` dimensions, all of size 1 but `axis`.
Value AlongAxis(Value vector, int axis, int rank);

// From [batch, channels, spatial...] to the layout of Sluice's image ops, and back.
Value MoveChannelsLast(Value x);
Value MoveChannelsFirst(Value x);

[[noreturn]] void FailAsUnsupported(std::string_view attribute, std::string_view value);

}  // namespace sluice
