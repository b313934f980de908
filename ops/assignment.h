// Writes to variables. Each gives the variable's new value, and takes effect only in a run that
// needs it: as a target, as a fetch, or through a dependency. See frontend/variable.h for their
// order.

#pragma once

#include "frontend/variable.h"
#include "ops/indexing.h"

namespace sluice {

// `value` is broadcast to the variable's shape.
Value Assign(const Variable& variable, const Operand& value,
             Location location = Location::current());
Value AssignAdd(const Variable& variable, const Operand& value,
                Location location = Location::current());
Value AssignSub(const Variable& variable, const Operand& value,
                Location location = Location::current());

// `Scatter`, in place: only the rows at `indices` are touched.
Value AssignRows(const Variable& variable, const Operand& indices, const Operand& updates,
                 Combine combine = Combine::kReplace, Location location = Location::current());

namespace internal {

// The library's own read and write. They follow every write to the variable that was defined
// earlier and is in the same run, so that a layer applied twice needs no help to order its updates.
Value ReadInOrder(const Variable& variable, Location location);
Value AssignInOrder(const Variable& variable, const Operand& value, Location location);

}  // namespace internal
}  // namespace sluice
