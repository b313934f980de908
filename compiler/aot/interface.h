#pragma once

#include <vector>

#include "compiler/aot/description.h"
#include "compiler/aot/request.h"
#include "compiler/specialize/specialization.h"

namespace sluice::aot {

// What one function takes and gives, once the walk over the graph has found what it needs.
class Interface {
 public:
  // Throws with all that is wrong with the function's feeds and nodes.
  explicit Interface(const FunctionRequest& function);

  // All but the sizes, which come from the plans.
  const LibraryDescription::Function& description() const { return description_; }

  // Its feeds are the inputs alone: what is bound has become constant.
  Specialization Specialize(int64_t batch) const;

 private:
  struct Input {
    Value value;
    Shape shape;  // Its one unknown size, if it has any, is the batch.
    Subject definition;
  };

  Request RequestFor(int64_t batch) const;
  void FindInputs();
  void SettleShapes();
  void Check() const;
  void Describe();
  std::string NameOf(Value input) const;

  const FunctionRequest& function_;
  std::vector<Input> inputs_;
  std::vector<std::pair<Value, Tensor>> bindings_;  // Those that are needed.
  LibraryDescription::Function description_;
};

}  // namespace sluice::aot
