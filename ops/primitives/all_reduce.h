#pragma once

#include <string>

#include "frontend/op_def.h"

namespace sluice::primitive {

// The sum over the replicas of `x`, which is f32, f64 or i64. They check that their labels agree.
// Like `assert`, it can fail. Even of a constant it is no constant.
Value AllReduce(Value x, const std::string& label);
const OpDef& AllReduceOp();

}  // namespace sluice::primitive
