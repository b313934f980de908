#include "api/loaded_library.h"

#include <dlfcn.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/aot/description_format.h"
#include "compiler/aot/linker.h"
#include "core/diagnostics/error.h"
#include "executor/library/tables.h"

namespace sluice {
namespace {

#ifdef __x86_64__
constexpr std::string_view kThisArchitecture = "x86-64";
#else
constexpr std::string_view kThisArchitecture = "aarch64";
#endif

}  // namespace

LibraryCopy::LibraryCopy(const std::filesystem::path& path)
    : name_(path), file_(InputFile(path)), view_(aot::ReadLibrary(file_.bytes(), name_)) {}

LoadedLibrary::LoadedLibrary(const LibraryCopy& library, int threads)
    : description_(library.description()), handle_(nullptr, dlclose) {
  if (description_.architecture != kThisArchitecture) {
    Fail("unsupported-cpu", "`%s` was compiled for %s, and cannot run on this machine, which is %s",
         library.name_, description_.architecture, kThisArchitecture);
  }
  if (library.view_.is_shared) {
    Open(library.file_, library.name_);
  } else {
    Open(MemoryFile(aot::LinkShared(library.view_.code, "model.so", description_)), library.name_);
  }
  call_ = Find<std::remove_pointer_t<decltype(call_)>>(aot::kCallSuffix);
  if (std::ranges::any_of(description_.functions, &LibraryDescription::Function::has_open_sizes))
    call_open_ = Find<std::remove_pointer_t<decltype(call_open_)>>(aot::kOpenCallSuffix);
  destroy_ = Find<void(void*)>("_destroy");
  if (Find<int(void**, int)>("_create")(&instance_, threads) != 0) throw Error(LastError());
}

LoadedLibrary::~LoadedLibrary() { destroy_(instance_); }

void LoadedLibrary::Open(const MemoryFile& file, const std::string& name) {
  // The loader knows libraries by their paths, and one that it still holds may have had the same
  // descriptor. Further slashes spell the path anew.
  std::string path = file.path();
  while (void* earlier = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    dlclose(earlier);
    path.insert(0, "/");
  }
  handle_.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_) Fail("invalid-file", "cannot load `%s`: %s", name, dlerror());
}

template <typename Function>
Function* LoadedLibrary::Find(const std::string& suffix) const {
  const std::string symbol = description_.name + suffix;
  void* address = dlsym(handle_.get(), symbol.c_str());
  if (address == nullptr) Fail("invalid-file", "the library does not export `%s`", symbol);
  return reinterpret_cast<Function*>(address);
}

void LoadedLibrary::Call(size_t function, size_t batch, std::span<void* const> buffers,
                         std::span<const size_t> counts) const {
  int64_t check = -1;
  if (call_(instance_, function, batch, buffers.data(), counts.data(), &check) != 0)
    ThrowFailure(check);
}

bool LoadedLibrary::CallOpen(size_t function, std::span<void* const> buffers,
                             std::span<size_t* const> shapes,
                             std::span<const size_t> capacities) const {
  int64_t check = -1;
  const auto status = static_cast<support::Status>(
      call_open_(instance_, function, buffers.data(), shapes.data(), capacities.data(), &check));
  if (status != support::Status::kOk && status != support::Status::kSmallBuffer)
    ThrowFailure(check);
  return status == support::Status::kOk;
}

void LoadedLibrary::ThrowFailure(int64_t check) const {
  Diagnostic failure = LastError();
  if (check >= 0 && check < std::ssize(description_.checks))
    failure.subjects = {description_.checks[check]};
  throw Error(failure);
}

// The library's text, as data again.
Diagnostic LoadedLibrary::LastError() const {
  Diagnostic failure;
  for (absl::string_view line : absl::StrSplit(Find<const char*()>("_last_error")(), '\n')) {
    if (failure.code.empty() && absl::ConsumePrefix(&line, "error[")) {
      std::tie(failure.code, failure.message) =
          std::pair<std::string, std::string>(absl::StrSplit(line, absl::MaxSplits("]: ", 1)));
    } else if (absl::ConsumePrefix(&line, "  help: ")) {
      failure.help = std::string(line);
    } else if (absl::ConsumePrefix(&line, "  note: ")) {
      failure.notes.emplace_back(line);
    } else if (absl::ConsumePrefix(&line, "  during: iteration ") &&
               absl::ConsumeSuffix(&line, "`")) {
      for (const absl::string_view words : absl::StrSplit(line, "`, iteration ")) {
        const std::pair<std::string, std::string> turn =
            absl::StrSplit(words, absl::MaxSplits(" of `", 1));
        Iteration iteration = {.loop = turn.second};
        if (absl::SimpleAtoi(turn.first, &iteration.index)) failure.iterations.push_back(iteration);
      }
    }
  }
  return failure;
}

}  // namespace sluice
