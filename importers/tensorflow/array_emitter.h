#pragma once

#include <map>
#include <string>

#include "importers/tensorflow/task_binding.h"

namespace sluice::tensorflow {

bool IsGradientArray(const NodeRecord& node);

// Makes the nodes of the ops on `TensorArray`s and stacks, which become ops on lists.
class ArrayEmitter {
 public:
  ArrayEmitter(Emitter& emitter, const ModelRecord& model);

  Emitted EmitAccess(Task& task, const TensorFlowOp& op);
  Emitted EmitGradientArray(const Task& task);

  // An array, and then that of its gradients for each `source` in the model.
  int arrays_per_handle() const { return 1 + static_cast<int>(gradient_sources_.size()); }

 private:
  void FollowSplits(Task& task, int array);

  Emitter& emitter_;
  std::map<std::string, int> gradient_sources_;
  std::map<int, int> stacked_arrays_;   // By the stack that holds their handles.
  std::map<int, Value> split_lengths_;  // Has every array that can grow.
  int next_array_ = 0;
};

}  // namespace sluice::tensorflow
