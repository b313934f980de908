#include "runtime/session/variable_access.h"

#include "compiler/check/feed_check.h"
#include "runtime/session/loaded_variables.h"
#include "runtime/session/resolver.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

const Node& FindVariable(const Graph& graph, const Endpoint& endpoint) {
  const Request request = Resolve(graph, {.fetches = {&endpoint, 1}});
  const Node& node = *request.fetches[0].node();
  if (node.op->role != Role::kVariable) {
    throw Error(Blame(
        node, {.code = "invalid-argument", .message = "`" + node.name + "` is not a variable"}));
  }
  if (node.defect || node.types[0].dtype == DType::kUnknown)
    throw Error(CheckRequest(request, NeededNodes(request)));
  return node;
}

}  // namespace

Tensor GetVariable(SessionState& session, const Endpoint& variable) {
  const Node& node = FindVariable(session.graph(), variable);
  VariableState& state = session.variables().StateOf(node);
  if (!state.has_value()) {
    if (!HasInitializer(node)) throw Error(Uninitialized({&node}, session.variables()));
    session.initializer().Provide({&node});
  }
  return state.Get();
}

void SetVariable(SessionState& session, const Endpoint& variable, const Tensor& value) {
  const Node& node = FindVariable(session.graph(), variable);
  if (value.type() != node.types[0]) {
    throw Error(Blame(
        node, {.code = value.dtype() == node.types[0].dtype ? "shape-mismatch" : "type-mismatch",
               .message = absl::StrFormat("cannot set `%s`, which is %s, to %s", node.name,
                                          ToString(node.types[0]), ToString(value.type()))}));
  }
  session.variables().StateOf(node).Set(value);
}

}  // namespace sluice
