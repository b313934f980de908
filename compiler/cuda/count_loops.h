#pragma once

#include "compiler/dialect/dialect.h"

namespace sluice::cuda {

// On a loop: how many times its body runs, whatever its conditions say.
inline constexpr const char* kTripsAttribute = "sluice.trips";

// Finds the loops whose counters follow from constants alone, as a recurrent network's do. Such a
// loop needs no word from the device to the host, so all its iterations can be in one graph. What
// is computed from the counters becomes an `entry` of a table, a check that always passes goes, and
// a tape becomes a tensor that the loop carries.
void CountLoops(mlir::func::FuncOp function);

}  // namespace sluice::cuda
