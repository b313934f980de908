// A model as its file has it, in plain types. Tensors go by name; an empty name is an input or an
// output that is left out. A defect is something that only a run which needs it will report.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/attributes.h"

namespace sluice::onnx {

// Versions by domain. The standard's own domain is "".
using Opsets = std::map<std::string, int64_t>;

struct Callee {
  std::string domain;
  std::string name;
  std::string overload;

  auto operator<=>(const Callee&) const = default;
};

struct GraphRecord;

struct NodeRecord {
  std::string name;
  Callee callee;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  std::map<std::string, std::shared_ptr<const GraphRecord>> graphs;  // By attribute.
  // In a function: the attributes that take the value of one of the caller's, and of which.
  std::map<std::string, std::string> references;
  std::optional<Diagnostic> defect;
};

struct ValueRecord {
  std::string name;
  TensorType type;  // Of a map, that of its values.
  std::optional<Diagnostic> defect;
  bool is_optional = false;
  DType key_type = DType::kUnknown;  // Only a map has one.
};

struct InitializerRecord {
  std::string name;
  Tensor tensor;
  std::optional<Diagnostic> defect;
};

struct GraphRecord {
  std::vector<ValueRecord> inputs;
  std::vector<InitializerRecord> initializers;
  std::vector<NodeRecord> nodes;  // Each after those that it reads, unless they form a cycle.
  std::vector<std::string> outputs;
  std::map<std::string, TensorType> declared_types;  // Of outputs and inner tensors, if given.
};

struct FunctionRecord {
  GraphRecord body;
  Attributes defaults;
  Opsets opsets;
  std::optional<Diagnostic> defect;
};

struct ModelRecord {
  std::string file;
  GraphRecord graph;
  Opsets opsets;
  std::map<Callee, FunctionRecord> functions;
};

}  // namespace sluice::onnx
