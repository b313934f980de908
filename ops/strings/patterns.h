// Regular expressions, in RE2's syntax. Matching takes time in proportion to the text.

#pragma once

#include <string>

#include "core/tensor.h"

namespace sluice {

// Bools.
Tensor RegexFullMatch(const Tensor& strings, const std::string& pattern);

// Of the first match in each string, or of all. In `rewrite`, `\1` stands for the first group.
Tensor RegexReplace(const Tensor& strings, const std::string& pattern, const std::string& rewrite,
                    bool all);

}  // namespace sluice
