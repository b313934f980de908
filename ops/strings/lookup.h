// Lookup tables.

#pragma once

#include <optional>

#include "frontend/op_def.h"

namespace sluice {

// For an expansion. In place of each of the `queries`, the element of `values` that is beside it in
// `keys`, or else `fallback`, which has one element or one for each query. Of equal keys the last
// counts, and NaN is a key like any other.
//
// With constant keys and no strings it is compiled, as a binary search. Otherwise the host does it,
// with a hash table that lasts as long as the tensor of keys.
Value Lookup(Value keys, Value values, Value queries, Value fallback);

int64_t CountDistinctKeys(const Tensor& keys);
// The position of the first key that comes again with another value.
std::optional<int64_t> FindConflict(const Tensor& keys, const Tensor& values);

}  // namespace sluice
