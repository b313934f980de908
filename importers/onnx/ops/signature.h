#pragma once

#include <string>
#include <vector>

#include "frontend/op_def.h"

namespace sluice::onnx {

// The element types of an op's inputs and outputs, as in "T, i64?, T... -> T, dtype|T".
//
// An input is a fixed type, a variable that stands for one type throughout, or `_` for any type.
// `?` makes it optional, and `...` repeats it. An output is a fixed type, a variable, or an
// attribute that holds a type's number or name, or has elements; of alternatives, the first that is
// set counts. `flipped` is i64 if `T` is string, and string otherwise.
class Signature {
 public:
  Signature(std::string op, const std::string& text);

  // Checks a node's inputs. An input of unknown type passes, and so may an output be unknown.
  Types Infer(const Inference& node) const;

 private:
  struct Port {
    std::vector<std::string> alternatives;
    bool is_optional = false;
    bool repeats = false;
  };

  const Port& PortAt(const std::vector<Port>& ports, size_t position, const char* kind) const;

  std::string op_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace sluice::onnx
