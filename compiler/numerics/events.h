#pragma once

#include <string>
#include <vector>

#include "frontend/node.h"

namespace sluice::numerics {

// One evaluation of a primitive that made NaNs or infinities of its own.
struct Event {
  const Node* node;
  std::vector<Tensor> operands;
  Tensor result;
  Tensor inherited;  // Its taint from the operands: clean, or an infinity that it made a NaN.
  std::vector<Iteration> iterations;
};

struct Origin {
  const Event* event;
  int64_t position;  // In its result.
};

// `reached` is what the value got to, as "`loss`". If it arose as an infinity and became a NaN on
// the way, `last` is where; otherwise that is `first` again.
Diagnostic DescribeOrigin(const Origin& first, const Origin& last, const std::string& reached);

}  // namespace sluice::numerics
