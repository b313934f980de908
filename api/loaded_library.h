#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "compiler/aot/description.h"

namespace sluice {

// A compiled library of any kind, loaded into this process, with one instance of its model. That
// runs the file's code. Throws `Error`.
class LoadedLibrary {
 public:
  LoadedLibrary(const std::filesystem::path& path, int threads);
  ~LoadedLibrary();
  LoadedLibrary(const LoadedLibrary&) = delete;
  LoadedLibrary& operator=(const LoadedLibrary&) = delete;

  // The inputs, then the outputs.
  void Call(size_t function, size_t batch, std::span<void* const> buffers,
            std::span<const size_t> counts) const;

 private:
  void Open(const std::filesystem::path& path, const std::string& name);
  template <typename Function>
  Function* Find(const std::string& suffix) const;
  Diagnostic LastError() const;

  LibraryDescription description_;
  std::unique_ptr<void, int (*)(void*)> handle_;
  int (*call_)(void*, size_t, size_t, void* const*, const size_t*, int64_t*) = nullptr;
  void (*destroy_)(void*) = nullptr;
  void* instance_ = nullptr;
};

}  // namespace sluice
