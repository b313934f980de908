#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/compiler.h"
#include "compiler/numerics/replay.h"
#include "executor/executor.h"
#include "runtime/session/plan.h"
#include "runtime/session/session.h"

namespace sluice {

// In an eager run, a smaller tensor may decide a shape, which the host works out.
inline constexpr int64_t kMinElementsOnDevice = 1024;

// Compiles and runs single programs, with a session's engine and on its device. Its methods throw.
class ProgramRunner {
 public:
  explicit ProgramRunner(const SessionOptions& options)
      : options_(options), executor_(options.threads, options.print) {}

  // Also for a run that leaves a GPU nothing to do, so that asking for one is never ignored.
  void OpenDevice();
  // Null for a session on the CPU.
  const GpuExecutor* Gpu();
  // Whether only compiled code on the CPU looks at a run's tensors.
  bool is_plain_cpu() const {
    return options_.device == Device::kCpu && options_.engine == Engine::kCompiled &&
           !options_.check_numerics;
  }
  PrecomputedValues& precomputed() { return precomputed_; }

  // With open sizes, if the engine takes them.
  Specialization Specialize(const Request& request, const NeededNodes& needed) const;
  Program Compile(const Specialization& graph, bool for_profile = false);
  std::string Emit(const Request& request, std::string_view stage) const;

  // These take a plan that is one program. The buffers must fit it.
  void Reserve(const Plan& plan) { executor_.Reserve(plan.compiled().program, plan.sizes); }
  Fetched Run(const Plan& plan, const Request& request, std::span<LaunchTotal> totals = {});
  void Execute(const Plan& bound, absl::Span<const InputBuffer> inputs,
               absl::Span<const OutputBuffer> outputs, std::span<LaunchTotal> totals = {},
               const std::function<void()>& on_locked = nullptr);

  // Runs a program that has no variables, and keeps nothing for a later run.
  Fetched RunPiece(const Program& program, const std::vector<Tensor>& feeds,
                   std::span<LaunchTotal> totals = {});
  // Null for the reference engine.
  numerics::PieceRun CompiledPieces();

 private:
  CompileOptions compile_options(bool profile) const;
  void ExecuteReference(const Plan& plan, absl::Span<const InputBuffer> inputs,
                        absl::Span<const OutputBuffer> outputs) const;

  const SessionOptions& options_;
  Executor executor_;
  PrecomputedValues precomputed_{executor_};
};

}  // namespace sluice
