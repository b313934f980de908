// A model as it was read, free of protobuf, before its nodes are linked and checked.

#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/diagnostics/diagnostic.h"
#include "frontend/attributes.h"

namespace sluice::tensorflow {

// One of TensorFlow's element types.
struct ElementType {
  DType dtype = DType::kUnknown;  // Unknown if Sluice lacks it.
  std::string name;               // TensorFlow's, such as "variant".
};

struct NodeRecord {
  std::string name;
  std::string op;
  std::vector<std::string> inputs;  // "node", "node:output" or "^node".
  // A tensor `t` that lists only its first elements is a vector of those, with its true sizes in
  // `t.sizes`. A function is its name. A list of shapes `s` is `s.0`, `s.1`...
  Attributes attributes;
  // The attributes that are a type or a list of types.
  std::map<std::string, std::vector<ElementType>, std::less<>> types;
  int annotated_outputs = 0;  // How many the file says that it has, if it says.
  std::optional<Diagnostic> defect;

  // Null if the attribute is missing or of another type.
  template <typename T>
  const T* Find(std::string_view attribute) const {
    const auto entry = std::ranges::find(attributes.entries(), attribute, &Attributes::Entry::name);
    return entry != attributes.entries().end() ? std::get_if<T>(&entry->value) : nullptr;
  }
};

// A function's first nodes are its arguments. Its last reads its results, and waits for its
// effects.
inline constexpr std::string_view kArgumentOp = "_Arg";
inline constexpr std::string_view kReturnOp = "_Return";

// A graph, or the body of a function.
struct GraphRecord {
  std::string file;      // As the user spelt it.
  std::string function;  // Its name, if it is one.
  std::vector<NodeRecord> nodes;
};

// From keys to the names of tensors.
struct SignatureRecord {
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
};

// By "node@function": the user's own frames, innermost first.
using Traces = std::map<std::string, std::vector<SourceFrame>>;

struct ModelRecord {
  GraphRecord graph;
  int producer = 0;  // The version of TensorFlow's graph format that it was written in.
  std::map<std::string, GraphRecord> functions;
  Traces traces;

  // A plain GraphDef has none of these.
  std::map<std::string, SignatureRecord> signatures;
  std::string restore_op;
  std::optional<std::set<std::string>> trainable;  // The names of variables.
};

}  // namespace sluice::tensorflow
