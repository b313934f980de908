// What the description of a dataset tells without running it.

#pragma once

#include <string>

#include "ops/data/iterator.h"

namespace sluice::train {

// The stages that decide what a position in the iterator means, such as "Shuffle(9) Batch(2)".
std::string OutlineOf(const Iterator& iterator);

// Throws if the dataset is known to have no end. `purpose` follows "the input to".
void RequireEnd(const Iterator& iterator, std::string_view purpose);

}  // namespace sluice::train
