#pragma once

#include <span>

#include "compiler/codegen/backend.h"
#include "compiler/compiler.h"
#include "compiler/cpu/kernels/target.h"
#include "compiler/passes/weight_cache.h"

namespace sluice {

// The one place that tells devices apart. `target` stands for the processor in the options.
std::unique_ptr<codegen::Backend> BackendFor(const CompileOptions& options, cpu::Target target);

struct StageContext {
  const codegen::Backend& backend;
  WeightCache& weights;
};

// A pass over one function, under the name of what it leaves.
struct Stage {
  const char* name;
  void (*run)(mlir::func::FuncOp, const StageContext&);
};

// In the order in which they run.
std::span<const Stage> PassStages();

// The forms of the code that is generated after those.
struct CodeStage {
  const char* name;
  std::optional<codegen::CodeFormat> format;
};
inline constexpr auto kCodeStages =
    std::to_array<CodeStage>({{"kernels", std::nullopt},
                              {"llvm", codegen::CodeFormat::kLlvmIr},
                              {"asm", codegen::CodeFormat::kAssembly}});

}  // namespace sluice
