// Ordering along the last axis. Equal elements keep their order, and NaN is the largest.

#pragma once

#include "frontend/value.h"

namespace sluice {

struct Sorted {
  Value values;
  Value indices;  // Where each came from, as i64.
};

enum class Order : uint8_t { kAscending, kDescending };

Sorted Sort(Value x, Order order = Order::kAscending, Location location = Location::current());

// The `k` largest, from the top down.
Sorted TopK(Value x, int64_t k, Location location = Location::current());

}  // namespace sluice
