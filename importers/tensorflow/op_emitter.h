#pragma once

#include <string>
#include <vector>

#include "importers/tensorflow/array_emitter.h"
#include "importers/tensorflow/table_emitter.h"
#include "importers/tensorflow/variable_emitter.h"

namespace sluice::tensorflow {

Diagnostic UnsupportedOp(const std::string& name);

// The ops without regions that the graph builder knows, though the registry does not.
std::vector<std::string> StateOpNames();

// Makes the nodes of any op that has no regions.
class OpEmitter {
 public:
  OpEmitter(Emitter& emitter, const ModelRecord& model, const VariableFacts& facts)
      : emitter_(emitter),
        model_(model),
        variables_(emitter, model, facts),
        arrays_(emitter, model),
        tables_(emitter, model, facts) {}

  // Throws if the task does not fit its op.
  Emitted Emit(Task& task);

  int arrays_per_handle() const { return arrays_.arrays_per_handle(); }

 private:
  Emitted EmitRandom(Task& task, const TensorFlowOp& op);

  Emitter& emitter_;
  const ModelRecord& model_;
  VariableEmitter variables_;
  ArrayEmitter arrays_;
  TableEmitter tables_;
};

}  // namespace sluice::tensorflow
