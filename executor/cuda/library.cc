#include "executor/cuda/library.h"

#include <dlfcn.h>

#include <algorithm>

#include "executor/cuda/installation.h"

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
    case Kind::kBadBuffer:
      return "bad-buffer";
    case Kind::kFault:
      break;
  }
  return "device-failure";
}

Library::Library(const std::vector<std::string>& names, Failure absence)
    : absence_(std::move(absence)) {
  std::string reason;
  const auto open = [&](const std::string& path) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (const char* error = dlerror(); reason.empty() && error != nullptr) reason = error;
    return handle_ != nullptr;
  };
  if (std::ranges::any_of(names, open)) return;
  for (const std::string& name : names) {
    if (std::ranges::any_of(FindInstalled("lib64", "lib", name), open)) return;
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
