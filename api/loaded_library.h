#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "api/memory_file.h"
#include "compiler/aot/library.h"

namespace sluice {

// A compiled library of any kind, copied so that it no longer matters what becomes of its file.
// None of its code is run. Throws `Error`.
class LibraryCopy {
 public:
  explicit LibraryCopy(const std::filesystem::path& path);

  const LibraryDescription& description() const { return view_.description; }

 private:
  friend class LoadedLibrary;

  std::string name_;
  MemoryFile file_;
  aot::LibraryView view_;
};

// A compiled library of any kind, loaded into this process, with one instance of its model. That
// runs the file's code. Throws `Error`.
class LoadedLibrary {
 public:
  LoadedLibrary(const LibraryCopy& library, int threads);
  ~LoadedLibrary();
  LoadedLibrary(const LoadedLibrary&) = delete;
  LoadedLibrary& operator=(const LoadedLibrary&) = delete;

  // The inputs, then the outputs.
  void Call(size_t function, size_t batch, std::span<void* const> buffers,
            std::span<const size_t> counts) const;
  // For a function with open sizes. Returns false if an output has too little capacity.
  bool CallOpen(size_t function, std::span<void* const> buffers, std::span<size_t* const> shapes,
                std::span<const size_t> capacities) const;

 private:
  [[noreturn]] void ThrowFailure(int64_t check) const;
  void Open(const MemoryFile& file, const std::string& name);
  template <typename Function>
  Function* Find(const std::string& suffix) const;
  Diagnostic LastError() const;

  LibraryDescription description_;
  std::unique_ptr<void, int (*)(void*)> handle_;
  int (*call_)(void*, size_t, size_t, void* const*, const size_t*, int64_t*) = nullptr;
  int (*call_open_)(void*, size_t, void* const*, size_t* const*, const size_t*, int64_t*) = nullptr;
  void (*destroy_)(void*) = nullptr;
  void* instance_ = nullptr;
};

}  // namespace sluice
