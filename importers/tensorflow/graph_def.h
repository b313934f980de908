// Reads the two encodings of a GraphDef. Both throw an `Error` that names `file`.

#pragma once

#include <string>
#include <string_view>

#include "importers/tensorflow/records.h"

namespace sluice::tensorflow {

GraphRecord ReadBinaryGraphDef(std::string_view bytes, const std::string& file);
GraphRecord ReadTextGraphDef(std::string_view text, const std::string& file);

}  // namespace sluice::tensorflow
