// sluice-opt: reads IR, runs some of the compiler's stages on it, and prints what they leave.

#include "compiler/dialect/bridge.h"
#include "compiler/dialect/segment_layout.h"
#include "compiler/stages.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

namespace sluice {
namespace {

namespace cl = llvm::cl;

// Returns false if the IR is not valid, which the context's handler has then explained.
bool RunStages(mlir::ModuleOp module, llvm::ArrayRef<std::string> names,
               const codegen::Backend& backend) {
  WeightCache weights;
  ir::OutlineWeights(module);
  for (const std::string& name : names) {
    const auto functions = llvm::to_vector(module.getOps<mlir::func::FuncOp>());
    if (const auto* code = std::ranges::find(kCodeStages, name, &CodeStage::name);
        code != kCodeStages.end()) {
      for (const mlir::func::FuncOp function : functions) {
        if (!function->hasAttr(ir::kArenaBytesAttribute))
          Fail("invalid-argument", "`%s` takes IR that has been `planned`", name);
        llvm::outs() << backend.Generate(function, {.is_run = function == functions[0]})
                            ->Print(code->format);
      }
      return true;
    }
    const auto stage = std::ranges::find(PassStages(), name, &Stage::name);
    if (stage == PassStages().end()) {
      Fail("invalid-argument", "there is no stage `%s`; there are %s", name,
           llvm::join(llvm::ArrayRef(StageNames()).drop_back(), ", "));
    }
    for (const mlir::func::FuncOp function : functions) stage->run(function, {backend, weights});
    if (mlir::failed(mlir::verify(module))) return false;
  }
  ir::InlineWeights(module);
  module.print(llvm::outs());
  return true;
}

int Main(int argc, char** argv) {
  cl::OptionCategory own("Options");
  // NOLINTBEGIN(misc-const-correctness): the parser writes to them.
  cl::opt<std::string> file(cl::Positional, cl::Required, cl::desc("FILE, or -"), cl::cat(own));
  cl::list<std::string> stages(cl::Positional, cl::desc("STAGE"), cl::cat(own));
  cl::opt<std::string> cpu("cpu", cl::desc("An LLVM processor name"), cl::cat(own));
  cl::opt<bool> cuda("cuda", cl::desc("Compile for a GPU"), cl::cat(own));
  // NOLINTEND(misc-const-correctness)
  cl::HideUnrelatedOptions(own);
  cl::ParseCommandLineOptions(argc, argv, "Runs stages of Sluice's compiler, in the order given");

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<ir::SluiceDialect, mlir::func::FuncDialect>();
  llvm::SourceMgr sources;
  const mlir::SourceMgrDiagnosticHandler handler(sources, &context);
  const auto module = mlir::parseSourceFile<mlir::ModuleOp>(file.getValue(), sources, &context);
  const auto backend =
      BackendFor({.device = cuda ? Device::kCuda : Device::kCpu}, cpu::Target::Named(cpu));
  return module && RunStages(*module, std::vector<std::string>(stages.begin(), stages.end()),
                             *backend)
             ? 0
             : 1;
}

}  // namespace
}  // namespace sluice

int main(int argc, char** argv) try {
  return sluice::Main(argc, argv);
} catch (const std::exception& error) {
  llvm::errs() << error.what() << "\n";
  return 1;
}
