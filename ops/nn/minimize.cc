// A training step: gradients, clipping, and the writes to the variables and to what goes with them.

#include <algorithm>

#include "frontend/dependencies.h"
#include "frontend/effects.h"
#include "frontend/hash_tables.h"
#include "frontend/node_store.h"
#include "ops/assignment.h"
#include "ops/autodiff/gradient_paths.h"
#include "ops/autodiff/layer_updates.h"
#include "ops/autodiff/sparse_rows.h"
#include "ops/gradients.h"
#include "ops/math.h"
#include "ops/mirroring.h"
#include "ops/nn/layer_builder.h"
#include "ops/nn/optimizers.h"
#include "ops/nn/step_gradients.h"
#include "ops/nn/update_rule.h"
#include "ops/reduction.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

using internal::AssignInOrder;
using internal::ReadInOrder;

TensorType InferGlobalNorm(const Inference& op) {
  DType dtype = kF32;
  for (const TensorType& input : op.inputs) {
    RequireDType(input, Accepts::kFloats);
    dtype = std::max(dtype, input.dtype);
  }
  return {dtype, {}};
}

Value ExpandGlobalNorm(const Expansion& op) {
  const DType dtype = std::ranges::count(op.inputs, kF64, &Value::dtype) > 0 ? kF64 : kF32;
  Value total = op.Constant(Tensor::Zeros(dtype, {}));
  for (const Value input : op.inputs) {
    const std::optional<autodiff::SparseRows> sparse = autodiff::AsRows(input);
    total += Sum(Square(Cast(sparse ? sparse->values : input, dtype)));
  }
  return Sqrt(total);
}

const OpDef& kGlobalNorm =
    RegisterOp({.name = "GlobalNorm", .infer = InferGlobalNorm, .expand = ExpandGlobalNorm});

// It passes its inputs on, and is how `GradientsOf` finds them.
const OpDef& kStepGradients = RegisterOp(
    {.name = "StepGradients",
     .infer = [](const Inference& op) { return std::vector(op.inputs.begin(), op.inputs.end()); },
     .expand =
         [](const Expansion& op) { return std::vector(op.inputs.begin(), op.inputs.end()); }});

std::vector<Value> StepGradients(Value loss, const std::vector<Variable>& variables,
                                 Location location) {
  std::vector<Value> gradients = Gradients(loss, variables, location);
  if (IsMirrored(Graph::Of(loss))) gradients = AllReduceMean(gradients, location);
  std::vector<std::string> names;
  for (const Variable& variable : variables) names.push_back(variable.name());
  return ApplyMany(kStepGradients, {gradients.begin(), gradients.end()}, {{"variables", names}},
                   static_cast<int>(names.size()), location);
}

void ClipTogether(std::vector<Value>& gradients, double limit, Location location) {
  const Value share =
      Div(limit, Maximum(GlobalNorm(gradients, location), limit, location), location);
  // With the scalar on the right, `AsRows` still sees a sparse gradient.
  for (Value& gradient : gradients)
    gradient = Mul(gradient, Cast(share, gradient.dtype(), location), location);
}

void CheckLoss(Value loss) {
  RequireDType(loss.type(), Accepts::kFloats, "the loss");
  if (loss.shape().Admits({})) return;
  throw Error(Diagnostic{.code = "shape-mismatch",
                         .message = "the loss must be a scalar, but is " + ToString(loss.type()),
                         .help = "reduce it with `Mean` or `Sum`"});
}

void CheckTrainable(const NodeStore& store, const Variable& variable) {
  store.CheckUsable(variable.at_start());
  if (variable.trainable()) return;
  throw Error(
      Diagnostic{.code = "invalid-argument",
                 .message = "`" + variable.name() + "` is not trainable",
                 .subjects = {SubjectOf(*variable.node(), ToString(variable.type()))},
                 .help = "`TrainableVariables` leaves out moving averages and other state"});
}

// Each once.
std::vector<Variable> Reached(Value loss, const std::vector<Variable>& variables) {
  if (variables.empty()) {
    throw Error(Diagnostic{
        .code = "invalid-argument",
        .message = "there are no variables to optimise",
        .help = "the list is empty; a scope has variables only once its layers have been applied"});
  }
  for (const Variable& variable : variables) CheckTrainable(*loss.node()->store, variable);
  const std::vector<bool> reaches = Reaches(loss, {variables.begin(), variables.end()});
  HashSet<const Node*> seen;
  std::vector<Variable> reached;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (reaches[i] && seen.insert(variables[i].node()).second) reached.push_back(variables[i]);
  }
  if (!reached.empty()) return reached;
  std::vector<Value> sources;
  for (const Variable& variable : variables) sources.push_back(variable.at_start());
  throw Error(autodiff::ExplainNoGradient(loss, "the loss", sources));
}

Value CountOneMore(const Variable& count, Location location) {
  return AssignInOrder(count, Add(ReadInOrder(count, location), 1, location), location);
}

// The writes to the variables and to their slots.
std::vector<Effect> ApplyRule(nn::LayerBuilder& layer, const nn::UpdateRule& rule, Value rate,
                              const std::vector<Variable>& variables,
                              const std::vector<Value>& gradients, Location location) {
  std::optional<Value> corrected_rate;
  if (rule.corrected_rate != nullptr) {
    const Value count = CountOneMore(layer.State("steps", kI64, {}), location);
    corrected_rate = Apply(*rule.corrected_rate, {rate, count}, rule.attributes, location);
  }
  Attributes attributes = rule.attributes;
  attributes.Set("slots", std::ssize(rule.slots));
  std::vector<Effect> writes;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Variable& variable = variables[i];
    const Scope scope(layer.graph(), variable.name());
    std::vector<Variable> changed = {variable};
    std::vector<Operand> inputs = {ReadInOrder(variable, location), gradients[i], rate};
    for (const auto& [name, initial] : rule.slots) {
      changed.push_back(
          layer.State(name, nn::UpdateDType(variable.dtype()), variable.shape().sizes(), initial));
      inputs.emplace_back(ReadInOrder(changed.back(), location));
    }
    if (corrected_rate) inputs.emplace_back(*corrected_rate);
    const std::vector<Value> results =
        ApplyMany(*rule.op, inputs, attributes, static_cast<int>(changed.size()), location);
    for (size_t j = 0; j < changed.size(); ++j)
      writes.emplace_back(AssignInOrder(changed[j], results[j], location));
  }
  return writes;
}

}  // namespace

LearningRate::LearningRate(double rate)
    : at_([=](Value step, Location location) {
        nn::RequireNotNegative(rate, "the learning rate");
        return Graph::Of(step).Constant(rate, location);
      }) {}

LearningRate::LearningRate(Value rate) : at_([=](Value, Location) { return rate; }) {}

LearningRate::LearningRate(Variable rate)
    : at_([=](Value, Location location) { return rate.Read(location); }) {}

Optimizer::Optimizer(LearningRate rate, nn::UpdateRule rule)
    : rate_(std::move(rate)), rule_(std::make_shared<nn::UpdateRule>(std::move(rule))) {}

Effect Optimizer::Minimize(Value loss, const MinimizeOptions& options, Location location) const {
  return Minimize(loss, Graph::Of(loss).TrainableVariables(), options, location);
}

Effect Optimizer::Minimize(Value loss, const VariableList& variables,
                           const MinimizeOptions& options, Location location) const {
  return nn::BuildLayer({rule_->stem}, {loss}, location, [&](nn::LayerBuilder& layer) {
    rule_->check();
    CheckLoss(loss);
    if (options.clip_norm) nn::RequirePositiveNumber(*options.clip_norm, "`clip_norm`");
    const std::vector<Variable> trained = Reached(loss, variables.variables());

    const Variable global_step = GlobalStep(layer.graph(), location);
    if (global_step.dtype() == DType::kUnknown) return global_step.at_start();
    const Value rate = rate_.at_(ReadInOrder(global_step, location), location);
    NodeStore::Of(layer.graph()).CheckUsable(rate);
    if (rate.dtype() == DType::kUnknown) return rate;
    RequireDType(rate.type(), Accepts::kFloats, "the learning rate");
    nn::RequireRank(rate.type(), 0, "a scalar", "the learning rate");

    std::vector<Value> gradients = StepGradients(loss, trained, location);
    if (options.clip_norm) ClipTogether(gradients, *options.clip_norm, location);
    std::vector<Effect> effects =
        ApplyRule(layer, *rule_, Cast(rate, kF64, location), trained, gradients, location);
    std::ranges::copy(autodiff::UpdatesFor(loss, trained), std::back_inserter(effects));
    if (options.counts_step) effects.emplace_back(CountOneMore(global_step, location));
    return Group(effects, location).value();
  });
}

std::vector<nn::StepGradient> nn::GradientsOf(Effect step) {
  if (step.value().node() == nullptr) return {};
  const Dependencies needed({step.value()}, {});
  std::vector<StepGradient> gradients;
  for (const Node* node : needed.NodesIn(nullptr)) {
    if (node->op != &kStepGradients) continue;
    int index = 0;
    for (const std::string& name : node->attributes.Get<std::vector<std::string>>("variables"))
      gradients.push_back({Variable(node->store->Find(name)), {node, index++}});
  }
  return gradients;
}

Value GlobalNorm(const std::vector<Value>& values, Location location) {
  return Apply(kGlobalNorm, {values.begin(), values.end()}, {}, location);
}

}  // namespace sluice
