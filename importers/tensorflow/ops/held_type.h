#pragma once

#include <string_view>

#include "frontend/op_def.h"

namespace sluice::tensorflow {

// What a list holds, by an attribute; unknown for other lists. Throws for a type that Sluice lacks.
inline DType HeldType(const Expansion& op, std::string_view attribute) {
  if (op.attributes.Has("holds_variants")) return DType::kUnknown;
  const DType dtype = op.Get<DType>(attribute);
  if (dtype == DType::kUnknown)
    Fail("unsupported-dtype", "only lists of numbers, bools and lists are supported");
  return dtype;
}

}  // namespace sluice::tensorflow
