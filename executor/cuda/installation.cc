#include "executor/cuda/installation.h"

#include <glob.h>
#include <unistd.h>

#include <cstdlib>
#include <span>
#include <sstream>

namespace sluice::cuda {
namespace {

// A relative one would have code loaded from wherever the program happens to be started.
std::vector<std::string> AbsoluteFoldersIn(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream list(value != nullptr ? value : "");
  std::vector<std::string> folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (folder.starts_with('/')) folders.push_back(folder);
  }
  return folders;
}

// Patterns, in the order in which Python looks.
std::vector<std::string> PackageFolders() {
  std::vector<std::string> prefixes = AbsoluteFoldersIn("VIRTUAL_ENV");
  for (const std::string& folder : AbsoluteFoldersIn("PATH")) {
    if (access((folder + "/python3").c_str(), X_OK) == 0) prefixes.push_back(folder + "/..");
  }
  for (const std::string& home : AbsoluteFoldersIn("HOME")) prefixes.push_back(home + "/.local");
  prefixes.emplace_back("/usr/local");
  std::vector<std::string> folders = AbsoluteFoldersIn("PYTHONPATH");
  for (const std::string& prefix : prefixes) folders.push_back(prefix + "/lib/python3*/*-packages");
  return folders;
}

}  // namespace

std::string ToolkitFolder() {
  const char* home = std::getenv("CUDA_HOME");
  return home != nullptr && *home != '\0' ? home : "/usr/local/cuda";
}

std::vector<std::string> FindInstalled(const std::string& toolkit_folder,
                                       const std::string& package_folder, const std::string& name) {
  std::vector<std::string> paths;
  const std::string in_toolkit = ToolkitFolder() + "/" + toolkit_folder + "/" + name;
  if (access(in_toolkit.c_str(), F_OK) == 0) paths.push_back(in_toolkit);
  const std::string in_packages = "/nvidia/*/" + package_folder + "/" + name;
  for (const std::string& folder : PackageFolders()) {
    glob_t found = {};
    if (glob((folder + in_packages).c_str(), 0, nullptr, &found) == 0) {
      for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) paths.emplace_back(path);
    }
    globfree(&found);
  }
  return paths;
}

}  // namespace sluice::cuda
