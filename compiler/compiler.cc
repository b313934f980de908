#include "compiler/compiler.h"

#include "compiler/cpu/backend.h"
#include "compiler/dialect/import.h"
#include "compiler/stages.h"
#include "llvm/Support/ThreadPool.h"
#include "mlir/IR/Verifier.h"

namespace sluice {
namespace {

struct CodeStage {
  const char* name;
  std::optional<cpu::CodeFormat> format;
};

constexpr auto kCodeStages = std::to_array<CodeStage>({{"kernels", std::nullopt},
                                                       {"llvm", cpu::CodeFormat::kLlvmIr},
                                                       {"asm", cpu::CodeFormat::kAssembly}});

// One graph's way through MLIR. A context never frees what it has uniqued, so each has its own.
class Compilation {
 public:
  Compilation(const Specialization& graph, const CompileOptions& options)
      : options_(options),
        target_(cpu::Target::Named(options.cpu)),
        threads_(llvm::hardware_concurrency(options.threads)) {
    if (options.threads > 1) context_.setThreadPool(threads_);
    module_ = ir::Import(context_, graph);
  }

  // Returns whether it stopped early, after the stage called `last`.
  bool RunPasses(WeightCache& weights, std::string_view last = "") {
    weights.DropUnused();
    for (const Stage& stage : PassStages()) {
      for (const mlir::func::FuncOp function : functions()) stage.run(function, target_, weights);
      if (mlir::failed(mlir::verify(*module_)))
        Fail("internal", "the IR is not valid at the stage `%s`", stage.name);
      if (stage.name == last) return true;
    }
    return false;
  }

  std::string PrintIr() {
    std::string text;
    llvm::raw_string_ostream stream(text);
    constexpr int64_t kMaxElementsShown = 16;
    module_->print(stream, mlir::OpPrintingFlags()
                               .elideLargeElementsAttrs(kMaxElementsShown)
                               .enableDebugInfo(true, true));
    return text;
  }

  cpu::Backend GenerateCode(mlir::func::FuncOp function) {
    return {function, target_, options_.threads, options_.profile};
  }

  // The run, and then the derivation if there is one.
  llvm::SmallVector<mlir::func::FuncOp> functions() {
    return llvm::to_vector(module_->getOps<mlir::func::FuncOp>());
  }

 private:
  const CompileOptions& options_;
  cpu::Target target_;
  llvm::DefaultThreadPool threads_;
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module_;
};

void AddSlots(std::vector<int>& slots, size_t first, size_t count) {
  for (size_t slot = first; slot < first + count; ++slot) slots.push_back(static_cast<int>(slot));
}

}  // namespace

Compiler::Compiler() : weights_(std::make_shared<WeightCache>()) {}

Program Compiler::Compile(const Specialization& graph, const CompileOptions& options) {
  cpu::Target::Named(options.cpu).RequireRunnable();
  Compilation compilation(graph, options);
  compilation.RunPasses(*weights_);
  Program program = SignatureOf(graph);
  const size_t inputs = program.feeds.size() + program.variables.size();
  const size_t first_derived = inputs + program.fetches.size();
  llvm::SmallVector<mlir::func::FuncOp> functions = compilation.functions();
  if (functions.size() > 1) {
    for (const mlir::Value derived : functions[0].getArguments().drop_front(inputs)) {
      program.derived.push_back({ir::DTypeOf(derived), ir::DimsOf(derived)});
    }
    Segment& derivation = program.derivation.emplace(compilation.GenerateCode(functions[1]).Load());
    AddSlots(derivation.inputs, 0, inputs);
    AddSlots(derivation.outputs, first_derived, program.derived.size());
  }
  Segment run = compilation.GenerateCode(functions[0]).Load();
  AddSlots(run.inputs, 0, inputs);
  AddSlots(run.inputs, first_derived, program.derived.size());
  AddSlots(run.outputs, inputs, program.fetches.size());
  program.steps.emplace_back(std::move(run));
  return program;
}

std::string Compiler::Emit(const Specialization& graph, const CompileOptions& options,
                           std::string_view stage) {
  if (!llvm::is_contained(StageNames(), stage)) {
    Fail("invalid-argument", "there is no stage `%s`; there are %s", stage,
         llvm::join(StageNames(), ", "));
  }
  Compilation compilation(graph, options);
  if (compilation.RunPasses(*weights_, stage)) return compilation.PrintIr();
  std::string text;
  for (const mlir::func::FuncOp function : compilation.functions()) {
    text += compilation.GenerateCode(function).Print(
        std::ranges::find(kCodeStages, stage, &CodeStage::name)->format);
  }
  return text;
}

std::vector<std::string> Compiler::StageNames() {
  std::vector<std::string> names;
  for (const Stage& stage : PassStages()) names.emplace_back(stage.name);
  for (const CodeStage& stage : kCodeStages) names.emplace_back(stage.name);
  return names;
}

}  // namespace sluice
