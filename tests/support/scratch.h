#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace sluice {

// An empty folder, which is removed with all that is in it.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

  std::filesystem::path Write(std::string_view name, std::string_view contents) const;
  std::string Read(std::string_view name) const;
  // The names in it, sorted, with spaces between.
  std::string List() const;

 private:
  std::filesystem::path path_;
};

}  // namespace sluice
