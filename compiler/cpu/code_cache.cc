#include "compiler/cpu/code_cache.h"

#include <atomic>

#include "compiler/cpu/machine_code.h"
#include "core/diagnostics/error.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

namespace sluice::cpu {
namespace {

template <typename T>
T OrFail(llvm::Expected<T> result) {
  if (!result)
    Fail("internal", "cannot load generated code: %s", llvm::toString(result.takeError()));
  return std::forward<T>(*result);
}

llvm::orc::LLJIT& Jit() {
  static llvm::orc::LLJIT* const jit =
      OrFail(llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create())
          .release();
  return *jit;
}

std::shared_ptr<const void> Load(const std::string& object, const char* symbol) {
  static std::atomic<int64_t> libraries_made = 0;
  const std::shared_ptr<llvm::orc::JITDylib> library(
      &OrFail(Jit().createJITDylib(std::to_string(++libraries_made))),
      [](llvm::orc::JITDylib* unused) {
        llvm::consumeError(Jit().getExecutionSession().removeJITDylib(*unused));
      });
  const auto find = [&]() -> llvm::Expected<llvm::orc::ExecutorAddr> {
    if (llvm::Error error =
            Jit().addObjectFile(*library, llvm::MemoryBuffer::getMemBufferCopy(object)))
      return error;
    return Jit().lookup(*library, symbol);
  };
  return {library, OrFail(find()).toPtr<const void*>()};
}

codegen::RecentCode<std::shared_ptr<const void>>& Recent() {
  static auto* const recent = new codegen::RecentCode<std::shared_ptr<const void>>;
  return *recent;
}

}  // namespace

LoadedCode CompileAndLoad(mlir::ModuleOp module, const char* symbol, const Target& target,
                          bool optimize) {
  const codegen::CodeKey key = codegen::KeyOf(module, target.Name() + (optimize ? " O" : " o"));
  const auto translate = [&] { return Translate(module, target, CodeFormat::kObject, optimize); };
  const auto load = [&] { return Load(codegen::FindOrTranslate(key, translate), symbol); };
  return {key, Recent().FindOrMake(key, load)};
}

std::shared_ptr<const void> FindCode(const codegen::CodeKey& key, const char* symbol) {
  if (std::optional<std::shared_ptr<const void>> function = Recent().Find(key)) return *function;
  const codegen::DiskCache* disk = codegen::SharedDiskCache();
  const std::optional<std::string> object = disk != nullptr ? disk->Find(key) : std::nullopt;
  return object ? Recent().FindOrMake(key, [&] { return Load(*object, symbol); }) : nullptr;
}

}  // namespace sluice::cpu
