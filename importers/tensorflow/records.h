// A GraphDef as it was read, free of protobuf, before its nodes are linked and checked.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/diagnostic.h"
#include "frontend/attributes.h"

namespace sluice::tensorflow {

// One of TensorFlow's element types.
struct ElementType {
  DType dtype = DType::kUnknown;  // Unknown if Sluice lacks it.
  std::string name;               // TensorFlow's, such as "string".
};

struct NodeRecord {
  std::string name;
  std::string op;
  std::vector<std::string> inputs;  // "node", "node:output" or "^node".
  // A tensor `t` that lists only its first elements is a vector of those, with its true sizes in
  // `t.sizes`. A tensor of strings is one string.
  Attributes attributes;
  // The attributes that are a type or a list of types.
  std::map<std::string, std::vector<ElementType>, std::less<>> types;
  int annotated_outputs = 0;  // How many the file says that it has, if it says.
  std::optional<Diagnostic> defect;
};

struct GraphRecord {
  std::string file;  // As the user spelt it.
  int producer = 0;  // The version of TensorFlow's graph format that it was written in.
  std::vector<NodeRecord> nodes;
};

}  // namespace sluice::tensorflow
