#include "api/save.h"

#include "frontend/hidden_variables.h"
#include "frontend/node_store.h"
#include "frontend/saved/graph_file.h"
#include "frontend/state_ops.h"
#include "runtime/session/snapshot.h"
#include "runtime/warnings/warning_log.h"

namespace sluice {
namespace {

// A loaded one that has no value stays as it is.
std::map<const Node*, Tensor> ValuesOfVariables(const Session& session) {
  std::vector<Variable> variables = session.graph().Variables();
  std::erase_if(variables, [](const Variable& variable) {
    return variable.dtype() == DType::kUnknown || TestedVariable(*variable.node()) != nullptr ||
           IsSessionSeed(*variable.node()) || variable.node()->attributes.Has(kTransientAttr);
  });
  std::map<const Node*, Tensor> values;
  for (const auto& [variable, value] : TakeSnapshot(session, variables, {}).variables) {
    if (value) values.emplace(variable.node(), *value);
  }
  return values;
}

}  // namespace

absl::Status Save(const Graph& graph, const std::filesystem::path& path, SaveOptions options) {
  return CatchErrors([&] {
    if (const Node* trained = NodeStore::Of(graph).trained_variable()) {
      WarningLog(options.warnings)
          .Raise({{.code = "unsaved-training",
                   .message = "a session has trained this graph, but `" + path.string() +
                              "` gets the first values of its variables",
                   .subjects = {SubjectOf(*trained, "one of those that were trained")},
                   .help = "a session holds the values: use `Save(session, path)`"}});
    }
    saved::WriteGraph(graph, path, {{}, options.definition_sites, options.source_lines});
  });
}

absl::Status Save(const Session& session, const std::filesystem::path& path, SaveOptions options) {
  return CatchErrors([&] {
    saved::WriteGraph(session.graph(), path,
                      {ValuesOfVariables(session), options.definition_sites, options.source_lines});
  });
}

}  // namespace sluice
