// Attributes are plain data, so a node holds its C++ generator through a token: a tensor whose
// memory belongs to the generator, and is known by its address. Copies of the attributes share that
// memory. A graph that was saved and loaded has its own, which stands for nothing.

#pragma once

#include <optional>

#include "ops/data/dataset.h"

namespace sluice::data {

Tensor TokenFor(Generator generator);
std::optional<Generator> GeneratorOf(const Tensor& token);

}  // namespace sluice::data
