#include "compiler/compiler.h"

#include "compiler/cpu/backend.h"
#include "compiler/cpu/lower.h"
#include "compiler/dialect/import.h"
#include "compiler/passes/passes.h"
#include "llvm/Support/ThreadPool.h"
#include "mlir/IR/Verifier.h"

namespace sluice {
namespace {

// What is done to the function in turn, each under the name of what it leaves.
struct Stage {
  const char* name;
  void (*run)(mlir::func::FuncOp, const cpu::Target&, WeightCache&);
};

constexpr auto kPassStages = std::to_array<Stage>({
    {"primitives", [](auto, auto&, auto&) {}},
    {"simplified", [](auto function, auto&, auto&) { ir::Simplify(function); }},
    {"lowered", [](auto function, auto& target, auto&) { cpu::LowerForCpu(function, target); }},
    {"folded", [](auto function, auto&, auto& weights) { ir::FoldWeights(function, weights); }},
    {"fused", [](auto function, auto&, auto&) { ir::Fuse(function); }},
    {"planned", [](auto function, auto&, auto&) { ir::PlanMemory(function); }},
});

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
    for (const Stage& stage : kPassStages) {
      stage.run(function(), target_, weights);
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

  cpu::Backend GenerateCode() { return {function(), target_, options_.threads, options_.profile}; }

 private:
  mlir::func::FuncOp function() { return *module_->getOps<mlir::func::FuncOp>().begin(); }

  const CompileOptions& options_;
  cpu::Target target_;
  llvm::DefaultThreadPool threads_;
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module_;
};

}  // namespace

Compiler::Compiler() : weights_(std::make_shared<WeightCache>()) {}

Program Compiler::Compile(const Specialization& graph, const CompileOptions& options) {
  cpu::Target::Named(options.cpu).RequireRunnable();
  Compilation compilation(graph, options);
  compilation.RunPasses(*weights_);
  Program program = SignatureOf(graph);
  program.steps.emplace_back(compilation.GenerateCode().Load());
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
  return compilation.GenerateCode().Print(
      std::ranges::find(kCodeStages, stage, &CodeStage::name)->format);
}

std::vector<std::string> Compiler::StageNames() {
  std::vector<std::string> names;
  for (const Stage& stage : kPassStages) names.emplace_back(stage.name);
  for (const CodeStage& stage : kCodeStages) names.emplace_back(stage.name);
  return names;
}

}  // namespace sluice
