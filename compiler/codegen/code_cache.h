#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "compiler/codegen/disk_cache.h"
#include "mlir/IR/BuiltinOps.h"

namespace sluice::codegen {

using CodeKey = DiskCache::Key;

// `settings` is all that decides an op's translation, apart from it and from this compiler.
CodeKey KeyOf(mlir::Operation* op, const std::string& settings);

// The cache that the environment asks for, or null.
const DiskCache* SharedDiskCache();

// The translation that some process has left on disk, or else that which `translate` gives.
std::string FindOrTranslate(const CodeKey& key, llvm::function_ref<std::string()> translate);

// What this process made last, by key. Safe to use from several threads.
template <typename Code>
class RecentCode {
 public:
  Code FindOrMake(const CodeKey& key, llvm::function_ref<Code()> make) {
    if (std::optional<Code> code = Find(key)) return *std::move(code);
    Code code = make();
    const std::scoped_lock lock(mutex_);
    entries_.emplace_front(key, code);
    if (entries_.size() > kMaxEntries) entries_.pop_back();
    return code;
  }

  std::optional<Code> Find(const CodeKey& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

 private:
  static constexpr size_t kMaxEntries = 2048;
  using Entry = std::pair<CodeKey, Code>;

  std::mutex mutex_;
  std::list<Entry> entries_;  // The latest first.
};

}  // namespace sluice::codegen
