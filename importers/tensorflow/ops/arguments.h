// The arguments that only TensorFlow's ops have, and with them those that all importers share.

#pragma once

#include <string_view>

#include "importers/common/arguments.h"

namespace sluice::tensorflow {

struct Margins {
  Sizes low;
  Sizes high;
};
// From a matrix [count, 2] of amounts that are zero or more.
Margins KnownMargins(const Expansion& op, size_t input, int64_t count, std::string_view role);

// A scalar that is zero or more, without pinning the open sizes that it is computed from.
Size KnownSize(const Expansion& op, size_t input, std::string_view role);

// The type in an attribute, which must be an integer one.
DType IndexType(const Expansion& op, std::string_view attribute);
// A vector of that type, which must be able to hold the numbers.
Value IndexVector(const Expansion& op, const Sizes& numbers, std::string_view attribute);

// What a list holds, by an attribute; unknown for other lists. Throws for a type that Sluice lacks.
DType HeldType(const Expansion& op, std::string_view attribute);

// Sluice's image ops take channels last. These go by the attribute `data_format`.
bool IsChannelsFirst(const Expansion& op);
Value ToChannelsLast(const Expansion& op, Value x);
Value FromChannelsLast(const Expansion& op, Value x);
// For a list with an entry for each axis.
Dims ToChannelsLast(const Expansion& op, Dims per_axis);

}  // namespace sluice::tensorflow
