#pragma once

#include <vector>

#include "core/shape.h"

namespace sluice::aot {

// Values for so many open sizes, with the likeliest first. They have each way of being 0, 1 or
// more, sizes that are equal or that sum to another, and the ranges that schedules depend on.
std::vector<Dims> SizeExamples(int sizes);

}  // namespace sluice::aot
