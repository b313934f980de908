#pragma once

#include <functional>
#include <vector>

#include "compiler/specialize/primitive_store.h"
#include "compiler/specialize/specialization.h"
#include "ops/reference.h"

namespace sluice {

// Whether compiling this one primitive is quicker than evaluating it.
bool IsWorthCompiling(const Node& node);

// Computes values of a graph that is still being specialised, on the data of one run.
class PieceRunner {
 public:
  // `known` holds what has been computed, and gives the placeholders.
  PieceRunner(PrimitiveStore& store, ReferenceEvaluator& known, const EagerHost& host)
      : store_(store), known_(known), host_(host) {}

  // The effects so far run first, once each. Of what is computed on the way, `wanted_later` is
  // kept.
  std::vector<Tensor> Compute(const std::vector<Value>& values,
                              const std::function<std::vector<Value>()>& wanted_later);

 private:
  void CompileAndRun(const std::vector<Value>& values, const std::vector<const Node*>& effects,
                     const std::vector<Value>& given);

  PrimitiveStore& store_;
  ReferenceEvaluator& known_;
  const EagerHost& host_;
};

}  // namespace sluice
