#include "api/save.h"

#include "frontend/node.h"
#include "frontend/saved/graph_file.h"

namespace sluice {
namespace {

// One that has no value, and cannot get one by itself, stays as it is.
std::map<const Node*, Tensor> ValuesOfVariables(const Session& session) {
  std::map<const Node*, Tensor> values;
  for (const Variable& variable : session.graph().Variables()) {
    if (variable.node()->attributes.Has("tests")) continue;
    absl::StatusOr<Tensor> value = session.Get(variable);
    if (value.ok()) values.emplace(variable.node(), *std::move(value));
    if (absl::IsResourceExhausted(value.status())) throw Error(Diagnostics(value.status()));
  }
  return values;
}

}  // namespace

absl::Status Save(const Graph& graph, const std::filesystem::path& path, SaveOptions options) {
  return CatchErrors([&] {
    saved::WriteGraph(graph, path, {.with_sites = options.definition_sites});
    return absl::OkStatus();
  });
}

absl::Status Save(const Session& session, const std::filesystem::path& path, SaveOptions options) {
  return CatchErrors([&] {
    saved::WriteGraph(session.graph(), path,
                      {ValuesOfVariables(session), options.definition_sites});
    return absl::OkStatus();
  });
}

}  // namespace sluice
