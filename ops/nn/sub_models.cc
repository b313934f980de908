#include "ops/nn/sub_models.h"

#include "frontend/node_store.h"
#include "ops/autodiff/gradients.h"
#include "ops/nn/layer_builder.h"
#include "ops/primitives/type_rules.h"
#include "ops/shape_rules.h"

namespace sluice {
namespace {

Dim StepCount(const Shape& x) {
  return x[0].is_known() && x[1].is_known() ? Dim(x[0].symbolic_size() * x[1].symbolic_size())
                                            : Dim();
}

Shape StepsAsBatchRule(const Inference& op) {
  if (op[0].shape.rank() < 2) nn::RequireRank(op[0], 2, "[batch, time, ...]");
  std::vector<Dim> dims(op[0].shape.dims().begin() + 1, op[0].shape.dims().end());
  dims[0] = StepCount(op[0].shape);
  return dims;
}

// The inputs are the model's result, and the sequences that it was made from.
Shape BatchAsStepsRule(const Inference& op) {
  if (!op[0].shape.has_rank()) return op[0].shape;
  if (op[0].shape.rank() == 0 || !Unify(op[0].shape[0], StepCount(op[1].shape))) {
    Fail("shape-mismatch", "the model must give a row for each step of %s, but gives %s",
         ToString(op[1]), ToString(op[0]));
  }
  std::vector<Dim> dims = {op[1].shape[0], op[1].shape[1]};
  dims.insert(dims.end(), op[0].shape.dims().begin() + 1, op[0].shape.dims().end());
  return dims;
}

const OpDef& kStepsAsBatch = RegisterReshaping("StepsAsBatch", {}, StepsAsBatchRule);
const OpDef& kBatchAsSteps = RegisterReshaping("BatchAsSteps", {}, BatchAsStepsRule);

}  // namespace

SharedScope::SharedScope(Graph graph, std::string_view name)
    : graph_(std::move(graph)), history_(std::make_shared<SharedHistory>()) {
  NodeStore& store = NodeStore::Of(graph_);
  const BuildContext context = store.context();
  // Two that are given one name must not share, unless a scope around them asks for that.
  do {
    const std::string numbered = store.NumberedName(name);
    name_ = context.name_prefix + (numbered.ends_with("_1") ? std::string(name) : numbered);
  } while (!context.shared_numbers && !Variables().empty());
}

std::shared_ptr<ContextChange> SharedScope::Enter() const {
  return std::make_shared<ContextChange>(NodeStore::Of(graph_), [&](BuildContext& context) {
    context.name_prefix = name_ + "/";
    context.shared_numbers = std::make_shared<std::map<std::string, int64_t>>();
    context.shared_call = std::make_shared<SharedCall>(history_);
  });
}

Value TimeDistributed(Value x, const std::function<Value(Value)>& model, Location location) {
  const Value results = model(Apply(kStepsAsBatch, {x}, {}, location));
  return Apply(kBatchAsSteps, {results, StopGradient(x, location)}, {}, location);
}

}  // namespace sluice
