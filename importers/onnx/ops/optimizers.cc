// One step of an optimiser, as a pure function. The inputs are the rate and the step's number, then
// all the weights, all their gradients, and each kind of state. The outputs lack the gradients.

#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/adam.h"

namespace sluice::onnx {
namespace {

// For one tensor of weights.
struct Operands {
  Value rate;
  Value number;
  Value weights;
  Value gradient;  // With that of the L2 penalty.
  std::vector<Value> state;
};

auto Optimizer(size_t states, std::vector<Value> (*update)(const Invocation&, const Operands&)) {
  return [=](const Invocation& op) {
    const size_t count = (op.inputs.size() - 2) / (states + 2);
    if (2 + (count * (states + 2)) != op.inputs.size()) {
      Fail("invalid-node", "the op takes 2 inputs, then %d for each tensor, not %d in all",
           states + 2, op.inputs.size());
    }
    Values results = std::vector<Value>(count * (states + 1));
    for (size_t i = 0; i < count; ++i) {
      const auto input = [&](size_t kind) { return op[2 + (kind * count) + i]; };
      const DType dtype = input(0).dtype();
      Operands step = {As(op.Scalar(0, "the rate"), dtype), As(op.Scalar(1, "the step"), dtype),
                       input(0), input(1) + (op.Float("norm_coefficient", 0) * input(0))};
      for (size_t kind = 0; kind < states; ++kind) step.state.push_back(input(2 + kind));
      const std::vector<Value> updated = update(op, step);
      for (size_t kind = 0; kind <= states; ++kind) results[(kind * count) + i] = updated[kind];
    }
    return results;
  };
}

std::vector<Value> Adagrad(const Invocation& op, const Operands& step) {
  const Value rate = step.rate / (1 + (step.number * op.Float("decay_factor", 0)));
  const Value squares = step.state[0] + Square(step.gradient);
  return {step.weights - (rate * step.gradient / (Sqrt(squares) + op.Float("epsilon", 1e-6))),
          squares};
}

std::vector<Value> Momentum(const Invocation& op, const Operands& step) {
  const double alpha = op.Get<double>("alpha");
  const Value push = Where(step.number > 0, step.gradient * op.Get<double>("beta"), step.gradient);
  const Value velocity = (alpha * step.state[0]) + push;
  const bool nesterov = op.Choice("mode", {"standard", "nesterov"}) == "nesterov";
  return {step.weights - (step.rate * (nesterov ? step.gradient + (alpha * velocity) : velocity)),
          velocity};
}

std::vector<Value> Adam(const Invocation& op, const Operands& step) {
  const double alpha = op.Float("alpha", 0.9);
  const double beta = op.Float("beta", 0.999);
  const Value rate =
      Where(step.number > 0, AdamRate(step.rate, Pow(alpha, step.number), Pow(beta, step.number)),
            step.rate);
  const AdamState next = AdamStep({step.weights, step.state[0], step.state[1]}, step.gradient, rate,
                                  alpha, beta, op.Float("epsilon", 1e-6));
  return {(1 - op.Float("norm_coefficient_post", 0)) * next.weights, next.mean, next.square};
}

constexpr const char* kSignature = "_, i64, T... -> T...";

const bool kRegistered = RegisterOnnxOps({
    {"ai.onnx.preview.training.Adagrad", 1, kSignature, "decay_factor epsilon norm_coefficient",
     Optimizer(1, Adagrad)},
    {"ai.onnx.preview.training.Momentum", 1, kSignature, "alpha beta mode norm_coefficient",
     Optimizer(1, Momentum)},
    {"ai.onnx.preview.training.Adam", 1, kSignature,
     "alpha beta epsilon norm_coefficient norm_coefficient_post", Optimizer(2, Adam)},
});

}  // namespace
}  // namespace sluice::onnx
