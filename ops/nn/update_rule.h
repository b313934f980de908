#pragma once

#include <functional>
#include <string>
#include <vector>

#include "frontend/op_def.h"
#include "ops/nn/optimizers.h"

namespace sluice::nn {

// Every update has these.
inline constexpr Attr<int64_t> kSlotsAttr("slots");
inline constexpr Attr<double> kWeightDecayAttr("weight_decay", 0.0);

// What sets one optimiser apart from another.
struct UpdateRule {
  std::string stem;  // Of its scope.
  // From a variable, its gradient, the rate and its slots to the new variable and slots.
  const OpDef* op;
  Attributes attributes;
  std::vector<OptimizerSlot> slots;
  // Calls `Fail` if a setting is out of range.
  std::function<void()> check = [] {};
  // If there is one: from the f64 rate and the number of this step, from 1, to a last input of
  // `op`.
  const OpDef* corrected_rate = nullptr;
  // The user's own, in place of `op`.
  std::function<void(VariableUpdate&)> custom;
};

// The type in which a variable's update is computed, and its slots are kept.
inline DType UpdateDType(DType dtype) { return dtype == kF64 ? kF64 : kF32; }

}  // namespace sluice::nn
