// An entry is a file of its own: a hash of its key and its bytes, and then the bytes. It appears by
// a rename, and a crash can at worst damage it, so there are no locks and nothing is flushed. The
// entries are spread over shards that each keep to a share of the limit, so that a write has only a
// short folder to list.

#include "compiler/codegen/disk_cache.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <vector>

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace sluice::codegen {
namespace {

namespace fs = std::filesystem;

constexpr int kShards = 64;
constexpr uint32_t kDefaultMegabytes = 256;
constexpr int64_t kBlockBytes = 4096;
// A hit dates its entry anew only if it is older than this, so most hits write nothing.
constexpr time_t kSecondsOfRecency = 3600;
constexpr size_t kSealBytes = 32;

std::string SealOf(const DiskCache::Key& key, std::string_view bytes) {
  llvm::BLAKE3 hash;
  hash.update(key);
  hash.update(bytes);
  return llvm::toStringRef(hash.final<kSealBytes>()).str();
}

int64_t SpaceFor(int64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

// What is found here will be executed.
bool IsTrusted(const struct stat& file) {
  return S_ISREG(file.st_mode) && (file.st_uid == geteuid() || file.st_uid == 0) &&
         (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void MakePrivateFolder(const fs::path& folder) {
  if (mkdir(folder.c_str(), S_IRWXU) == 0 || errno != ENOENT || !folder.has_relative_path()) return;
  MakePrivateFolder(folder.parent_path());
  mkdir(folder.c_str(), S_IRWXU);
}

// A temporary file starts with its entry's name, so one that a crash left behind goes in its turn.
bool IsNameOfEntry(const std::string& name) {
  constexpr size_t kDigits = 2 * sizeof(DiskCache::Key);
  return name.size() >= kDigits && llvm::all_of(name.substr(0, kDigits), llvm::isHexDigit);
}

void Trim(const fs::path& shard, int64_t max_bytes) {
  std::vector<std::tuple<time_t, int64_t, int64_t, fs::path>> entries;
  int64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator each(shard, error), end; !error && each != end;
       each.increment(error)) {
    struct stat file = {};
    if (!IsNameOfEntry(each->path().filename()) || lstat(each->path().c_str(), &file) != 0)
      continue;
    entries.emplace_back(file.st_mtim.tv_sec, file.st_mtim.tv_nsec, SpaceFor(file.st_size), *each);
    total += SpaceFor(file.st_size);
  }
  std::ranges::sort(entries);
  for (const auto& [seconds, nanoseconds, space, path] : entries) {
    if (total <= max_bytes) break;
    unlink(path.c_str());
    total -= space;
  }
}

std::optional<fs::path> FolderFromEnvironment() {
  std::error_code ignored;
  if (const char* chosen = secure_getenv("SLUICE_CACHE_DIR"))
    return *chosen != '\0' ? std::optional(fs::absolute(chosen, ignored)) : std::nullopt;
  if (const char* caches = secure_getenv("XDG_CACHE_HOME"); caches != nullptr && *caches == '/')
    return fs::path(caches) / "sluice";
  const char* home = secure_getenv("HOME");
  if (home == nullptr || *home != '/' || !fs::is_directory(home, ignored)) return std::nullopt;
  return fs::path(home) / ".cache/sluice";
}

}  // namespace

DiskCache::DiskCache(fs::path folder, int64_t max_bytes)
    : folder_(std::move(folder)), max_shard_bytes_(max_bytes / kShards) {}

std::optional<DiskCache> DiskCache::FromEnvironment() {
  const std::optional<fs::path> folder = FolderFromEnvironment();
  const char* limit = secure_getenv("SLUICE_CACHE_MEGABYTES");
  uint32_t megabytes = 0;
  if (limit == nullptr || !llvm::to_integer(limit, megabytes, 10)) megabytes = kDefaultMegabytes;
  if (!folder || folder->empty() || megabytes == 0) return std::nullopt;
  return DiskCache(*folder / "kernels", int64_t{megabytes} << 20);
}

fs::path DiskCache::PathOf(const Key& key) const {
  return folder_ / std::to_string(key[0] % kShards) / llvm::toHex(key, /*LowerCase=*/true);
}

std::optional<std::string> DiskCache::Find(const Key& key) const {
  const int descriptor = open(PathOf(key).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  const llvm::scope_exit closing([&] { close(descriptor); });
  struct stat file = {};
  if (fstat(descriptor, &file) != 0 || !IsTrusted(file) ||
      std::cmp_less(file.st_size, kSealBytes) || file.st_size > max_shard_bytes_)
    return std::nullopt;
  // A copy and not a mapping, so that what was checked is what is used.
  std::string entry(file.st_size, '\0');
  if (read(descriptor, entry.data(), entry.size()) != file.st_size ||
      !entry.starts_with(SealOf(key, std::string_view(entry).substr(kSealBytes))))
    return std::nullopt;
  if (file.st_mtime < std::time(nullptr) - kSecondsOfRecency) futimens(descriptor, nullptr);
  return std::move(entry.erase(0, kSealBytes));
}

void DiskCache::Add(const Key& key, std::string_view bytes) const {
  const std::string entry = SealOf(key, bytes).append(bytes);
  rlimit file_limit = {};
  // Passing the process's limit on a file's size would raise a signal.
  if (SpaceFor(std::ssize(entry)) > max_shard_bytes_ ||
      (getrlimit(RLIMIT_FSIZE, &file_limit) == 0 && entry.size() > file_limit.rlim_cur))
    return;
  const fs::path path = PathOf(key);
  MakePrivateFolder(path.parent_path());
  std::string temporary = path.string() + ".XXXXXX";
  const int descriptor = mkostemp(temporary.data(), O_CLOEXEC);
  if (descriptor < 0) return;
  // The folders keep others out, unless their owner chooses to share them.
  fchmod(descriptor, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
  const bool is_whole = write(descriptor, entry.data(), entry.size()) == std::ssize(entry);
  if (close(descriptor) != 0 || !is_whole || rename(temporary.c_str(), path.c_str()) != 0)
    unlink(temporary.c_str());
  Trim(path.parent_path(), max_shard_bytes_);
}

}  // namespace sluice::codegen
