#include "core/cuda/library.h"

#include <dlfcn.h>

#include <cstdlib>

namespace sluice::cuda {

const char* Failure::code() const {
  switch (kind_) {
    case Kind::kNoDriver:
      return "no-driver";
    case Kind::kOldDriver:
      return "old-driver";
    case Kind::kNoDevice:
      return "no-device";
    case Kind::kMissingLibrary:
      return "missing-library";
    case Kind::kOutOfMemory:
      return "out-of-memory";
    case Kind::kFault:
      break;
  }
  return "device-failure";
}

std::string ToolkitFolder() {
  const char* home = std::getenv("CUDA_HOME");
  return home != nullptr && *home != '\0' ? home : "/usr/local/cuda";
}

Library::Library(std::initializer_list<const char*> names, Failure absence)
    : absence_(std::move(absence)) {
  std::string reason;
  for (const std::string& folder : {std::string(), ToolkitFolder() + "/lib64/"}) {
    for (const char* name : names) {
      handle_ = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (const char* error = dlerror(); reason.empty() && error != nullptr) reason = error;
    }
  }
  throw Failure(absence_.kind(), absence_.what() + (": " + reason), absence_.help());
}

void* Library::Find(const char* symbol) const {
  if (void* address = dlsym(handle_, symbol)) return address;
  throw Failure(absence_.kind(),
                absence_.what() + std::string(": the one that was found lacks `") + symbol + "`",
                absence_.help());
}

}  // namespace sluice::cuda
