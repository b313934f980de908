#include "runtime/session/eager_run.h"

#include "absl/cleanup/cleanup.h"
#include "compiler/numerics/taint.h"
#include "core/concurrency/interruption.h"
#include "core/concurrency/parallel.h"
#include "ops/data/data_ops.h"
#include "runtime/data/host_ops.h"
#include "runtime/data/host_plan.h"
#include "runtime/session/buffers.h"
#include "runtime/session/loaded_variables.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

// A run lets go of its variables while it uses an iterator or a queue.
void RequireNoLostWrite(const std::map<const Node*, Tensor>& written,
                        const std::map<const Node*, Tensor>& read, VariableStore& variables) {
  for (const auto& [variable, value] : read) {
    VariableState& state = variables.StateOf(*variable);
    if (!written.contains(variable) || std::ranges::equal(value.bytes(), state.bytes())) continue;
    throw Error(Blame(
        *variable,
        {.code = "concurrent-write",
         .message =
             absl::StrFormat("another run wrote `%s` while this one, which had read it and was "
                             "to write it, used an iterator or a queue",
                             variable->name),
         .help = "give each thread variables and random ops of its own, or enqueue last, as a "
                 "target of the run"}));
  }
}

}  // namespace

Fetched RunEagerly(SessionState& session, const Plan& plan, const Request& request,
                   Profiler* profiler) {
  const Profiler::Clock::time_point start = Profiler::Clock::now();
  Profiler::Clock::duration in_pieces = {};
  plan.UpdateTests();
  std::optional<VariableLocks> locks(std::in_place, plan.variables, plan.program.variables);
  std::map<const Node*, Tensor> read;
  std::vector<Program> pieces;
  const GpuExecutor* gpu = session.runner().Gpu();
  EagerHost host = {.read =
                        [&](const Node& variable) {
                          VariableState& state = session.variables().StateOf(variable);
                          if (!state.has_value() && TestedVariable(variable) == nullptr)
                            throw Error(Uninitialized({&variable}, session.variables()));
                          const bool stays = gpu != nullptr && state.size() >= kMinElementsOnDevice;
                          return read[&variable] = stays ? state.CopyOn(*gpu) : state.Share();
                        },
                    .runs_all_floats = session.options().device != Device::kCpu,
                    .print = session.options().print};
  if (session.options().engine == Engine::kCompiled) {
    host.run = [&](const Specialization& piece, const std::vector<Tensor>& feeds) {
      const Profiler::Clock::time_point piece_start = Profiler::Clock::now();
      const Program& program =
          pieces.emplace_back(session.runner().Compile(piece, profiler != nullptr));
      if (profiler == nullptr) return session.runner().RunPiece(program, feeds);
      std::vector<LaunchTotal> totals(program.run.launches.size());
      Fetched results = session.runner().RunPiece(program, feeds, totals);
      profiler->AddLaunches(program, totals);
      in_pieces += Profiler::Clock::now() - piece_start;
      return results;
    };
  }
  if (session.options().check_numerics) {
    host.inspect = [&](const Specialization& graph, std::span<const Tensor> results,
                       const auto& input) {
      for (size_t i = 0; i < results.size(); ++i) {
        if (results[i].dtype() != kString && !numerics::IsFinite(results[i]))
          throw Error(numerics::ExplainNonFinite(
              {graph, request.fetches, input, session.runner().CompiledPieces()}, i));
      }
    };
  }
  std::vector<Request::Feed> feeds = request.feeds;  // For datasets.
  std::deque<Tensor> taken;
  host.perform = [&](const Node& node, std::vector<Tensor> inputs) {
    inputs.erase(inputs.begin(), inputs.begin() + static_cast<int64_t>(data::HandleCount(node)));
    // It may keep a feed, whose memory the caller may write again.
    for (Tensor& input : inputs) input.Unshare();
    locks.reset();
    const absl::Cleanup relock = [&] {
      const Interruption none = Interruption::Suspend();
      locks.emplace(plan.variables, plan.program.variables);
    };
    std::vector<Tensor> outputs = session.host_ops().Perform(node, std::move(inputs), feeds);
    for (int i = 0; node.region == nullptr && i < std::ssize(outputs); ++i) {
      const Tensor& output = taken.emplace_back(outputs[i]);
      if (!data::IsFed({&node, i}, feeds))
        feeds.push_back({{&node, i}, {output.dtype(), output.dims()}, &output});
    }
    return outputs;
  };
  const ThreadAllowance allowance(session.options().threads);
  EagerResults results = SpecializeEagerly(request, NeededNodes(request), host);
  if (plan.host) RequireNoLostWrite(results.written, read, session.variables());
  read.clear();  // So that the writes need no new memory.
  for (const auto& [variable, value] : results.written) {
    VariableState& state = session.variables().StateOf(*variable);
    state.Overwrite(value, gpu);
    state.MarkWritten();
  }
  if (profiler != nullptr)
    profiler->AddHostWork(plan.eager->why.diagnostics(),
                          Profiler::Clock::now() - start - in_pieces);
  for (size_t i = 0; i < results.fetches.size(); ++i) {
    if (results.fetches[i].device_memory() != nullptr && !request.KeepsOnDevice(i))
      results.fetches[i].mutable_bytes();
  }
  const std::scoped_lock lock(plan.eager->mutex);
  plan.eager->pieces = std::move(pieces);
  return std::move(results.fetches);
}

}  // namespace sluice
