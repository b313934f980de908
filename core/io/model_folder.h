#pragma once

#include <filesystem>
#include <vector>

namespace sluice {

// The files that a model may make Sluice read: those in or below its own folder, once links are
// followed. A model that is itself a link, as in a download cache, has two such folders.
class ModelFolder {
 public:
  // `also` are files and folders that the user has named.
  explicit ModelFolder(const std::filesystem::path& model,
                       const std::vector<std::filesystem::path>& also = {});

  // The file need not exist.
  bool Holds(const std::filesystem::path& path) const;
  // Throws unless it does.
  void Require(const std::filesystem::path& path) const;

 private:
  std::vector<std::filesystem::path> roots_;
};

inline constexpr const char* kOutsideFolder = "outside-folder";

// The path of a model that is in no file, and so has no folder.
inline constexpr const char* kInMemory = "<memory>";

}  // namespace sluice
