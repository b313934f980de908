// A sub-model is any callable that applies layers. These apply one twice, or to every time step.
//
//   Shared encode(graph, "encoder", [](Value x) { return Dense(Relu(Dense(x, 64)), 8); });
//   Value distance = Sum(Square(encode(left) - encode(right)), -1);
//   Value codes = TimeDistributed(clips, encode);

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/graph.h"

namespace sluice {

class SharedHistory;

// The part of `Shared` that does not depend on its callable.
class SharedScope {
 public:
  // Within the current scope. A name that is taken gets a numeric suffix.
  SharedScope(Graph graph, std::string_view name);

  // In full, as `Graph::Variables` takes it.
  const std::string& name() const { return name_; }
  // There are none before the first call.
  std::vector<Variable> Variables() const { return graph_.Variables(name_); }
  std::vector<Variable> TrainableVariables() const { return graph_.TrainableVariables(name_); }

 protected:
  std::shared_ptr<ContextChange> Enter() const;

 private:
  Graph graph_;
  std::string name_;
  std::shared_ptr<SharedHistory> history_;
};

// A callable with one set of weights, whichever scope, branch or loop it is called from. Layers
// without a name are told apart by their order, so it is an error if one call puts them in another.
template <typename Model>
class Shared : public SharedScope {
 public:
  Shared(Graph graph, std::string_view name, Model model)
      : SharedScope(std::move(graph), name), model_(std::move(model)) {}

  template <typename... Arguments>
  std::invoke_result_t<const Model&, Arguments...> operator()(Arguments&&... arguments) const {
    const std::shared_ptr<ContextChange> inside = Enter();
    return model_(std::forward<Arguments>(arguments)...);
  }

 private:
  Model model_;
};

// Applies `model` to each step of `x`[batch, time, ...]. It is called once, with all the steps as
// one batch, so a batch norm in it takes its statistics over time too.
Value TimeDistributed(Value x, const std::function<Value(Value)>& model,
                      Location location = Location::current());

}  // namespace sluice
