#include "api/save.h"

#include "frontend/hidden_variables.h"
#include "frontend/node.h"
#include "frontend/saved/graph_file.h"
#include "runtime/session/snapshot.h"

namespace sluice {
namespace {

// A loaded one that has no value stays as it is.
std::map<const Node*, Tensor> ValuesOfVariables(const Session& session) {
  std::vector<Variable> variables = session.graph().Variables();
  std::erase_if(variables, [](const Variable& variable) {
    return variable.dtype() == DType::kUnknown || TestedVariable(*variable.node()) != nullptr ||
           IsSessionSeed(*variable.node());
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
    saved::WriteGraph(graph, path, {{}, options.definition_sites, options.source_lines});
    return absl::OkStatus();
  });
}

absl::Status Save(const Session& session, const std::filesystem::path& path, SaveOptions options) {
  return CatchErrors([&] {
    saved::WriteGraph(session.graph(), path,
                      {ValuesOfVariables(session), options.definition_sites, options.source_lines});
    return absl::OkStatus();
  });
}

}  // namespace sluice
