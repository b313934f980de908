#pragma once

#include "frontend/op_def.h"

namespace sluice::tensorflow {

// Draws classes by the logits and the count in the first two inputs. `uniform` gives f64 noise.
Value SampleClasses(const Expansion& op, const std::function<Value(const Dims&)>& uniform);

}  // namespace sluice::tensorflow
