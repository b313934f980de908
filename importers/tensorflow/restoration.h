#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "importers/tensorflow/library.h"

namespace sluice::tensorflow {

// The values of a model's variables, by their identities. The model's own saver says which key each
// one has; without a saver, that is its name. Throws one table of all that does not fit.
std::map<std::string, Tensor> RestoreVariables(Library& library, const std::filesystem::path& path);

}  // namespace sluice::tensorflow
