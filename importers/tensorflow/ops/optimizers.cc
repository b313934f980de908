// The optimisers' steps. Each takes its variables first, and gives their new values.

#include <array>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/adam.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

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
    operands[i] =
        OfSizes(op[i], is_scalar ? Sizes() : SizesOf(op[0]), "input " + std::to_string(i));
  }
  return operands;
}

bool IsNesterov(const Expansion& op) { return op.attributes.GetOr("use_nesterov", false); }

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
  const Value squares = MovingAverage(old_squares, Square(g), decay);
  const Value step = Sqrt(old_steps + epsilon) * Rsqrt(squares + epsilon) * g;
  return std::vector{w - (step * rate), squares, MovingAverage(old_steps, Square(step), decay)};
}

Values Adam(const Expansion& op) {
  const auto [w, m, v, power1, power2, rate, beta1, beta2, epsilon, g] = Operands<10>(op, 3, 8);
  const AdamState next =
      AdamStep({w, m, v}, g, AdamRate(rate, power1, power2), beta1, beta2, epsilon, IsNesterov(op));
  return std::vector{next.weights, next.mean, next.square};
}

Values AdaMax(const Expansion& op) {
  const auto [w, old_m, old_v, power1, rate, beta1, beta2, epsilon, g] = Operands<9>(op, 3, 7);
  const Value m = MovingAverage(old_m, g, beta1);
  const Value v = Maximum(beta2 * old_v, Abs(g));
  return std::vector{w - (rate / (1 - power1) * (m / (v + epsilon))), m, v};
}

Values RmsProp(const Expansion& op) {
  const auto [w, old_squares, old_step, rate, decay, momentum, epsilon, g] = Operands<8>(op, 3, 6);
  const Value squares = MovingAverage(old_squares, Square(g), decay);
  const Value step = (old_step * momentum) + (g * rate / Sqrt(squares + epsilon));
  return std::vector{w - step, squares, step};
}

Values CenteredRmsProp(const Expansion& op) {
  const auto [w, old_mean, old_squares, old_step, rate, decay, momentum, epsilon, g] =
      Operands<9>(op, 4, 7);
  const Value mean = MovingAverage(old_mean, g, decay);
  const Value squares = MovingAverage(old_squares, Square(g), decay);
  const Value step = (old_step * momentum) + (g * rate / Sqrt(squares - Square(mean) + epsilon));
  return std::vector{w - step, mean, squares, step};
}

Values AdamWithAmsgrad(const Expansion& op) {
  const auto [w, m, v, peak, power1, power2, rate, beta1, beta2, epsilon, g] =
      Operands<11>(op, 4, 9);
  const AdamState next =
      AdamStep({w, m, v, peak}, g, AdamRate(rate, power1, power2), beta1, beta2, epsilon);
  return std::vector{next.weights, next.mean, next.square, next.peak};
}

// Moves `x` towards zero by `amount`, and no further.
Value Shrunk(Value x, Value amount) { return x - Clip(x, -amount, amount); }

// The second version has one more setting, before the last.
Values Ftrl(const Expansion& op) {
  const auto [w, old_squares, old_linear, g, rate, l1, l2] = Operands<7>(op, 4, 6);
  const Value power = -OfRank(op.inputs.back(), 0, "the power");
  const Value pull = op.inputs.size() > 8 ? g + (2 * OfRank(op[7], 0, "the shrinkage") * w) : g;
  const Value squares = old_squares + Square(g);
  const Value growth = Pow(squares, power) - Pow(old_squares, power);
  if (op.attributes.GetOr("multiply_linear_by_lr", false)) {
    const Value linear = old_linear + ((pull * rate) - (growth * w));
    return std::vector{-Shrunk(linear, l1 * rate) / (Pow(squares, power) + (2 * l2 * rate)),
                       squares, linear};
  }
  const Value linear = old_linear + (pull - (growth / rate * w));
  return std::vector{-Shrunk(linear, l1) / ((Pow(squares, power) / rate) + (2 * l2)), squares,
                     linear};
}

Value ProximalStep(Value w, Value g, Value rate, Value l1, Value l2) {
  return Shrunk(w - (g * rate), rate * Maximum(l1, 0)) / (1 + (l2 * rate));
}

Value ProximalGradientDescent(const Expansion& op) {
  const auto [w, rate, l1, l2, g] = Operands<5>(op, 1, 3);
  return ProximalStep(w, g, rate, l1, l2);
}

Values ProximalAdagrad(const Expansion& op) {
  const auto [w, old, rate, l1, l2, g] = Operands<6>(op, 2, 4);
  const Value sum = old + Square(g);
  return std::vector{ProximalStep(w, g, rate * Rsqrt(sum), l1, l2), sum};
}

Values AdagradDualAveraging(const Expansion& op) {
  const auto [w, old_sum, old_squares, g, rate, l1, l2] = Operands<7>(op, 4, 6);
  const Value steps = Cast(OfRank(op[7], 0, "the step"), w.dtype());
  const Value sum = old_sum + g;
  const Value squares = old_squares + Square(g);
  return std::vector{
      -rate * Shrunk(sum, Maximum(l1, 0) * steps) / ((l2 * steps * rate) + Sqrt(squares)), sum,
      squares};
}

template <bool kAsPower>
Values SignAgreement(const Expansion& op) {
  const auto [w, old, rate, base, decay, beta, g] = Operands<7>(op, 2, 5);
  const Value m = MovingAverage(old, g, beta);
  const Value agreement = decay * Sign(g) * Sign(m);
  return std::vector{w - (rate * (kAsPower ? Exp(base * agreement) : base + agreement) * g), m};
}

// A step on some rows of the first `count` inputs. Input `gradient` has a row for each, and the one
// after it their indices. These may repeat, so the rows take their steps in turn.
auto Sparse(const std::function<Values(const Expansion&)>& step, size_t count, size_t gradient) {
  return [=](const Expansion& op) -> Values {
    const Value indices = OfRank(op[gradient + 1], 1, "the indices");
    RequireDType(indices.type(), Accepts::kIntegers, "the indices");
    RequireMinimumRank(op[0].type(), 1, "the variable");
    Dims sizes = SizesOf(op[0]);
    const int64_t rows = std::exchange(sizes[0], indices.shape()[0].size());
    const int64_t width = Product(sizes, 1, sizes.size());
    OfSizes(op[gradient], sizes, "the gradient");
    primitive::AssertInRange(indices, rows);
    Values tables;
    for (const Value variable : op.inputs.first(count))
      tables.push_back(
          primitive::Reshape(OfSizes(variable, SizesOf(op[0]), "a slot"), {rows, width}));
    if (sizes[0] == 0 || rows == 0)
      return std::vector(op.inputs.begin(), op.inputs.begin() + count);

    const auto row_of = [](Value table, int64_t columns, Value position) {
      const Value all = primitive::Reshape(table, {1, 1, table.shape()[0].size(), columns});
      return primitive::Reshape(primitive::Gather(all, primitive::Reshape(position, {1, 1})),
                                {1, columns});
    };
    primitive::LoopBuilder loop(op.Constant(true));
    const Value row = primitive::Reshape(Cast(row_of(indices, 1, loop.iteration()), kI64), {1});
    std::vector inputs(op.inputs.begin(), op.inputs.end());
    inputs[gradient] = row_of(op[gradient], width, loop.iteration());
    inputs.erase(inputs.begin() + gradient + 1);
    for (size_t i = 0; i < count; ++i) {
      tables[i] = loop.Carry(tables[i]);
      inputs[i] = row_of(tables[i], width, row);
    }
    const Values results = step({{inputs, op.attributes}, op.store});
    for (size_t i = 0; i < count; ++i)
      loop.SetSuccessor(tables[i],
                        primitive::Scatter(tables[i], row, results[i], Combine::kReplace));
    loop.Finish(loop.iteration() + 1 < sizes[0]);
    for (Value& table : tables) table = primitive::Reshape(loop.ResultOf(table), SizesOf(op[0]));
    return tables;
  };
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
    {"ApplyFtrl ResourceApplyFtrl", "T, T, T, T, T, T, T, T -> T, T, T", Ftrl, kUpdate},
    {"ApplyFtrlV2 ResourceApplyFtrlV2", "T, T, T, T, T, T, T, T, T -> T, T, T", Ftrl, kUpdate},
    {"ApplyProximalGradientDescent ResourceApplyProximalGradientDescent", "T, T, T, T, T -> T",
     ProximalGradientDescent, kUpdate},
    {"ApplyProximalAdagrad ResourceApplyProximalAdagrad", "T, T, T, T, T, T -> T, T",
     ProximalAdagrad, kUpdate},
    {"ApplyAdagradDA ResourceApplyAdagradDA", "T, T, T, T, T, T, T, i64 -> T, T, T",
     AdagradDualAveraging, kUpdate},
    {"ApplyAddSign ResourceApplyAddSign", "T, T, T, T, T, T, T -> T, T", SignAgreement<false>,
     kUpdate},
    {"ApplyPowerSign ResourceApplyPowerSign", "T, T, T, T, T, T, T -> T, T", SignAgreement<true>,
     kUpdate},
    {"ResourceApplyAdamWithAmsgrad", "T, T, T, T, T, T, T, T, T, T, T -> T, T, T, T",
     AdamWithAmsgrad, kUpdate},

    {"SparseApplyMomentum ResourceSparseApplyMomentum", "T, T, T, T, Tindices, T -> T, T",
     Sparse(Momentum, 2, 3), kUpdate},
    {"ResourceSparseApplyKerasMomentum", "T, T, T, T, Tindices, T -> T, T",
     Sparse(KerasMomentum, 2, 3), kUpdate},
    {"SparseApplyAdagrad ResourceSparseApplyAdagrad", "T, T, T, T, Tindices -> T, T",
     Sparse(Adagrad, 2, 3), kUpdate},
    {"SparseApplyAdagradV2 ResourceSparseApplyAdagradV2", "T, T, T, T, T, Tindices -> T, T",
     Sparse(AdagradV2, 2, 4), kUpdate},
    {"SparseApplyAdadelta ResourceSparseApplyAdadelta", "T, T, T, T, T, T, T, Tindices -> T, T, T",
     Sparse(Adadelta, 3, 6), kUpdate},
    {"SparseApplyRMSProp ResourceSparseApplyRMSProp", "T, T, T, T, T, T, T, T, Tindices -> T, T, T",
     Sparse(RmsProp, 3, 7), kUpdate},
    {"SparseApplyCenteredRMSProp ResourceSparseApplyCenteredRMSProp",
     "T, T, T, T, T, T, T, T, T, Tindices -> T, T, T, T", Sparse(CenteredRmsProp, 4, 8), kUpdate},
    {"SparseApplyFtrl ResourceSparseApplyFtrl", "T, T, T, T, Tindices, T, T, T, T -> T, T, T",
     Sparse(Ftrl, 3, 3), kUpdate},
    {"SparseApplyFtrlV2 ResourceSparseApplyFtrlV2",
     "T, T, T, T, Tindices, T, T, T, T, T -> T, T, T", Sparse(Ftrl, 3, 3), kUpdate},
    {"SparseApplyProximalGradientDescent ResourceSparseApplyProximalGradientDescent",
     "T, T, T, T, T, Tindices -> T", Sparse(ProximalGradientDescent, 1, 4), kUpdate},
    {"SparseApplyProximalAdagrad ResourceSparseApplyProximalAdagrad",
     "T, T, T, T, T, T, Tindices -> T, T", Sparse(ProximalAdagrad, 2, 5), kUpdate},
    {"SparseApplyAdagradDA ResourceSparseApplyAdagradDA",
     "T, T, T, T, Tindices, T, T, T, i64 -> T, T, T", Sparse(AdagradDualAveraging, 3, 3), kUpdate},
});

}  // namespace
}  // namespace sluice::tensorflow
