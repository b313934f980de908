// Reads TensorFlow's files of graphs, binary or text. All throw an `Error` that names the file.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "importers/model_format.h"
#include "importers/tensorflow/records.h"

namespace sluice::tensorflow {

// Of a SavedModel it takes the graph with exactly these tags; without any, the only graph or the
// one tagged "serve".
ModelRecord ReadModel(std::string_view bytes, const std::filesystem::path& path, ModelFormat format,
                      const std::vector<std::string>& tags);

}  // namespace sluice::tensorflow
