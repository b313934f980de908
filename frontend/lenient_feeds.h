// Some formats declare more about their inputs than their runtimes hold callers to. A tensor from
// such a file takes the feeds that have only one meaning: any array of one element for a scalar,
// and different sizes under one dimension name. An op that needs them equal still says so.

#pragma once

#include "frontend/node.h"

namespace sluice {

inline bool TakesLenientFeeds(Value value) {
  return value.node()->attributes.Has(kLenientFeedsAttr);
}

inline bool IsScalarFedAsArray(Value value, const Dims& fed) {
  return value.rank() == 0 && !fed.empty() && ElementCount(fed) == 1 && TakesLenientFeeds(value);
}

}  // namespace sluice
