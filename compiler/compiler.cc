#include "compiler/compiler.h"

#include "compiler/compilation.h"
#include "compiler/passes/passes.h"
#include "compiler/stages.h"

namespace sluice {
namespace {

struct CodeStage {
  const char* name;
  std::optional<cpu::CodeFormat> format;
};

constexpr auto kCodeStages = std::to_array<CodeStage>({{"kernels", std::nullopt},
                                                       {"llvm", cpu::CodeFormat::kLlvmIr},
                                                       {"asm", cpu::CodeFormat::kAssembly}});

void AddSlots(std::vector<int>& slots, size_t first, size_t count) {
  for (size_t slot = first; slot < first + count; ++slot) slots.push_back(static_cast<int>(slot));
}

WeightCache& SharedWeights() {
  static auto* const cache = new WeightCache;
  return *cache;
}

}  // namespace

Program CompileProgram(const Specialization& graph, const CompileOptions& options) {
  const ExitGuard exit_guard;
  cpu::Target::Named(options.cpu).RequireRunnable();
  Compilation compilation(graph, cpu::Target::Named(options.cpu), options.threads, options.device,
                          options.rounding);
  if (compilation.RunPasses(SharedWeights())) return CompileProgram(graph, options);
  Program program = SignatureOf(graph);
  const size_t inputs = program.feeds.size() + program.variables.size();
  const size_t first_derived = inputs + program.fetches.size();
  llvm::SmallVector<mlir::func::FuncOp> functions = compilation.functions();
  const auto generate = [&](mlir::func::FuncOp function) {
    if (options.device == Device::kCpu)
      return compilation.GenerateCode(function, options.profile).Load();
    return compilation.GenerateGpuCode(function, program.feeds.size()).Translate();
  };
  if (functions.size() > 1) {
    for (unsigned i = 0; i < functions[1].getNumResults(); ++i) {
      const mlir::Value value = functions[0].getArgument(inputs + i);
      Program::Derived& derived = program.derived.emplace_back(Program::Derived{
          {ir::DTypeOf(value), ir::DimsOf(value)},
          functions[1].getResultAttrOfType<mlir::StringAttr>(i, ir::kRecipeAttribute).str()});
      for (const int32_t argument :
           functions[1]
               .getResultAttrOfType<mlir::DenseI32ArrayAttr>(i, ir::kSourcesAttribute)
               .asArrayRef())
        derived.sources.push_back(argument - static_cast<int>(program.feeds.size()));
    }
    Segment& derivation = program.derivation.emplace(generate(functions[1]));
    AddSlots(derivation.inputs, 0, inputs);
    AddSlots(derivation.outputs, first_derived, program.derived.size());
  }
  Segment& run = program.run = generate(functions[0]);
  AddSlots(run.inputs, 0, inputs);
  AddSlots(run.inputs, first_derived, program.derived.size());
  AddSlots(run.outputs, inputs, program.fetches.size());
  if (compilation.is_outdated()) return CompileProgram(graph, options);
  program.open = compilation.FinishSizes();
  return program;
}

std::string EmitProgram(const Specialization& graph, const CompileOptions& options,
                        std::string_view stage) {
  if (!llvm::is_contained(StageNames(), stage)) {
    Fail("invalid-argument", "there is no stage `%s`; there are %s", stage,
         llvm::join(StageNames(), ", "));
  }
  Compilation compilation(graph, cpu::Target::Named(options.cpu), options.threads, options.device,
                          options.rounding);
  if (compilation.RunPasses(SharedWeights(), stage))
    return compilation.is_outdated() ? EmitProgram(graph, options, stage) : compilation.PrintIr();
  const auto format = std::ranges::find(kCodeStages, stage, &CodeStage::name)->format;
  std::string text;
  for (const mlir::func::FuncOp function : compilation.functions()) {
    text += options.device == Device::kCpu
                ? compilation.GenerateCode(function).Print(format)
                : compilation.GenerateGpuCode(function, graph.feeds.size()).Print(format);
  }
  return compilation.is_outdated() ? EmitProgram(graph, options, stage) : text;
}

std::vector<std::string> StageNames() {
  std::vector<std::string> names;
  for (const Stage& stage : PassStages()) names.emplace_back(stage.name);
  for (const CodeStage& stage : kCodeStages) names.emplace_back(stage.name);
  return names;
}

}  // namespace sluice
