// What all the replicas do together. Each must make the same calls in the same order.
//
// MPI leaves it undefined what happens if they do not. So before any data moves, the replicas tell
// each other what they are about to do; unless they agree, each throws `Error` and none waits on.
// With one replica, nothing here loads MPI.

#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "core/collectives/replica.h"
#include "core/diagnostics/error.h"
#include "core/dtype.h"

namespace sluice::collective {

// Adds up `count` elements of f32, f64 or i64. `sum` may be `own`. Here and below, `what` tells
// this call from others, in words for a message.
void Sum(std::string_view what, DType dtype, int64_t count, const void* own, void* sum);

// The same meeting, for replicas that then form the sum by other means.
void AgreeOnSum(std::string_view what, DType dtype, int64_t count);

// Overwrites `bytes` with those of the replica of rank `root`.
void Broadcast(std::string_view what, std::span<std::byte> bytes, int root);

// Each stands in for whichever call the others make next, which throws `replica-out-of-data` or
// `replica-failed`. Afterwards all are in step again. A failure is not announced if the last
// meeting was of one, as all know already.
void AnnounceEndOfData();
void AnnounceFailure(std::string_view message);

}  // namespace sluice::collective
