#include "compiler/codegen/translation.h"

#include "core/diagnostics/error.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"

namespace sluice::codegen {

void LoadDialects(mlir::MLIRContext& context) {
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
  context.loadDialect<mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect,
                      mlir::func::FuncDialect, mlir::LLVM::LLVMDialect, mlir::math::MathDialect,
                      mlir::scf::SCFDialect, mlir::vector::VectorDialect>();
}

std::unique_ptr<llvm::Module> ToLlvmIr(mlir::ModuleOp module, llvm::LLVMContext& context,
                                       AddPatterns add_patterns) {
  const mlir::LLVMTypeConverter types(module.getContext());
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  mlir::populateFuncToLLVMConversionPatterns(types, patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  if (add_patterns != nullptr) add_patterns(types, patterns);
  mlir::LLVMConversionTarget legal(*module.getContext());
  legal.addLegalOp<mlir::ModuleOp>();
  legal.addLegalDialect("nvvm");
  if (mlir::failed(mlir::verify(module)) ||
      mlir::failed(mlir::applyFullConversion(module, legal, std::move(patterns)))) {
    Fail("internal", "a generated kernel is not valid MLIR");
  }
  std::unique_ptr<llvm::Module> code = mlir::translateModuleToLLVMIR(module, context, "sluice");
  if (!code) Fail("internal", "a generated kernel has no LLVM IR");

  return code;
}

void Optimize(llvm::Module& code, llvm::TargetMachine& machine, const char* pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(code, modules);
}

std::string Write(llvm::Module& code, llvm::TargetMachine& machine, CodeFormat format) {
  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  if (format == CodeFormat::kLlvmIr) {
    stream << code;
  } else {
    llvm::legacy::PassManager passes;
    const auto type = format == CodeFormat::kObject ? llvm::CodeGenFileType::ObjectFile
                                                    : llvm::CodeGenFileType::AssemblyFile;
    if (machine.addPassesToEmitFile(passes, stream, nullptr, type))
      Fail("internal", "LLVM cannot emit code for %s", machine.getTargetCPU().str());
    passes.run(code);
  }
  return std::string(output);
}

}  // namespace sluice::codegen
