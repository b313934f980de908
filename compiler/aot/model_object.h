#pragma once

#include <string>
#include <vector>

#include "compiler/aot/variant.h"

namespace sluice::aot {

struct ModelObject {
  std::string bytes;
  std::vector<std::string> exports;
};

// The object file that has a model's weights, its tables, its description and its C functions. It
// fills in the last fields of the description.
ModelObject WriteModelObject(ModelCode& model);

}  // namespace sluice::aot
