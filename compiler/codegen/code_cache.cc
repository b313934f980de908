#include "compiler/codegen/code_cache.h"

#include "compiler/codegen/compiler_identity.h"
#include "compiler/codegen/module_content.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace sluice::codegen {
namespace {

struct Store {
  std::optional<std::string> compiler = CompilerIdentity();
  std::optional<DiskCache> disk = compiler ? DiskCache::FromEnvironment() : std::nullopt;
};

const Store& TheStore() {
  static const auto* const store = new Store;
  return *store;
}

}  // namespace

CodeKey KeyOf(mlir::Operation* op, const std::string& settings) {
  const std::string text = TheStore().compiler.value_or("") + ' ' + settings + ContentOf(op);
  return llvm::BLAKE3::hash<sizeof(CodeKey)>(llvm::arrayRefFromStringRef(text));
}

const DiskCache* SharedDiskCache() {
  const std::optional<DiskCache>& disk = TheStore().disk;
  return disk ? &*disk : nullptr;
}

std::string FindOrTranslate(const CodeKey& key, llvm::function_ref<std::string()> translate) {
  const DiskCache* disk = SharedDiskCache();
  if (std::optional<std::string> code = disk != nullptr ? disk->Find(key) : std::nullopt)
    return *std::move(code);
  std::string code = translate();
  if (disk != nullptr) disk->Add(key, code);
  return code;
}

}  // namespace sluice::codegen
