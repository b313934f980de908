// A training step: gradients, clipping, and the writes to the variables and to what goes with them.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "frontend/dependencies.h"
#include "frontend/effects.h"
#include "frontend/node_store.h"
#include "frontend/run_checks.h"
#include "ops/assignment.h"
#include "ops/autodiff/gradient_paths.h"
#include "ops/autodiff/gradients.h"
#include "ops/autodiff/layer_updates.h"
#include "ops/autodiff/sparse_rows.h"
#include "ops/mirroring.h"
#include "ops/nn/layer_builder.h"
#include "ops/nn/optimizers.h"
#include "ops/nn/step_gradients.h"
#include "ops/nn/update_rule.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice {
namespace {

constexpr Attr<std::vector<std::string>> kBlockedAttr("blocked", Presence::kOptional);
constexpr Attr<std::string> kLossAttr("loss", Presence::kOptional);
constexpr Attr<int64_t> kLossOutputAttr("loss_output", Presence::kOptional);
constexpr Attr<std::vector<std::string>> kVariablesAttr("variables");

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

const OpDef& kGlobalNorm = RegisterComposite("GlobalNorm", {}, InferGlobalNorm, ExpandGlobalNorm);

// It passes its inputs on, and is how `GradientsOf` finds them.
const OpDef& kStepGradients = RegisterComposite(
    "StepGradients", {kVariablesAttr, kBlockedAttr, kLossAttr, kLossOutputAttr},
    [](const Inference& op) { return std::vector(op.inputs.begin(), op.inputs.end()); },
    [](const Expansion& op) { return std::vector(op.inputs.begin(), op.inputs.end()); });

// `notes` are for `FindUntrained`.
std::vector<Value> StepGradients(std::vector<Value> gradients,
                                 const std::vector<Variable>& variables, Attributes notes,
                                 Location location) {
  if (IsMirrored(Graph::Of(gradients[0]))) gradients = AllReduceMean(gradients, location);
  std::vector<std::string> names;
  for (const Variable& variable : variables) names.push_back(variable.name());
  notes.Set(kVariablesAttr, names);
  return ApplyMany(kStepGradients, {gradients.begin(), gradients.end()}, std::move(notes),
                   static_cast<int>(names.size()), location);
}

// The variables that the loss depends on only through an op with no slope.
Attributes NotesOnBlocked(Value loss, const std::vector<Variable>& listed,
                          const std::vector<Variable>& reached) {
  std::unordered_set<const Node*> seen;
  for (const Variable& variable : reached) seen.insert(variable.node());
  std::vector<Value> others;
  for (const Variable& variable : listed) {
    if (seen.insert(variable.node()).second) others.push_back(variable.at_start());
  }
  std::vector<std::string> names;
  for (const Value blocked : autodiff::BehindFlatOps(loss, others)) names.push_back(blocked.name());
  if (names.empty()) return {};
  return {{kBlockedAttr, names},
          {kLossAttr, loss.node()->name},
          {kLossOutputAttr, int64_t{loss.index()}}};
}

std::vector<Diagnostic> FindUntrained(const Dependencies& needed) {
  std::vector<Diagnostic> warnings;
  for (const Node* node : needed.nodes()) {
    if (node->op != &kStepGradients || !node->attributes.Has(kBlockedAttr)) continue;
    std::vector<Value> blocked;
    for (const std::string& name : node->attributes.Get(kBlockedAttr)) {
      const Node* variable = node->store->Find(name);
      if (variable != nullptr && variable->op->role == Role::kVariable)
        blocked.emplace_back(variable, 0);
    }
    const Node* loss = node->store->Find(node->attributes.Get(kLossAttr));
    const int64_t output = node->attributes.Get(kLossOutputAttr);
    if (blocked.empty() || loss == nullptr || output < 0 || output >= std::ssize(loss->types))
      continue;
    Diagnostic& warning = warnings.emplace_back(
        autodiff::ExplainNoGradient({loss, static_cast<int>(output)}, "the loss", blocked));
    warning.code = "untrained-variable";
    warning.message = "the step leaves " + CountOf(std::ssize(blocked), "variable") +
                      " untrained: " + warning.message;
    warning.help =
        "if that is meant, leave them out of the list, or put `StopGradient` after that op";
  }
  return warnings;
}

[[maybe_unused]] const bool kRegistered = RegisterRunCheck(FindUntrained);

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

void CheckVariables(const NodeStore& store, const std::vector<Variable>& variables) {
  if (variables.empty()) {
    throw Error(Diagnostic{
        .code = "invalid-argument",
        .message = "there are no variables to optimise",
        .help = "the list is empty; a scope has variables only once its layers have been applied"});
  }
  for (const Variable& variable : variables) CheckTrainable(store, variable);
}

void CheckGradients(const std::vector<Value>& gradients, const std::vector<Variable>& variables) {
  if (gradients.size() != variables.size()) {
    Fail("invalid-argument", "there are %s for %s", CountOf(std::ssize(gradients), "gradient"),
         CountOf(std::ssize(variables), "variable"));
  }
  std::unordered_set<const Node*> seen;
  for (size_t i = 0; i < variables.size(); ++i) {
    const std::string name = "`" + variables[i].name() + "`";
    if (!seen.insert(variables[i].node()).second)
      Fail("invalid-argument", "%s is listed twice", name);
    RequireSameDType(std::array{variables[i].type(), gradients[i].type()});
    nn::RequireSameShape(variables[i].type(), name, gradients[i].type(), "its gradient");
  }
}

// Each once.
std::vector<Variable> Reached(Value loss, const std::vector<Variable>& variables) {
  const std::vector<bool> reaches = Reaches(loss, {variables.begin(), variables.end()});
  std::unordered_set<const Node*> seen;
  std::vector<Variable> reached;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (reaches[i] && seen.insert(variables[i].node()).second) reached.push_back(variables[i]);
  }
  if (!reached.empty()) return reached;
  std::vector<Value> sources;
  for (const Variable& variable : variables) sources.push_back(variable.at_start());
  throw Error(autodiff::ExplainNoGradient(loss, "the loss", sources));
}

}  // namespace

// The writes of one step, to the variables and to what goes with them.
class Optimizer::StepBuilder {
 public:
  StepBuilder(const Optimizer& optimizer, nn::LayerBuilder& layer, const MinimizeOptions& options,
              Location location)
      : rule_(*optimizer.rule_), layer_(layer), options_(options), location_(location) {
    rule_.check();
    if (options.clip_norm) nn::RequirePositiveNumber(*options.clip_norm, "`clip_norm`");
    nn::RequirePositive(options.accumulate, "the number of runs to accumulate");
    global_step_ = GlobalStep(layer.graph(), location);
    if (global_step_.dtype() == DType::kUnknown) poison_ = global_step_.at_start();
    settings_.push_back({RateOf(optimizer.rate_)});
    for (const VariableGroup& group : options.groups) AddGroup(group);
  }

  // A setting that is in error, if there is one.
  const std::optional<Value>& poison() const { return poison_; }

  // `gradients` come from `StepGradients`.
  std::vector<Effect> Build(const std::vector<Variable>& variables,
                            std::vector<Value> gradients) && {
    if (options_.accumulate > 1) Accumulate(variables, gradients);
    if (options_.clip_norm) ClipTogether(gradients, *options_.clip_norm, location_);
    if (rule_.corrected_rate != nullptr || rule_.custom)
      number_ = Count(layer_.State("steps", kI64, {}));
    for (Settings& settings : settings_) {
      if (rule_.corrected_rate == nullptr) continue;
      settings.corrected_rate =
          Apply(*rule_.corrected_rate, {settings.rate, number_}, rule_.attributes, location_);
    }
    for (size_t i = 0; i < variables.size(); ++i) Update(variables[i], gradients[i]);
    if (options_.counts_step) Count(global_step_);
    return std::move(writes_);
  }

 private:
  struct Settings {
    Value rate;  // In f64.
    std::optional<double> weight_decay;
    std::optional<Value> corrected_rate;
  };

  Value Read(const Variable& variable) const { return ReadInOrder(variable, location_); }

  // In a run that only accumulates, the variable stays as it is.
  void Write(const Variable& variable, Value next) {
    if (is_last_run_) next = Where(*is_last_run_, next, Read(variable), location_);
    writes_.emplace_back(AssignInOrder(variable, next, location_));
  }

  Value Count(const Variable& count) {
    const Value next = Add(Read(count), 1, location_);
    Write(count, next);
    return next;
  }

  Value RateOf(const LearningRate& given) {
    if (poison_) return *poison_;
    const Value rate = given.at_(Read(global_step_), location_);
    NodeStore::Of(layer_.graph()).CheckUsable(rate);
    if (rate.dtype() == DType::kUnknown) return poison_.emplace(rate);
    RequireDType(rate.type(), Accepts::kFloats, "the learning rate");
    nn::RequireRank(rate.type(), 0, "a scalar", "the learning rate");
    return Cast(rate, kF64, location_);
  }

  void AddGroup(const VariableGroup& group) {
    if (group.weight_decay) nn::RequireNotNegative(*group.weight_decay, "the weight decay");
    for (const Variable& variable : group.variables.variables()) {
      CheckTrainable(NodeStore::Of(layer_.graph()), variable);
      if (group_of_.try_emplace(variable.node(), settings_.size()).first->second !=
          settings_.size())
        Fail("invalid-argument", "`%s` is in two groups", variable.name());
    }
    settings_.push_back({group.rate ? RateOf(*group.rate) : settings_[0].rate, group.weight_decay});
  }

  // Replaces each gradient by the mean that it will have been if this run is the step's last.
  void Accumulate(const std::vector<Variable>& variables, std::vector<Value>& gradients) {
    const auto add_to = [&](const Variable& sum, const Operand& term) {
      return Add(Read(sum), term, location_);
    };
    const Variable runs = layer_.State("accumulated_runs", kI64, {});
    const Value count = add_to(runs, 1);
    const Value is_last = is_last_run_.emplace(GreaterEqual(count, options_.accumulate, location_));
    const auto keep = [&](const Variable& sum, Value total) {
      writes_.emplace_back(AssignInOrder(sum, Where(is_last, 0, total, location_), location_));
    };
    keep(runs, count);
    for (size_t i = 0; i < variables.size(); ++i) {
      const Scope scope(layer_.graph(), variables[i].name());
      const DType wide = nn::UpdateDType(variables[i].dtype());
      const Variable sum = layer_.State("sum_of_gradients", wide, variables[i].shape().sizes());
      const Value total = add_to(sum, Cast(gradients[i], wide, location_));
      keep(sum, total);
      gradients[i] = Mul(total, 1.0 / static_cast<double>(options_.accumulate), location_);
    }
  }

  void Update(const Variable& variable, Value gradient) {
    const Scope scope(layer_.graph(), variable.name());
    const auto group = group_of_.find(variable.node());
    const Settings& settings = settings_[group != group_of_.end() ? group->second : 0];
    std::vector<Variable> changed = {variable};
    VariableUpdate update = {Read(variable), gradient, settings.rate, number_};
    for (const auto& [name, initial] : rule_.slots) {
      changed.push_back(
          layer_.State(name, nn::UpdateDType(variable.dtype()), variable.shape().sizes(), initial));
      update.slots.push_back(Read(changed.back()));
    }
    const std::vector<Value> results =
        rule_.custom ? ByUsersRule(update, settings) : ByOp(update, settings);
    for (size_t i = 0; i < changed.size(); ++i) Write(changed[i], results[i]);
  }

  // These two give the new weights, and then the new slots.
  std::vector<Value> ByOp(const VariableUpdate& update, const Settings& settings) const {
    Attributes attributes = rule_.attributes;
    attributes.Set(nn::kSlotsAttr, std::ssize(update.slots));
    if (settings.weight_decay) attributes.Set(nn::kWeightDecayAttr, *settings.weight_decay);
    std::vector<Operand> inputs = {update.weights, update.gradient, update.rate};
    inputs.insert(inputs.end(), update.slots.begin(), update.slots.end());
    if (settings.corrected_rate) inputs.emplace_back(*settings.corrected_rate);
    return ApplyMany(*rule_.op, inputs, attributes, static_cast<int>(update.slots.size()) + 1,
                     location_);
  }

  std::vector<Value> ByUsersRule(VariableUpdate update, const Settings& settings) const {
    const DType dtype = update.weights.dtype();
    for (Value* value : {&update.weights, &update.gradient, &update.rate, &update.step})
      *value = Cast(*value, nn::UpdateDType(dtype), location_);
    if (settings.weight_decay) {
      const Value share = Mul(update.rate, *settings.weight_decay, location_);
      update.weights = Sub(update.weights, Mul(update.weights, share, location_), location_);
    }
    rule_.custom(update);
    if (update.slots.size() != rule_.slots.size())
      Fail("invalid-argument", "an update rule must keep the number of its slots");
    update.slots.insert(update.slots.begin(), Cast(update.weights, dtype, location_));
    return update.slots;
  }

  const nn::UpdateRule& rule_;
  nn::LayerBuilder& layer_;
  const MinimizeOptions& options_;
  Location location_;
  Variable global_step_;
  std::optional<Value> poison_;
  std::vector<Settings> settings_;  // The optimiser's own, and then each group's.
  std::unordered_map<const Node*, size_t> group_of_;
  std::optional<Value> is_last_run_;  // Of those that accumulate to one step.
  Value number_;                      // Of this step, if the rule needs it.
  std::vector<Effect> writes_;
};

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
    CheckLoss(loss);
    CheckVariables(NodeStore::Of(layer.graph()), variables.variables());
    const std::vector<Variable> trained = Reached(loss, variables.variables());
    StepBuilder step(*this, layer, options, location);
    if (const std::optional<Value>& poison = step.poison()) return *poison;
    const Attributes notes = NotesOnBlocked(loss, variables.variables(), trained);
    std::vector<Effect> effects = std::move(step).Build(
        trained, StepGradients(Gradients(loss, trained, location), trained, notes, location));
    std::ranges::copy(autodiff::UpdatesFor(loss, trained), std::back_inserter(effects));
    return Group(effects, location).value();
  });
}

Effect Optimizer::ApplyGradients(const std::vector<Value>& gradients, const VariableList& variables,
                                 const MinimizeOptions& options, Location location) const {
  const std::vector<Variable>& trained = variables.variables();
  std::vector<Value> inputs = gradients;
  for (const Variable& variable : trained) inputs.push_back(variable.at_start());
  return nn::BuildLayer({rule_->stem}, inputs, location, [&](nn::LayerBuilder& layer) {
    CheckVariables(NodeStore::Of(layer.graph()), trained);
    CheckGradients(gradients, trained);
    StepBuilder step(*this, layer, options, location);
    if (const std::optional<Value>& poison = step.poison()) return *poison;
    return Group(std::move(step).Build(trained, StepGradients(gradients, trained, {}, location)),
                 location)
        .value();
  });
}

std::vector<nn::StepGradient> nn::GradientsOf(Effect step) {
  if (step.value().node() == nullptr) return {};
  const Dependencies needed({step.value()}, {});
  std::vector<StepGradient> gradients;
  for (const Node* node : needed.NodesIn(nullptr)) {
    if (node->op != &kStepGradients) continue;
    int index = 0;
    for (const std::string& name : node->attributes.Get(kVariablesAttr))
      gradients.push_back({Variable(node->store->Find(name)), {node, index++}});
  }
  return gradients;
}

Value GlobalNorm(const std::vector<Value>& values, Location location) {
  return Apply(kGlobalNorm, {values.begin(), values.end()}, {}, location);
}

}  // namespace sluice
