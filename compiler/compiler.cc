#include "compiler/compiler.h"

#include "compiler/compilation.h"
#include "compiler/dialect/dialect.h"
#include "compiler/passes/passes.h"
#include "compiler/stages.h"

namespace sluice {
namespace {

// The primitives again, as a file that holds all of them.
constexpr std::string_view kWholeIr = "mlir";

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
  Compilation compilation(graph, options, cpu::Target::Named(options.cpu));
  if (compilation.RunPasses(SharedWeights())) return CompileProgram(graph, options);
  Program program = SignatureOf(graph);
  const size_t inputs = program.feeds.size() + program.variables.size();
  const size_t first_precomputed = inputs + program.fetches.size();
  llvm::SmallVector<mlir::func::FuncOp> functions = compilation.functions();
  if (functions.size() > 1) {
    for (unsigned i = 0; i < functions[1].getNumResults(); ++i) {
      const mlir::Value value = functions[0].getArgument(inputs + i);
      Program::Precomputed& precomputed = program.precomputed.emplace_back(Program::Precomputed{
          {ir::DTypeOf(value), ir::DimsOf(value)},
          functions[1].getResultAttrOfType<mlir::StringAttr>(i, ir::kRecipeAttribute).str()});
      for (const int32_t argument :
           functions[1]
               .getResultAttrOfType<mlir::DenseI32ArrayAttr>(i, ir::kSourcesAttribute)
               .asArrayRef())
        precomputed.sources.push_back(argument - static_cast<int>(program.feeds.size()));
    }
    Segment& precomputation =
        program.precomputation.emplace(compilation.GenerateCode(functions[1])->Load());
    AddSlots(precomputation.inputs, 0, inputs);
    AddSlots(precomputation.outputs, first_precomputed, program.precomputed.size());
  }
  Segment& run = program.run = compilation.GenerateCode(functions[0])->Load();
  AddSlots(run.inputs, 0, inputs);
  AddSlots(run.inputs, first_precomputed, program.precomputed.size());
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
  Compilation compilation(graph, options, cpu::Target::Named(options.cpu));
  if (stage == kWholeIr) return compilation.PrintWholeIr();
  if (compilation.RunPasses(SharedWeights(), stage))
    return compilation.is_outdated() ? EmitProgram(graph, options, stage) : compilation.PrintIr();
  const auto format = std::ranges::find(kCodeStages, stage, &CodeStage::name)->format;
  std::string text;
  for (const mlir::func::FuncOp function : compilation.functions())
    text += compilation.GenerateCode(function)->Print(format);
  return compilation.is_outdated() ? EmitProgram(graph, options, stage) : text;
}

std::vector<std::string> StageNames() {
  std::vector<std::string> names;
  for (const Stage& stage : PassStages()) names.emplace_back(stage.name);
  for (const CodeStage& stage : kCodeStages) names.emplace_back(stage.name);
  names.emplace_back(kWholeIr);
  return names;
}

}  // namespace sluice
