#include "runtime/session/admission.h"

#include "compiler/check/feed_check.h"
#include "frontend/node_store.h"
#include "frontend/run_checks.h"
#include "runtime/data/host_ops.h"
#include "runtime/data/host_plan.h"
#include "runtime/data/input_check.h"
#include "runtime/session/loaded_variables.h"
#include "runtime/session/session_state.h"

namespace sluice {

bool DependsOnSizes(const Diagnostic& error) {
  return error.code == "shape-mismatch" || error.code == "invalid-shape" ||
         error.code == "invalid-argument" || error.code == "index-out-of-range" ||
         error.code == "division-by-zero" || error.code == "feed-shape";
}

LacksValue UnsetVariables(VariableStore& variables) {
  return [&](const Node& variable) { return !variables.StateOf(variable).has_value(); };
}

std::vector<Diagnostic> ErrorsOf(SessionState& session, const Request& request,
                                 const NeededNodes& needed) {
  const auto check = [&](const Request& part, const NeededNodes& nodes) {
    std::vector<Diagnostic> errors = CheckRequest(part, nodes, UnsetVariables(session.variables()));
    if (std::optional<Diagnostic> lacking = CheckInitialized(nodes, session.variables()))
      errors.push_back(*std::move(lacking));
    return errors;
  };
  if (!data::HasHostOps(needed)) return check(request, needed);
  std::vector<Diagnostic> errors = data::CheckWithBoundFeeds(request, needed, check);
  const auto is_initialized = [&](const Node& iterator) {
    return session.host_ops().IteratorOf(iterator).is_initialized();
  };
  std::ranges::move(data::CheckIterators(needed, is_initialized, check),
                    std::back_inserter(errors));
  return errors;
}

void Admit(SessionState& session, const Request& request, const NeededNodes& needed) {
  const bool has_host_ops = data::HasHostOps(needed);
  // A segment has been checked as a part of the whole.
  if (!has_host_ops && request.cuts > 0) return;
  if (std::vector<Diagnostic> errors = ErrorsOf(session, request, needed); !errors.empty()) {
    has_host_ops ? session.host_ops().NoteFailure(needed.nodes(), Error(errors))
                 : NoteFailedInitializers(needed, errors.front(), session.variables());
    throw Error(std::move(errors));
  }
  for (const Node* node : needed.nodes()) {
    if (node->op->role == Role::kWrite && Variable(node->inputs[0].node()).trainable())
      node->store->NoteTrained(*node->inputs[0].node());
  }
  // What iterators and queues leave to compute is admitted in its turn.
  if (!has_host_ops) session.warnings().Raise(WarningsFor(needed));
}

std::vector<Value> FeedsRequiredBy(SessionState& session, const Request& request) {
  std::map<int64_t, Value> missing;
  data::CheckWithBoundFeeds(
      request, NeededNodes(request), [&](const Request& part, const NeededNodes& needed) {
        for (const Value feed : MissingFeeds(part, needed, UnsetVariables(session.variables())))
          missing[feed.node()->id] = feed;
        return std::vector<Diagnostic>();
      });
  std::vector<Value> feeds;
  for (const auto& [id, feed] : missing) feeds.push_back(feed);
  return feeds;
}

}  // namespace sluice
