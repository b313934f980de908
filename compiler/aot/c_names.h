// The C names of a library, made from a model's names, which may be any bytes.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/aot/description.h"

namespace sluice::aot {

// What every name in the header starts with.
std::string ModelIdentifier(std::string_view name);

struct FunctionNames {
  struct Port {
    std::string buffer;  // Parameters.
    std::string
        count;  // With open sizes, an output's capacity. The shape is `buffer` with "_shape".
    std::string macro;  // It gives the count.
  };
  std::string symbol;
  std::vector<Port> ports;  // The inputs, then the outputs.
};

// For each function. No two names in one scope are equal.
std::vector<FunctionNames> NamesOf(const LibraryDescription& library);

// What the interface counts: a c64 is two floats.
DType CountedType(DType dtype);

}  // namespace sluice::aot
