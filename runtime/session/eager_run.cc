// The part of a session that runs requests whose shapes depend on data.

#include "absl/cleanup/cleanup.h"
#include "compiler/numerics/taint.h"
#include "core/interruption.h"
#include "frontend/hash_tables.h"
#include "ops/data/data_ops.h"
#include "runtime/data/host_ops.h"
#include "runtime/data/host_plan.h"
#include "runtime/session/buffers.h"
#include "runtime/session/loaded_variables.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

// A smaller tensor may decide a shape, which the host works out.
constexpr int64_t kMinElementsOnDevice = 1024;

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

std::shared_ptr<Plan> SessionState::MakeEagerPlan(const Request& request, const NeededNodes& needed,
                                                  const Error& why) {
  OpenDevice();
  const auto plan = std::make_shared<Plan>();
  plan->assumed_feeds = needed.assumed_feeds();
  plan->eager = std::make_unique<Plan::Eager>(why);
  HashSet<const Node*> written;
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

Fetched SessionState::RunEagerly(const Plan& plan, const Request& request, Profiler* profiler) {
  const Profiler::Clock::time_point start = Profiler::Clock::now();
  Profiler::Clock::duration in_pieces = {};
  plan.UpdateTests();
  std::optional<VariableLocks> locks(std::in_place, plan.variables, plan.program.variables);
  std::map<const Node*, Tensor> read;
  std::vector<Program> pieces;
  const GpuExecutor* gpu = executor_.gpu();
  EagerHost host = {.read =
                        [&](const Node& variable) {
                          VariableState& state = variables_.StateOf(variable);
                          if (!state.has_value() && TestedVariable(variable) == nullptr)
                            throw Error(Uninitialized({&variable}, variables_));
                          const bool stays = gpu != nullptr && state.size() >= kMinElementsOnDevice;
                          return read[&variable] = stays ? state.CopyOn(*gpu) : state.Share();
                        },
                    .runs_all_floats = options_.device != Device::kCpu,
                    .print = options_.print};
  if (options_.engine == Engine::kCompiled) {
    host.run = [&](const Specialization& piece, const std::vector<Tensor>& feeds) {
      const Profiler::Clock::time_point piece_start = Profiler::Clock::now();
      CompileOptions options = compile_options();
      options.profile = profiler != nullptr;
      const Program& program = pieces.emplace_back(Compile(piece, options));
      if (profiler == nullptr) return RunProgram(program, feeds);
      std::vector<LaunchTotal> totals(Profiler::LaunchesOf(program).size());
      Fetched results = RunProgram(program, feeds, totals);
      profiler->AddLaunches(program, totals);
      in_pieces += Profiler::Clock::now() - piece_start;
      return results;
    };
  }
  if (options_.check_numerics) {
    host.inspect = [&](const Specialization& graph, std::span<const Tensor> results,
                       const auto& input) {
      for (size_t i = 0; i < results.size(); ++i) {
        if (results[i].dtype() != kString && !numerics::IsFinite(results[i]))
          throw Error(
              numerics::ExplainNonFinite({graph, request.fetches, input, CompiledPieces()}, i));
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
    std::vector<Tensor> outputs = host_ops_->Perform(node, std::move(inputs), feeds);
    for (int i = 0; node.region == nullptr && i < std::ssize(outputs); ++i) {
      const Tensor& output = taken.emplace_back(outputs[i]);
      if (!data::IsFed({&node, i}, feeds))
        feeds.push_back({{&node, i}, {output.dtype(), output.dims()}, &output});
    }
    return outputs;
  };
  EagerResults results = SpecializeEagerly(request, NeededNodes(request), host);
  if (plan.host) RequireNoLostWrite(results.written, read, variables_);
  read.clear();  // So that the writes need no new memory.
  for (const auto& [variable, value] : results.written) {
    VariableState& state = variables_.StateOf(*variable);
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

numerics::PieceRun SessionState::CompiledPieces() {
  if (options_.engine != Engine::kCompiled) return nullptr;
  return [this](const Specialization& piece, const std::vector<Tensor>& feeds) {
    return RunProgram(Compile(piece, compile_options()), feeds);
  };
}

Fetched SessionState::RunProgram(const Program& program, const std::vector<Tensor>& feeds,
                                 std::span<LaunchTotal> totals) {
  Fetched results;
  const GpuExecutor* gpu = executor_.gpu();
  for (const BufferType& type : program.fetches) {
    const bool stays = gpu != nullptr && ElementCount(type.dims) >= kMinElementsOnDevice;
    results.push_back(stays ? gpu->NewOnDevice(type)
                            : Tensor::Uninitialized(type.dtype, type.dims));
  }
  std::vector<std::shared_ptr<void>> derived;
  for (const Program::Derived& each : program.derived)
    derived.push_back(executor_.Allocate(each.type));
  const auto address = [&](size_t slot) -> void* {
    if (slot < feeds.size()) return AddressFor(feeds[slot], gpu);
    slot -= feeds.size();
    return slot < results.size() ? AddressFor(results[slot], gpu)
                                 : derived[slot - results.size()].get();
  };
  if (program.derivation) executor_.Run(*program.derivation, address);
  executor_.Run(program, address, {}, totals);
  return results;
}

}  // namespace sluice
