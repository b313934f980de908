// Losses, metrics, learning rates and optimisers.

#include "python/native/define.h"
#include "python/native/module.h"

namespace sluice::python {

template <>
struct Converter<LearningRate> {
  static std::string Annotation() {
    return "float | Value | collections.abc.Callable[[Value], Value]";
  }
  static LearningRate From(nb::handle object, const Origin& origin) {
    if (const auto* held = InstanceOf<HeldVariable>(object)) return held->variable();
    if (const auto* held = InstanceOf<Held<Value>>(object)) return held->handle;
    if (PyCallable_Check(object.ptr()) != 0) return Convert<Schedule>(object, origin);
    return Convert<double>(object, origin);
  }
};

namespace {

struct BoundSchedule {
  Schedule function;
};

Held<Metric> Hold(const Metric& metric) { return {Graph::Of(RequireSound(metric.update)), metric}; }

void BindLosses(nb::module_& module) {
  for (const auto& [name, loss] :
       {std::pair("squared_error", &SquaredError), std::pair("absolute_error", &AbsoluteError),
        std::pair("mean_squared_error", &MeanSquaredError),
        std::pair("mean_absolute_error", &MeanAbsoluteError)})
    DefineOp(module, name, loss, "predictions"_a, "targets"_a);
  DefineOp(module, "huber", Huber, "predictions"_a, "targets"_a, "delta"_a = 1.0);
  DefineOp(module, "sigmoid_cross_entropy", SigmoidCrossEntropy, "logits"_a, "targets"_a);
  DefineOp(module, "hinge", Hinge, "scores"_a, "targets"_a, "The targets are -1 or 1.");
  DefineOp(module, "kl_divergence", KlDivergence, "logits"_a, "targets"_a);
  DefineOp(module, "l1_penalty", L1Penalty, "variables"_a, "weight"_a);
  DefineOp(module, "l2_penalty", L2Penalty, "variables"_a, "weight"_a);
}

template <auto kMetric>
Held<Metric> Comparing(Value predicted, Value actual, Location location) {
  return Hold(kMetric(predicted, actual, location));
}

void BindMetrics(nb::module_& module) {
  using Self = const Held<Metric>&;
  nb::class_<Held<Metric>>(module, "Metric", "A measure that adds up over many runs.")
      .def_prop_ro("value", [](Self self) { return self.handle.value; })
      .def_prop_ro("update", [](Self self) { return self.handle.update; })
      .def_prop_ro("reset", [](Self self) { return self.handle.reset; });
  DefineOp(
      module, "streaming_mean",
      [](Value values, std::optional<Value> weights) {
        return Hold(weights ? StreamingMean(values, *weights) : StreamingMean(values));
      },
      "values"_a, "weights"_a = nb::none());
  DefineOp(module, "streaming_accuracy", Comparing<StreamingAccuracy>, "logits"_a, "labels"_a);
  DefineOp(module, "streaming_precision", Comparing<StreamingPrecision>, "predicted"_a, "actual"_a);
  DefineOp(module, "streaming_recall", Comparing<StreamingRecall>, "predicted"_a, "actual"_a);
  DefineOp(
      module, "streaming_auc",
      [](Value probabilities, Value actual, int64_t bins) {
        return Hold(StreamingAuc(probabilities, actual, bins));
      },
      "probabilities"_a, "actual"_a, "bins"_a = 200);
}

void BindSchedules(nb::module_& module) {
  nb::class_<BoundSchedule> schedule(module, "Schedule", "A learning rate that follows the step.");
  DefineOp(
      schedule, "__call__",
      [](const BoundSchedule& self, Value step) { return self.function(step); }, "step"_a);
  DefineOp(module, "global_step", GlobalStep, "graph"_a, "The variable that optimisers count up.");
  Define(
      module, "exponential_decay",
      [](double rate, int64_t steps, double factor, Staircase staircase) {
        return BoundSchedule{ExponentialDecay(rate, steps, factor, staircase)};
      },
      "rate"_a, "steps"_a, "factor"_a, nb::kw_only(), "staircase"_a = false);
  Define(
      module, "cosine_decay",
      [](double rate, int64_t steps, int64_t warmup_steps, double final_rate) {
        return BoundSchedule{CosineDecay(rate, steps, {warmup_steps, final_rate})};
      },
      "rate"_a, "steps"_a, nb::kw_only(), "warmup_steps"_a = 0, "final_rate"_a = 0.0);
  Define(
      module, "polynomial_decay",
      [](double rate, int64_t steps, double power, int64_t warmup_steps, double final_rate) {
        return BoundSchedule{PolynomialDecay(rate, steps, power, {warmup_steps, final_rate})};
      },
      "rate"_a, "steps"_a, "power"_a = 1.0, nb::kw_only(), "warmup_steps"_a = 0,
      "final_rate"_a = 0.0);
  Define(
      module, "piecewise_constant",
      [](const Dims& boundaries, const std::vector<double>& rates) {
        return BoundSchedule{PiecewiseConstant(boundaries, rates)};
      },
      "boundaries"_a, "rates"_a);
}

Effect Minimize(const Optimizer& self, Value loss, const std::optional<VariableList>& variables,
                std::optional<double> clip_norm, bool counts_step) {
  const MinimizeOptions options = {clip_norm, counts_step};
  return variables ? self.Minimize(loss, *variables, options) : self.Minimize(loss, options);
}

void BindOptimizers(nb::module_& module) {
  using Rate = const LearningRate&;
  nb::class_<Optimizer> optimizer(module, "Optimizer");
  DefineOp(optimizer, "minimize", Minimize, "loss"_a, "variables"_a = nb::none(), nb::kw_only(),
           "clip_norm"_a = nb::none(), "counts_step"_a = true,
           "One step on the trainable variables that `loss` reaches, or on those of `variables`.");
  DefineOp(module, "global_norm", GlobalNorm, "values"_a);

  DefineClass<Optimizer>(
      module, "SGD", "Gradient descent.", [](Rate rate) { return SGD(rate); }, "rate"_a);
  DefineClass<Optimizer>(
      module, "Momentum", "Gradient descent with momentum.",
      [](Rate rate, double momentum, bool nesterov) {
        return Momentum(rate, {momentum, nesterov});
      },
      "rate"_a, nb::kw_only(), "momentum"_a = MomentumOptions().momentum, "nesterov"_a = false);
  const AdagradOptions adagrad;
  DefineClass<Optimizer>(
      module, "Adagrad", "Steps that shrink with the sum of the squared gradients.",
      [](Rate rate, double initial, double epsilon) { return Adagrad(rate, {initial, epsilon}); },
      "rate"_a, nb::kw_only(), "initial_accumulator"_a = adagrad.initial_accumulator,
      "epsilon"_a = adagrad.epsilon);
  const RMSPropOptions rms;
  DefineClass<Optimizer>(
      module, "RMSProp", "Steps that are scaled by a moving average of the squared gradients.",
      [](Rate rate, double rho, double momentum, double epsilon, bool centered) {
        return RMSProp(rate, {rho, momentum, epsilon, centered});
      },
      "rate"_a, nb::kw_only(), "rho"_a = rms.rho, "momentum"_a = rms.momentum,
      "epsilon"_a = rms.epsilon, "centered"_a = rms.centered);
  const AdamOptions adam;
  DefineClass<Optimizer>(
      module, "Adam", "Steps from moving averages of the gradients and of their squares.",
      [](Rate rate, double beta1, double beta2, double epsilon) {
        return Adam(rate, {beta1, beta2, epsilon});
      },
      "rate"_a, nb::kw_only(), "beta1"_a = adam.beta1, "beta2"_a = adam.beta2,
      "epsilon"_a = adam.epsilon);
  DefineClass<Optimizer>(
      module, "AdamW", "Adam, after each variable has lost `rate * weight_decay` of itself.",
      [](Rate rate, double weight_decay, double beta1, double beta2, double epsilon) {
        return AdamW(rate, weight_decay, {beta1, beta2, epsilon});
      },
      "rate"_a, "weight_decay"_a = 0.004, nb::kw_only(), "beta1"_a = adam.beta1,
      "beta2"_a = adam.beta2, "epsilon"_a = adam.epsilon);
}

}  // namespace

void BindTraining(nb::module_& module) {
  BindLosses(module);
  BindMetrics(module);
  BindSchedules(module);
  BindOptimizers(module);
}

}  // namespace sluice::python
