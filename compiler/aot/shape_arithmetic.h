#pragma once

#include "compiler/aot/probes.h"

namespace sluice::aot {

// Throws unless the batch size, as a number, goes into nothing but shapes, and decides nothing
// differently anywhere from one row up to the largest probe.
void CheckShapeArithmetic(const Probes& probes);

}  // namespace sluice::aot
