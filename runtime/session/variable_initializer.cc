#include "runtime/session/variable_initializer.h"

#include "absl/cleanup/cleanup.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "ops/primitives/strided.h"
#include "runtime/data/host_plan.h"
#include "runtime/session/admission.h"
#include "runtime/session/loaded_variables.h"
#include "runtime/session/plan_making.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

thread_local const VariableInitializer* at_work = nullptr;

// An initialiser's result, as the variable's value. A scalar fills it.
Tensor FirstValue(const Node& variable, const Tensor& initial) {
  const Dims dims = variable.types[0].shape.sizes();
  const bool has_dtype = initial.dtype() == variable.types[0].dtype;
  if (has_dtype && initial.rank() == 0) return ReadView(initial, BroadcastView({}, dims), dims);
  if (has_dtype && initial.dims() == dims) return initial;
  throw Error(Blame(variable, {.code = has_dtype ? "shape-mismatch" : "type-mismatch",
                               .message = absl::StrFormat(
                                   "the variable is %s, but its initial value is %s",
                                   ToString(variable.types[0]), ToString(initial.type()))}));
}

}  // namespace

bool VariableInitializer::is_at_work_here() const { return at_work == this; }

// All in one run, which may in turn have variables to initialise: those defined earlier.
void VariableInitializer::Provide(const std::vector<const Node*>& variables,
                                  const std::vector<Request::Feed>& feeds) {
  Request request;
  std::vector<const Node*> computed;
  for (const Node* variable : variables) {
    VariableState& state = session_.variables().StateOf(*variable);
    if (!state.has_value() && IsSessionSeed(*variable))
      state.Initialize(NewSessionSeed(*variable->store));
    if (state.has_value()) continue;
    if (!HasInitializer(*variable)) {
      state.Allocate(variable->types[0]);
      continue;
    }
    const Node& initial = *variable->inputs[0].node();
    if (initial.op == &ConstantOp() || (initial.op == &NumberOp() && !initial.defect)) {
      state.Initialize(
          FirstValue(*variable, initial.attributes.Get(kValueAttr).Cast(variable->types[0].dtype)));
    } else {
      computed.push_back(variable);
      request.fetches.push_back(variable->inputs[0]);
    }
  }
  if (computed.empty()) return;
  if (at_work != this) {
    const std::scoped_lock lock(mutex_);
    const absl::Cleanup leave = [outer = std::exchange(at_work, this)] { at_work = outer; };
    return Provide(computed, feeds);
  }
  std::ranges::copy_if(feeds, std::back_inserter(request.feeds),
                       [](const Request::Feed& feed) { return feed.tensor != nullptr; });
  if (std::optional<Diagnostic> missing =
          ReportMissingFeeds(request, NeededNodes(request), UnsetVariables(session_.variables())))
    throw Error(InitializerLacksFeeds(computed, *std::move(missing)));
  const std::shared_ptr<const Plan> plan = MakeOwnPlan(session_, request);
  if (plan->host) {
    throw Error(Blame(*plan->host->ops.front(),
                      {.code = "invalid-argument",
                       .message = "a variable's initial value cannot take an element of its own "
                                  "from an iterator or a queue",
                       .help = "give the variable its value with `Assign`, or `Session::Set`"}));
  }
  const Fetched values = session_.Run(*plan, request);
  for (size_t i = 0; i < computed.size(); ++i)
    session_.variables().StateOf(*computed[i]).Initialize(FirstValue(*computed[i], values[i]));
}

}  // namespace sluice
