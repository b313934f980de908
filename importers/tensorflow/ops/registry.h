// TensorFlow's ops. Each is a signature, which gives a loaded node its element types, and an
// expansion, which may count on that signature for the number and the element types of its inputs.
//
//   const bool kRegistered = RegisterTensorFlowOps({
//       {"Square", "T -> T", [](const Expansion& op) { return op[0] * op[0]; }},
//   });

#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/op_def.h"

namespace sluice::tensorflow {

// An item of a signature. It is written in one of these ways:
//
//   f32            a fixed type, or `list`
//   T              the type in the attribute `T`
//   out_type=i32   the same, with a default
//   N*T            as many of a type as the attribute `N` says
//   N?*T           the same, if there may be none
//   T...           one for each type in the list `T`
//
// Functions refer to outputs by name, so an op with several writes each as `name:type`.
struct Port {
  std::string count;
  std::string variable;
  DType dtype = DType::kUnknown;
  bool is_list = false;
  std::string name;
  bool holds_lists = false;
};

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// Graphs have no type for a list, so it is recorded as this. An expansion gets a `List`.
inline constexpr DType kListType = kU8;

// The state that an op uses, which the graph builder puts among its inputs and outputs.
enum class Access : uint8_t {
  kNone,
  kRead,        // Its first input is a variable.
  kUpdate,      // Its first inputs are variables, one for each output, which is its new value.
  kOverwrite,   // The same, and it does not use the old value.
  kNewArray,    // Its last output is the list behind a `TensorArray` or a stack.
  kReadArray,   // Its first input is such a list.
  kWriteArray,  // Both.
  kUniform,  // Its last input is noise from this distribution, in the shape that its first gives.
  kNormal,
  kTruncatedNormal,
  kSeeded,  // Its last input is one f64 of uniform noise, from which it draws its own.
};

struct TensorFlowOp {
  Signature signature;
  const OpDef* definition;
  Access access;
  const char* file;  // The manual groups the ops by the files that define them.
};

struct OpEntry {
  const char* names;      // TensorFlow's, separated by spaces.
  const char* signature;  // As in "N*T, Tidx -> T".
  std::function<Values(const Expansion&)> expand;
  Access access = Access::kNone;
  bool prints = false;
};

// Defines "tf.Name" for each name. Call it to initialise a namespace-scope constant.
bool RegisterTensorFlowOps(std::initializer_list<OpEntry> entries,
                           Location location = Location::current());

// Null if there is none.
const TensorFlowOp* FindTensorFlowOp(std::string_view name);

// The first result of another of TensorFlow's ops, for an expansion that builds on it.
inline Value ApplyOp(std::string_view name, const std::vector<Operand>& inputs,
                     const Attributes& attributes) {
  return Apply(*FindTensorFlowOp(name)->definition, inputs, attributes);
}

// In order.
std::vector<std::string> TensorFlowOpNames();

}  // namespace sluice::tensorflow
