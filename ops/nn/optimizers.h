// Training steps.
//
//   Effect train = Adam(1e-3).Minimize(loss);
//   Effect tune = SGD(0.1).Minimize(loss, graph.TrainableVariables("head"), {.clip_norm = 5});
//   session.Run({{x, batch}, {"training", true}}, {loss}, {train});
//
// The formulas and the defaults are those of Keras 3.

#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontend/variable.h"
#include "ops/nn/schedules.h"
#include "ops/nn/variable_list.h"

namespace sluice {

namespace nn {
struct UpdateRule;
}  // namespace nn

// A number, a float scalar of the graph, such as a placeholder, or a `Schedule`.
class LearningRate {
 public:
  LearningRate(double rate);
  LearningRate(Value rate);
  LearningRate(Variable rate);
  template <std::convertible_to<Schedule> Callable>
  LearningRate(Callable schedule)
      : at_([schedule = Schedule(std::move(schedule))](Value step, Location) {
          return schedule(step);
        }) {}

 private:
  friend class Optimizer;
  std::function<Value(Value step, Location)> at_;
};

// Variables that have a rate or a weight decay of their own.
struct VariableGroup {
  VariableList variables;
  std::optional<LearningRate> rate;
  // Each step first takes rate * weight_decay of them away, whatever the method.
  std::optional<double> weight_decay;
};

struct MinimizeOptions {
  // Scales all the gradients down together, if their `GlobalNorm` is above this.
  std::optional<double> clip_norm;
  // Whether a step adds 1 to `GlobalStep`. Of optimisers that take turns, one should.
  bool counts_step = true;
  // So many runs make one step, by the mean of their gradients. The others change no weight.
  int64_t accumulate = 1;
  // A variable that is in none has the optimiser's own settings.
  std::vector<VariableGroup> groups;
};

// Each call of a method makes variables of its own for what the method remembers.
class Optimizer {
 public:
  // One step on every trainable variable that the scalar `loss` reaches. It also updates the moving
  // averages of the batch norms that the loss passes through and whose weights it trains.
  Effect Minimize(Value loss, const MinimizeOptions& options = {},
                  Location location = Location::current()) const;
  // The same for those of `variables` that it reaches. There must be one, and all must be
  // trainable.
  Effect Minimize(Value loss, const VariableList& variables, const MinimizeOptions& options = {},
                  Location location = Location::current()) const;

  // One step by gradients that you have computed, one for each variable. The run also moves the
  // averages of the batch norms whose weights' gradients are among them.
  Effect ApplyGradients(const std::vector<Value>& gradients, const VariableList& variables,
                        const MinimizeOptions& options = {},
                        Location location = Location::current()) const;

 protected:
  Optimizer(LearningRate rate, nn::UpdateRule rule);

 private:
  class StepBuilder;

  LearningRate rate_;
  std::shared_ptr<const nn::UpdateRule> rule_;
};

// Of an embedding, it touches only the rows that were looked up.
class SGD : public Optimizer {
 public:
  explicit SGD(LearningRate rate);
};

struct MomentumOptions {
  double momentum = 0.9;
  bool nesterov = false;
};

class Momentum : public Optimizer {
 public:
  explicit Momentum(LearningRate rate, MomentumOptions options = {});
};

struct AdagradOptions {
  double initial_accumulator = 0.1;
  double epsilon = 1e-7;
};

// Of an embedding, it touches only the rows that were looked up.
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(LearningRate rate, AdagradOptions options = {});
};

struct RMSPropOptions {
  double rho = 0.9;
  double momentum = 0;
  double epsilon = 1e-7;
  bool centered = false;
};

class RMSProp : public Optimizer {
 public:
  explicit RMSProp(LearningRate rate, RMSPropOptions options = {});
};

struct AdamOptions {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-7;
};

class Adam : public Optimizer {
 public:
  explicit Adam(LearningRate rate, AdamOptions options = {});
};

// Adam, after each variable has lost rate * weight_decay of itself.
class AdamW : public Optimizer {
 public:
  explicit AdamW(LearningRate rate, double weight_decay = 0.004, AdamOptions options = {});
};

// One variable's part in a step. Its floats are all f32, or f64 for such a variable.
struct VariableUpdate {
  Value weights;
  Value gradient;
  Value rate;
  Value step;  // This one's number, from 1.
  std::vector<Value> slots;
};

// Something that an optimiser remembers for each element of a variable.
struct OptimizerSlot {
  std::string name;
  double initial = 0;
};

// `rule` is called once for each variable, and replaces `weights` and `slots` by their successors.
//
//   CustomOptimizer sign_sgd(0.01, {}, [](VariableUpdate& u) { u.weights -= u.rate *
//   Sign(u.gradient); });
class CustomOptimizer : public Optimizer {
 public:
  CustomOptimizer(LearningRate rate, std::vector<OptimizerSlot> slots,
                  std::function<void(VariableUpdate&)> rule);
};

// The square root of the sum of the squares of all their elements, in f32 or, if one is, f64.
Value GlobalNorm(const std::vector<Value>& values, Location location = Location::current());

}  // namespace sluice
