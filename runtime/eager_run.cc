// The part of a session that runs requests whose shapes depend on data.

#include "runtime/loaded_variables.h"
#include "runtime/session_state.h"

namespace sluice {

std::shared_ptr<const Plan> SessionState::MakeEagerPlan(const Request& request,
                                                        const NeededNodes& needed,
                                                        const Error& why) {
  const auto plan = std::make_shared<Plan>();
  plan->assumed_feeds = needed.assumed_feeds();
  plan->eager = std::make_unique<Plan::Eager>(why);
  absl::flat_hash_set<const Node*> written;
  std::vector<const Node*> variables;
  for (const Node* node : needed.nodes()) {
    if (node->op->role == Role::kWrite) written.insert(node->inputs[0].node());
    if (node->op->role == Role::kVariable) variables.push_back(node);
  }
  for (const Node* variable : variables) {
    plan->program.variables.push_back({.is_written = written.contains(variable)});
  }
  AddVariables(*plan, variables, request);
  return plan;
}

Fetched SessionState::RunEagerly(const Plan& plan, const Request& request) {
  plan.UpdateTests();
  const VariableLocks locks(plan.variables, plan.program.variables);
  std::vector<Program> pieces;
  EagerHost host = {.read =
                        [&](const Node& variable) {
                          const VariableState& state = variables_.StateOf(variable);
                          if (!state.has_value() && TestedVariable(variable) == nullptr)
                            throw Error(Uninitialized({&variable}));
                          return state.Copy();
                        },
                    .print = options_.print};
  if (options_.engine == Engine::kCompiled) {
    host.run = [&](const Specialization& piece, const std::vector<Tensor>& feeds) {
      return RunProgram(pieces.emplace_back(compiler_.Compile(piece, compile_options())), feeds);
    };
  }
  EagerResults results = SpecializeEagerly(request, NeededNodes(request), host);
  for (const auto& [variable, value] : results.written) {
    VariableState& state = variables_.StateOf(*variable);
    std::ranges::copy(value.bytes(), state.bytes().begin());
    state.MarkWritten();
  }
  const std::scoped_lock lock(plan.eager->mutex);
  plan.eager->pieces = std::move(pieces);
  return std::move(results.fetches);
}

Fetched SessionState::RunProgram(const Program& program, const std::vector<Tensor>& feeds) {
  Fetched results;
  for (const auto& [dtype, dims] : program.fetches)
    results.push_back(Tensor::Uninitialized(dtype, dims));
  for (const auto& [dtype, dims] : program.derived)
    results.push_back(Tensor::Uninitialized(dtype, dims));
  const auto address = [&](size_t slot) -> void* {
    return slot < feeds.size() ? const_cast<std::byte*>(feeds[slot].bytes().data())
                               : results[slot - feeds.size()].mutable_bytes().data();
  };
  if (program.derivation) executor_.Run(*program.derivation, address);
  executor_.Run(program, address);
  results.resize(program.fetches.size());
  return results;
}

}  // namespace sluice
