#include "compiler/cuda/ptx.h"

#include <mutex>

#include "compiler/codegen/code_cache.h"
#include "core/diagnostics/error.h"
#include "executor/cuda/installation.h"
#include "executor/cuda/schedule.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

namespace sluice::cuda {
namespace {

// The oldest that Sluice runs on. The kernels use nothing of a later one.
constexpr const char* kProcessor = "sm_80";
constexpr const char* kFeatures = "+ptx80";
constexpr const char* kLibdeviceFolder = "nvvm/libdevice";
constexpr const char* kLibdevice = "libdevice.10.bc";

std::unique_ptr<llvm::TargetMachine> CreateMachine() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  const llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(triple, error);
  if (back_end == nullptr) Fail("internal", "LLVM cannot emit PTX: %s", error);
  return std::unique_ptr<llvm::TargetMachine>(
      back_end->createTargetMachine(triple, kProcessor, kFeatures, {}, std::nullopt));
}

bool IsFromLibdevice(const llvm::Function& function) {
  return function.isDeclaration() && function.getName().starts_with("__nv_");
}

// Most kernels need none of it, and so run where there is no toolkit.
void LinkLibdevice(llvm::Module& code) {
  const auto wanted = llvm::find_if(code, IsFromLibdevice);
  if (wanted == code.end()) return;
  const std::vector<std::string> found =
      FindInstalled(kLibdeviceFolder, kLibdeviceFolder, kLibdevice);
  const std::string path =
      found.empty() ? ToolkitFolder() + "/" + kLibdeviceFolder + "/" + kLibdevice : found.front();
  const std::string name = wanted->getName().drop_front(std::strlen("__nv_")).str();
  const auto fail = [&](const std::string& why) {
    throw Error(Diagnostic{
        .code = "missing-library",
        .message =
            absl::StrFormat("`%s` on a GPU needs the CUDA toolkit's `%s`: %s", name, path, why),
        .help = "install `nvidia-nvvm` with pip, or name the toolkit's folder in `CUDA_HOME`"});
  };
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) fail(file.getError().message());
  auto library = llvm::getOwningLazyBitcodeModule(std::move(*file), code.getContext());
  if (!library) fail(llvm::toString(library.takeError()));
  (*library)->setTargetTriple(code.getTargetTriple());
  (*library)->setDataLayout(code.getDataLayout());
  if (llvm::Linker::linkModules(code, std::move(*library), llvm::Linker::LinkOnlyNeeded) ||
      llvm::any_of(code, IsFromLibdevice)) {
    fail("it lacks a function");
  }
  for (llvm::GlobalValue& value : code.global_values()) {
    if (!value.isDeclaration() && value.getName() != kEntryName)
      value.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
}

// Their benefit is the lowest, so that those for `math`, which call libdevice, are not chosen.
void AddGpuPatterns(const mlir::LLVMTypeConverter& types, mlir::RewritePatternSet& patterns) {
  mlir::populateGpuToNVVMConversionPatterns(types, patterns, /*benefit=*/0);
}

}  // namespace

void LoadDialects(mlir::MLIRContext& context) {
  codegen::LoadDialects(context);
  mlir::registerNVVMDialectTranslation(context);
  context.loadDialect<mlir::gpu::GPUDialect, mlir::NVVM::NVVMDialect>();
}

std::string Translate(mlir::ModuleOp module, codegen::CodeFormat format) {
  const std::unique_ptr<llvm::TargetMachine> machine = CreateMachine();
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> code = codegen::ToLlvmIr(module, context, AddGpuPatterns);
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());
  code->getFunction(kEntryName)->setCallingConv(llvm::CallingConv::PTX_Kernel);
  LinkLibdevice(*code);
  codegen::Optimize(*code, *machine, "default<O2>");
  return codegen::Write(*code, *machine, format);
}

std::string PtxOf(mlir::ModuleOp module) {
  static auto* const recent = new codegen::RecentCode<std::string>;
  const codegen::CodeKey key = codegen::KeyOf(module, kProcessor);
  return recent->FindOrMake(key, [&] {
    return codegen::FindOrTranslate(
        key, [&] { return Translate(module, codegen::CodeFormat::kAssembly); });
  });
}

}  // namespace sluice::cuda
