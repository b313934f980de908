#include "compiler/cpu/code_cache.h"

#include <atomic>
#include <list>
#include <mutex>

#include "compiler/cpu/compiler_identity.h"
#include "compiler/cpu/disk_cache.h"
#include "compiler/cpu/machine_code.h"
#include "compiler/cpu/module_content.h"
#include "core/error.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/BLAKE3.h"

namespace sluice::cpu {
namespace {

constexpr size_t kMaxFunctionsKept = 2048;

using Key = DiskCache::Key;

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

class RecentFunctions {
 public:
  std::shared_ptr<const void> Find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found =
        llvm::find_if(entries_, [&](const auto& entry) { return entry.first == key; });
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

  void Add(const Key& key, std::shared_ptr<const void> function) {
    const std::scoped_lock lock(mutex_);
    entries_.emplace_front(key, std::move(function));
    if (entries_.size() > kMaxFunctionsKept) entries_.pop_back();
  }

 private:
  std::mutex mutex_;
  std::list<std::pair<Key, std::shared_ptr<const void>>> entries_;  // The latest first.
};

Key KeyOf(mlir::ModuleOp module, const Target& target, bool optimize, const std::string& compiler) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << compiler << ' ' << target.triple << ' ' << target.cpu << ' ' << target.features << ' '
         << (optimize ? 'O' : 'o') << ContentOf(module);
  return llvm::BLAKE3::hash<sizeof(Key)>(llvm::arrayRefFromStringRef(text));
}

struct Caches {
  RecentFunctions recent;
  std::optional<std::string> compiler = CompilerIdentity();
  std::optional<DiskCache> disk = compiler ? DiskCache::FromEnvironment() : std::nullopt;
};

}  // namespace

std::shared_ptr<const void> CompileAndLoad(mlir::ModuleOp module, const char* symbol,
                                           const Target& target, bool optimize) {
  static auto* const caches = new Caches;
  auto& [recent, compiler, disk] = *caches;
  const Key key = KeyOf(module, target, optimize, compiler.value_or(""));
  if (std::shared_ptr<const void> function = recent.Find(key)) return function;
  std::optional<std::string> object = disk ? disk->Find(key) : std::nullopt;
  if (!object) {
    object = Translate(module, target, CodeFormat::kObject, optimize);
    if (disk) disk->Add(key, *object);
  }
  const std::shared_ptr<const void> function = Load(*object, symbol);
  recent.Add(key, function);
  return function;
}

}  // namespace sluice::cpu
