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

  // All but the sizes, which come from the variants.
  const LibraryDescription::Function& description() const { return description_; }

  bool has_only_batch() const;
  // `where` says why that is needed.
  void RequireOnlyBatch(const char* where) const;
  // The request for its first stage, whose `symbols` number the open sizes from 1. They are all
  // ones.
  Request OpenRequest() const;

  // Its feeds are the inputs alone: what is bound has become constant.
  Specialization Specialize(int64_t batch) const;
  Specialization Specialize(const Request& request,
                            std::shared_ptr<symbolic::SizeSpace> space) const;

 private:
  struct Input {
    Value value;
    Shape shape;
    Subject definition;
    bool has_only_batch = true;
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
