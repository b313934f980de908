#pragma once

#include "core/diagnostics/error.h"
#include "core/io/literal.h"

namespace sluice {

// The status has the bare reason.
inline absl::StatusOr<Tensor> ReadLiteral(std::string_view text, DType dtype) try {
  return ParseLiteral(text, dtype);
} catch (const Error& error) {
  return absl::InvalidArgumentError(error.what());
}

}  // namespace sluice
