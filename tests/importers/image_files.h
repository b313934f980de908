#pragma once

#include <string>
#include <vector>

namespace sluice {

// A small sound file of each format that Sluice decodes, and of several kinds of some.
std::vector<std::string> ImageFiles();

}  // namespace sluice
