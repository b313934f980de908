// The optimisers' steps. Each takes its variables first, and gives their new values.

#include <array>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/math.h"
#include "ops/type_rules.h"

namespace sluice::tensorflow {
namespace {

// The inputs, which are all like the variable but for the scalars in [first_scalar, last_scalar].
// An op may have one more scalar, at `stray`.
template <size_t kCount>
std::array<Value, kCount> Operands(const Expansion& op, size_t first_scalar, size_t last_scalar,
                                   size_t stray = kCount) {
  RequireDType(op[0].type(), Accepts::kFloats, "the variable");
  std::array<Value, kCount> operands;
  for (size_t i = 0; i < kCount; ++i) {
    const bool is_scalar = (i >= first_scalar && i <= last_scalar) || i == stray;
    operands[i] = OfSizes(op[i], is_scalar ? Dims() : SizesOf(op[0]), "input " + std::to_string(i));
  }
  return operands;
}

bool IsNesterov(const Expansion& op) { return op.attributes.GetOr("use_nesterov", false); }

// Moves an average a share of `1 - decay` towards `x`.
Value Decayed(Value average, Value x, Value decay) {
  return average + ((x - average) * (1 - decay));
}

Value GradientDescent(const Expansion& op) {
  const auto [w, rate, g] = Operands<3>(op, 1, 1);
  return w - (g * rate);
}

Values Momentum(const Expansion& op) {
  const auto [w, old, rate, g, momentum] = Operands<5>(op, 2, 2, 4);
  const Value sum = (old * momentum) + g;
  return std::vector{w - (IsNesterov(op) ? (g * rate) + (sum * momentum * rate) : sum * rate), sum};
}

Values KerasMomentum(const Expansion& op) {
  const auto [w, old, rate, g, momentum] = Operands<5>(op, 2, 2, 4);
  const Value speed = (old * momentum) - (g * rate);
  return std::vector{w + (IsNesterov(op) ? (speed * momentum) - (g * rate) : speed), speed};
}

Value SumOfSquares(const Expansion& op, Value old, Value g) {
  return op.attributes.GetOr("update_slots", true) ? old + Square(g) : old;
}

Values Adagrad(const Expansion& op) {
  const auto [w, old, rate, g] = Operands<4>(op, 2, 2);
  const Value sum = SumOfSquares(op, old, g);
  return std::vector{w - (g * rate * Rsqrt(sum)), sum};
}

Values AdagradV2(const Expansion& op) {
  const auto [w, old, rate, epsilon, g] = Operands<5>(op, 2, 3);
  const Value sum = SumOfSquares(op, old, g);
  return std::vector{w - (g * rate / (Sqrt(sum) + epsilon)), sum};
}

Values Adadelta(const Expansion& op) {
  const auto [w, old_squares, old_steps, rate, decay, epsilon, g] = Operands<7>(op, 3, 5);
  const Value squares = Decayed(old_squares, Square(g), decay);
  const Value step = Sqrt(old_steps + epsilon) * Rsqrt(squares + epsilon) * g;
  return std::vector{w - (step * rate), squares, Decayed(old_steps, Square(step), decay)};
}

Values Adam(const Expansion& op) {
  const auto [w, old_m, old_v, power1, power2, rate, beta1, beta2, epsilon, g] =
      Operands<10>(op, 3, 8);
  const Value m = Decayed(old_m, g, beta1);
  const Value v = Decayed(old_v, Square(g), beta2);
  const Value direction = IsNesterov(op) ? (g * (1 - beta1)) + (beta1 * m) : m;
  const Value corrected_rate = rate * Sqrt(1 - power2) / (1 - power1);
  return std::vector{w - (direction * corrected_rate / (Sqrt(v) + epsilon)), m, v};
}

Values AdaMax(const Expansion& op) {
  const auto [w, old_m, old_v, power1, rate, beta1, beta2, epsilon, g] = Operands<9>(op, 3, 7);
  const Value m = Decayed(old_m, g, beta1);
  const Value v = Maximum(beta2 * old_v, Abs(g));
  return std::vector{w - (rate / (1 - power1) * (m / (v + epsilon))), m, v};
}

Values RmsProp(const Expansion& op) {
  const auto [w, old_squares, old_step, rate, decay, momentum, epsilon, g] = Operands<8>(op, 3, 6);
  const Value squares = Decayed(old_squares, Square(g), decay);
  const Value step = (old_step * momentum) + (g * rate / Sqrt(squares + epsilon));
  return std::vector{w - step, squares, step};
}

Values CenteredRmsProp(const Expansion& op) {
  const auto [w, old_mean, old_squares, old_step, rate, decay, momentum, epsilon, g] =
      Operands<9>(op, 4, 7);
  const Value mean = Decayed(old_mean, g, decay);
  const Value squares = Decayed(old_squares, Square(g), decay);
  const Value step = (old_step * momentum) + (g * rate / Sqrt(squares - Square(mean) + epsilon));
  return std::vector{w - step, mean, squares, step};
}

constexpr Access kUpdate = Access::kUpdate;

const bool kRegistered = RegisterTensorFlowOps({
    {"ApplyGradientDescent ResourceApplyGradientDescent", "T, T, T -> T", GradientDescent, kUpdate},
    {"ApplyMomentum ResourceApplyMomentum", "T, T, T, T, T -> T, T", Momentum, kUpdate},
    {"ResourceApplyKerasMomentum", "T, T, T, T, T -> T, T", KerasMomentum, kUpdate},
    {"ApplyAdagrad ResourceApplyAdagrad", "T, T, T, T -> T, T", Adagrad, kUpdate},
    {"ApplyAdagradV2 ResourceApplyAdagradV2", "T, T, T, T, T -> T, T", AdagradV2, kUpdate},
    {"ApplyAdadelta ResourceApplyAdadelta", "T, T, T, T, T, T, T -> T, T, T", Adadelta, kUpdate},
    {"ApplyAdam ResourceApplyAdam", "T, T, T, T, T, T, T, T, T, T -> T, T, T", Adam, kUpdate},
    {"ApplyAdaMax ResourceApplyAdaMax", "T, T, T, T, T, T, T, T, T -> T, T, T", AdaMax, kUpdate},
    {"ApplyRMSProp ResourceApplyRMSProp", "T, T, T, T, T, T, T, T -> T, T, T", RmsProp, kUpdate},
    {"ApplyCenteredRMSProp ResourceApplyCenteredRMSProp", "T, T, T, T, T, T, T, T, T -> T, T, T, T",
     CenteredRmsProp, kUpdate},
});

}  // namespace
}  // namespace sluice::tensorflow
