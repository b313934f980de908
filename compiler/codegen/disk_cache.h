#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::codegen {

// Bytes by key, in a folder that any number of threads and processes may use at once. Nothing here
// fails: what cannot be read is not found, and what cannot be written is not kept.
class DiskCache {
 public:
  using Key = std::array<uint8_t, 32>;

  DiskCache(std::filesystem::path folder, int64_t max_bytes);
  // As `SLUICE_CACHE_DIR`, `XDG_CACHE_HOME` or `HOME` says, if any of them gives it a place.
  static std::optional<DiskCache> FromEnvironment();

  // Only ever the very bytes that were added under this key, and only if this user or root did so.
  std::optional<std::string> Find(const Key& key) const;
  // Makes room by removing what has gone unused for longest.
  void Add(const Key& key, std::string_view bytes) const;

 private:
  std::filesystem::path PathOf(const Key& key) const;

  std::filesystem::path folder_;
  int64_t max_shard_bytes_;
};

}  // namespace sluice::codegen
