// The "key=value" strings that C gives in place of structs, so that new options break no program.

#pragma once

#include <functional>
#include <map>
#include <string>

namespace sluice::c {

// Takes a value, and says whether it suits.
using OptionSetter = std::function<bool(const std::string& value)>;

// Throws for a key that has no setter, or a value that does not suit.
void ApplyOptions(const char* const* options, const std::map<std::string, OptionSetter>& setters);

}  // namespace sluice::c
