#pragma once

#include <string_view>
#include <vector>

#include "frontend/value.h"

namespace sluice {

// A sum of products in NumPy's notation, with a letter for each axis:
//
//   Value scores = Einsum("bthd,bshd->bhts", {queries, keys});
//
// "..." stands for the remaining axes, which broadcast. A letter that repeats within a term takes a
// diagonal. Without "->", the result has the letters that occur once, in alphabetical order.
// Operands are multiplied from left to right.
Value Einsum(std::string_view equation, const std::vector<Operand>& operands,
             Location location = Location::current());

}  // namespace sluice
