// Compiles a graph ahead of time, to a library with a C header. It needs only libc, libm and
// pthreads; for a GPU, also libstdc++ and NVIDIA's driver and libraries.
//
//   absl::StatusOr<LibraryDescription> made = CompileLibrary(session, "libclassifier.so");
//
// That writes `classifier.h` too. Each file appears whole or not at all, and holds no source text
// or absolute path. A name of another format, such as "classifier.onnx", is an error.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/aot/description.h"
#include "runtime/session/session.h"

namespace sluice {

enum class LibraryKind : uint8_t { kShared, kObject, kStatic };

// Each call chooses the sizes that are unknown or named. If only one is, that is the batch.
struct InputShape {
  Endpoint endpoint;
  Shape shape;
};

struct LibraryOptions {
  // What to compile: one function for each of these signatures, or else one called "run" for these
  // fetches and targets. With neither, all the graph's signatures, or failing that its outputs.
  std::vector<std::string> signatures;
  std::vector<Endpoint> fetches;
  std::vector<Endpoint> targets;

  // Any other input has its declared shape. A tensor
  // that is named here is an input, even if it has a default or could be computed.
  std::vector<InputShape> shapes;
  // Inputs that become constants. A branch that they rule out is dropped, with its inputs.
  std::vector<Feed> bindings;
  // The batch sizes that get code of their own. Where rows affect each other, as in training, this
  // is required, and no other size is served.
  std::vector<int64_t> batch_sizes;
  // Variables, or scopes of them, that the caller may set though no function writes them. Other
  // such variables become constants.
  std::vector<std::string> settable;

  std::string cpu;  // By its LLVM name, of x86-64 or aarch64. This machine's if empty.
  // How many the work is divided for. Any number can run it, unless this is one. By default, this
  // machine's processors; or four, if `cpu` is given.
  int threads = 0;
  // Where the library runs, whichever device the session has. It never falls back on the CPU.
  Device device = Device::kCpu;
  // As in `SessionOptions`.
  bool allow_tf32 = false;
  bool allow_bf16 = false;

  std::optional<LibraryKind> kind;  // By default ".o" is an object, ".a" static, all else shared.
  std::string
      name;  // What the C names start with. By default the file's, less "lib" and extension.
  std::optional<std::filesystem::path> header;  // By default NAME.h, beside the library.
};

// Variables start with the first values that they were defined or loaded with.
absl::StatusOr<LibraryDescription> CompileLibrary(const Graph& graph,
                                                  const std::filesystem::path& path,
                                                  const LibraryOptions& options = {});

// Variables start with the values that they have in the session now.
absl::StatusOr<LibraryDescription> CompileLibrary(const Session& session,
                                                  const std::filesystem::path& path,
                                                  const LibraryOptions& options = {});

// Reads a library of any kind and architecture, without running any of its code.
absl::StatusOr<LibraryDescription> DescribeLibrary(const std::filesystem::path& path);

}  // namespace sluice
