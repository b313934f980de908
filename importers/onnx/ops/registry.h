// ONNX's ops. One entry serves every version of an op, from the first opset in which it has the
// meaning that the expansion gives it:
//
//   const bool kRegistered = RegisterOnnxOps({
//       {"Swish", 24, "T -> T", "alpha", [](const Invocation& op) {
//          return op[0] * Sigmoid(op[0] * op.Float("alpha", 1));
//        }},
//   });

#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "importers/onnx/ops/invocation.h"

namespace sluice::onnx {

struct OpEntry {
  const char* name;  // After its domain and a dot, unless that is the standard's own.
  int since;
  const char* signature;   // See signature.h.
  std::string attributes;  // Separated by spaces. A node that has any other is refused.
  std::function<Values(const Invocation&)> expand;
};

// Defines "onnx.Name" for each entry. Call it to initialise a namespace-scope constant.
bool RegisterOnnxOps(std::initializer_list<OpEntry> entries,
                     Location location = Location::current());

struct OnnxOp {
  int since;
  std::vector<std::string> attributes;
  const OpDef* definition;
  const char* file;  // The manual groups the ops by the files that define them.
  std::function<Values(const Invocation&)> expand;
};

const std::map<std::string, OnnxOp>& OnnxOps();

// Null if there is none.
const OnnxOp* FindOnnxOp(const std::string& name);

// Expands another op on these inputs, of which some may be empty. It gets the node's attributes,
// with `others` added, and means what it does in `opset`.
Values ExpandAs(const Invocation& op, const std::string& name, const std::vector<Value>& inputs,
                const Attributes& others = {}, int64_t opset = 23);

// The last version of a domain that the expansions were written against.
int64_t NewestOpset(std::string_view domain);

}  // namespace sluice::onnx
