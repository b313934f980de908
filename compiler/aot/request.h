#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "core/device.h"
#include "frontend/node.h"
#include "frontend/signature.h"

namespace sluice::aot {

enum class OutputKind : uint8_t { kShared, kObject, kStatic };

// One C function, with its names looked up.
struct FunctionRequest {
  std::string name;
  // Other placeholders are added as they are needed. Unknown sizes stay open.
  struct Input {
    Value value;
    std::optional<Shape> shape;
  };
  std::vector<Input> inputs;
  std::vector<std::pair<Value, Tensor>> bindings;
  std::vector<Signature::Port> keys;  // Names for inputs.
  std::vector<Signature::Port> outputs;
  std::vector<const Node*> targets;
};

struct LibraryRequest {
  std::string name;
  std::string file_name;
  OutputKind kind = OutputKind::kShared;
  std::string cpu;
  Device device = Device::kCpu;
  Rounding rounding = Rounding::kNone;
  int threads = 1;
  std::vector<FunctionRequest> functions;
  std::vector<int64_t> batch_sizes;  // Ascending.
  std::set<const Node*> settable;
  // The first values of variables. It throws if any has none.
  std::function<std::vector<Tensor>(const std::vector<const Node*>& variables)> first_values;
};

}  // namespace sluice::aot
