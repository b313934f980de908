#include "runtime/session/program_runner.h"

#include <malloc.h>

#include "compiler/check/feed_check.h"
#include "executor/tracing.h"
#include "runtime/session/buffers.h"
#include "runtime/session/numerics_guard.h"

namespace sluice {
namespace {

// A program reads only the sizes of a feed of strings, so an empty tensor stands in for it. Nothing
// if there is no such feed.
std::optional<Request> WithoutStrings(const Request& request) {
  static const auto* const empty = new Tensor;
  std::optional<Request> numeric;
  for (size_t i = 0; i < request.feeds.size(); ++i) {
    if (request.feeds[i].type.dtype != kString) continue;
    if (!numeric) numeric = request;
    numeric->feeds[i].tensor = empty;
  }
  return numeric;
}

}  // namespace

Specialization ProgramRunner::Specialize(const Request& request, const NeededNodes& needed) const {
  return options_.engine == Engine::kCompiled ? SpecializeOpenly(request, needed)
                                              : sluice::Specialize(request, needed);
}

CompileOptions ProgramRunner::compile_options(bool profile) const {
  return {.cpu = options_.cpu,
          .threads = options_.threads,
          .profile = profile,
          .device = options_.device,
          .rounding = RoundingFor(options_.allow_tf32, options_.allow_bf16)};
}

void ProgramRunner::OpenDevice() {
  if (options_.device == Device::kCpu) return;
  if (options_.engine == Engine::kReference)
    Fail("invalid-argument", "the reference engine runs on the CPU alone");
  executor_.UseGpu(options_.gpu, options_.cuda_graphs);
}

const GpuExecutor* ProgramRunner::Gpu() {
  OpenDevice();
  return executor_.gpu();
}

Program ProgramRunner::Compile(const Specialization& graph, bool for_profile) {
  const TraceSpan span("compile");
  OpenDevice();
  Program program =
      CompileProgram(graph, compile_options(for_profile || TracedRun::Current() != nullptr));
  executor_.Load(program);
  malloc_trim(0);  // The compiler frees tens of megabytes, in pieces too small for a run to use.
  return program;
}

std::string ProgramRunner::Emit(const Request& request, std::string_view stage) const {
  const NeededNodes needed(request);
  FailIfAny(CheckRequest(request, needed));
  return EmitProgram(Specialize(request, needed), compile_options(/*profile=*/false), stage);
}

Fetched ProgramRunner::Run(const Plan& plan, const Request& request,
                           std::span<LaunchTotal> totals) {
  // The host has to look at the tensors of the others.
  const bool is_direct = !plan.compiled().watched && !plan.compiled().reference;
  const std::optional<Request> numeric = WithoutStrings(request);
  RunBuffers buffers(numeric ? *numeric : request, plan.program.fetches,
                     plan.compiled().program.extensions, executor_.results(),
                     is_direct ? executor_.gpu() : nullptr);
  Execute(plan, buffers.inputs, buffers.outputs, totals, request.on_locked);
  return std::move(buffers.results);
}

void ProgramRunner::Execute(const Plan& bound, absl::Span<const InputBuffer> inputs,
                            absl::Span<const OutputBuffer> outputs, std::span<LaunchTotal> totals,
                            const std::function<void()>& on_locked) {
  const Plan& plan = bound.compiled();
  plan.UpdateTests();
  const VariableLocks locks(plan.variables, plan.program.variables);
  if (on_locked) on_locked();
  const auto address = [&](size_t slot) -> void* {
    if (slot < inputs.size()) return const_cast<void*>(inputs[slot].data);
    slot -= inputs.size();
    if (slot < plan.variables.size()) {
      VariableState& variable = *plan.variables[slot];
      const bool is_written = plan.program.variables[slot].is_written;
      return executor_.gpu() != nullptr ? variable.AddressOn(*executor_.gpu(), is_written)
                                        : variable.Address(is_written);
    }
    slot -= plan.variables.size();
    return slot < outputs.size() ? outputs[slot].data
                                 : plan.precomputed.address(slot - outputs.size());
  };
  std::optional<NumericsGuard> guard;
  if (plan.watched) guard.emplace(bound);
  if (plan.reference) {
    ExecuteReference(plan, inputs, outputs);
  } else {
    precomputed_.Refresh(plan.program, plan.precomputed, plan.variables, address);
    executor_.Run(plan.program, address, bound.sizes, totals);
  }
  if (guard) guard->Check(inputs, outputs, CompiledPieces());
  for (size_t i = 0; i < plan.variables.size(); ++i) {
    if (plan.program.variables[i].is_written) plan.variables[i]->MarkWritten();
  }
}

void ProgramRunner::ExecuteReference(const Plan& plan, absl::Span<const InputBuffer> inputs,
                                     absl::Span<const OutputBuffer> outputs) const {
  std::vector<Tensor> tensors;
  const auto add = [&](const BufferType& type, const void* data) {
    tensors.push_back(CopyOfBuffer(type, data));
  };
  for (size_t i = 0; i < inputs.size(); ++i) add(plan.program.feeds[i], inputs[i].data);
  for (size_t i = 0; i < plan.variables.size(); ++i)
    add(plan.program.variables[i].type, plan.variables[i]->bytes().data());
  const std::vector<Tensor> results = Evaluate(plan.reference.value(), tensors, options_.print);
  auto result = results.begin();
  for (const OutputBuffer& output : outputs)
    std::ranges::copy((result++)->bytes(), static_cast<std::byte*>(output.data));
  for (size_t i = 0; i < plan.variables.size(); ++i) {
    if (plan.program.variables[i].is_written) plan.variables[i]->Overwrite((result++)->bytes());
  }
}

numerics::PieceRun ProgramRunner::CompiledPieces() {
  if (options_.engine != Engine::kCompiled) return nullptr;
  return [this](const Specialization& piece, const std::vector<Tensor>& feeds) {
    return RunPiece(Compile(piece), feeds);
  };
}

Fetched ProgramRunner::RunPiece(const Program& program, const std::vector<Tensor>& feeds,
                                std::span<LaunchTotal> totals) {
  Fetched results;
  const GpuExecutor* gpu = executor_.gpu();
  for (const BufferType& type : program.fetches) {
    const bool stays = gpu != nullptr && ElementCount(type.dims) >= kMinElementsOnDevice;
    results.push_back(stays ? gpu->NewOnDevice(type)
                            : Tensor::Uninitialized(type.dtype, type.dims));
  }
  std::vector<std::shared_ptr<void>> precomputed;
  for (const Program::Precomputed& each : program.precomputed)
    precomputed.push_back(executor_.Allocate(each.type));
  const auto address = [&](size_t slot) -> void* {
    if (slot < feeds.size()) return AddressFor(feeds[slot], gpu);
    slot -= feeds.size();
    return slot < results.size() ? AddressFor(results[slot], gpu)
                                 : precomputed[slot - results.size()].get();
  };
  if (program.precomputation) executor_.Run(*program.precomputation, address);
  executor_.Run(program, address, {}, totals);
  return results;
}

}  // namespace sluice
