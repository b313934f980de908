// What the emitters of ops share. Each function throws `Error` if the task does not fit its op.

#pragma once

#include <string_view>

#include "importers/tensorflow/emitter.h"

namespace sluice::tensorflow {

struct TensorFlowOp;

// Null if the node has no such attribute.
const ElementType* DeclaredType(const NodeRecord& record, std::string_view name, size_t i = 0);
DType RequiredType(const NodeRecord& record, std::string_view name);

const Wire& Input(const Task& task, size_t i);
// For an input that should stand for a `kind` of state, such as a "variable".
[[noreturn]] void FailAsStateless(const Task& task, size_t i, std::string_view kind);

// The task's node, which is not yet in the graph.
Node Bind(Task& task, const TensorFlowOp& op);
// Hands on the first `count` inputs, with the state that they stand for.
Emitted Forward(Emitter& emitter, const Task& task, size_t count);

}  // namespace sluice::tensorflow
