// run_stages FILE CPU|cuda STAGE...: prints the file's IR after those stages, for FileCheck.

#include "compiler/dialect/dialect.h"
#include "compiler/stages.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

namespace {

int Run(const std::vector<std::string>& arguments) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<sluice::ir::SluiceDialect, mlir::func::FuncDialect>();
  const auto module = mlir::parseSourceFile<mlir::ModuleOp>(arguments.at(0), &context);
  if (!module) return 1;
  const bool is_cuda = arguments.at(1) == "cuda";
  const sluice::cpu::Target target = sluice::cpu::Target::Named(is_cuda ? "" : arguments[1]);
  sluice::WeightCache weights;
  for (const std::string& name : llvm::drop_begin(arguments, 2)) {
    const auto stage = std::ranges::find(sluice::PassStages(), name, &sluice::Stage::name);
    if (stage == sluice::PassStages().end())
      throw std::invalid_argument("there is no stage " + name);
    for (const mlir::func::FuncOp function :
         llvm::to_vector(module.get().getOps<mlir::func::FuncOp>()))
      stage->run(function,
                 {is_cuda ? sluice::Device::kCuda : sluice::Device::kCpu, target, weights});
    if (mlir::failed(mlir::verify(*module))) return 1;
  }
  module.get().print(llvm::outs());
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  return Run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  llvm::errs() << error.what() << "\n";
  return 1;
}
