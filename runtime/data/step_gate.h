#pragma once

#include "core/concurrency/fair_mutex.h"

namespace sluice {

// A run with iterators or queues has its effects one after another. Such runs share this gate, and
// a snapshot has it alone, so that it never sees half of one. See `Transaction`.
using StepGate = FairMutex;

}  // namespace sluice
