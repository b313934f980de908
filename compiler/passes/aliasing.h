#pragma once

#include <vector>

#include "compiler/dialect/dialect.h"

namespace sluice::ir {

// A use that needs its value in a buffer that is already decided: a result of the function or of a
// branch, or what a loop carries. The kernel that makes the value then writes straight into that.
struct OutputAlias {
  mlir::OpOperand* use;
  mlir::Value overwritten;  // What the buffer holds until then, if anything.
};

// Those of one op, less the ones with nothing to write.
std::vector<OutputAlias> AliasesOf(mlir::Operation* op);

// If a scatter makes `value` in place, from a table that another kernel has made for it, that
// table. Both then have one buffer.
mlir::Value EarlierStateOf(mlir::Value value);

}  // namespace sluice::ir
