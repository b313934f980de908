#include "compiler/compilation.h"

#include "compiler/dialect/import.h"
#include "compiler/stages.h"
#include "mlir/IR/Verifier.h"

namespace sluice {

Compilation::Compilation(const Specialization& graph, cpu::Target target, int threads,
                         Device device)
    : target_(std::move(target)),
      threads_(threads),
      device_(device),
      pool_(llvm::hardware_concurrency(threads)) {
  if (threads > 1) context_.setThreadPool(pool_);
  module_ = ir::Import(context_, graph);
}

bool Compilation::RunPasses(WeightCache& weights, std::string_view last) {
  if (stages_done_ == 0) weights.DropUnused();
  for (const Stage& stage : PassStages().subspan(stages_done_)) {
    for (const mlir::func::FuncOp function : functions())
      stage.run(function, {device_, target_, weights});
    ++stages_done_;
    // Whoever asks for a stage has each one checked. A run checks only what becomes code.
    const bool checks = !last.empty() || &stage == &PassStages().back();
    if (checks && mlir::failed(mlir::verify(*module_)))
      Fail("internal", "the IR is not valid at the stage `%s`", stage.name);
    if (stage.name == last) return true;
  }
  return false;
}

std::string Compilation::PrintIr() {
  std::string text;
  llvm::raw_string_ostream stream(text);
  constexpr int64_t kMaxElementsShown = 16;
  module_->print(stream, mlir::OpPrintingFlags()
                             .elideLargeElementsAttrs(kMaxElementsShown)
                             .enableDebugInfo(true, true));
  return text;
}

cpu::Backend Compilation::GenerateCode(mlir::func::FuncOp function, bool profile) {
  return {function, target_, threads_, profile};
}

llvm::SmallVector<mlir::func::FuncOp> Compilation::functions() {
  return llvm::to_vector(module_->getOps<mlir::func::FuncOp>());
}

}  // namespace sluice
