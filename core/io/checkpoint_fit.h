// Whether a checkpoint, of any format, has what a model needs.

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/diagnostics/diagnostic.h"
#include "core/shape.h"

namespace sluice {

struct WantedTensor {
  std::string key;
  TensorType type;
};

struct StoredTensor {
  DType dtype;
  Dims sizes;
  std::string foreign_dtype;  // The format's name for an element type that Sluice lacks.
};

// One table of the keys that are missing, of another type or unused, with the likely renames; or
// nothing if all that is wanted is there. `known_keys` are not called unused.
std::optional<Diagnostic> CheckFit(const std::string& checkpoint,
                                   const std::vector<WantedTensor>& wanted,
                                   const std::map<std::string, StoredTensor>& stored,
                                   const std::set<std::string>& known_keys);

}  // namespace sluice
