#include "core/io/file_names.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/diagnostics/error.h"

namespace sluice {
namespace {

struct Naming {
  const char* description;
  std::string_view extensions;  // The usual one comes first.
};

// In the order of `FileFormat`.
constexpr auto kWritten = std::to_array<Naming>({
    {"a Sluice graph", ".sluice"},
    {"a checkpoint in the safetensors format", ".safetensors .ckpt"},
    {"one NumPy array", ".npy"},
    {"an archive of NumPy arrays", ".npz .zip"},
    {"a shared library", ".so"},
    {"a static library", ".a"},
    {"an object file", ".o"},
    {"a C header", ".h .hh .hpp .txt"},
    {"a trace in JSON", ".json .txt"},
    {"a web page", ".html .htm"},
    {"MLIR as text", ".mlir .txt"},
    {"LLVM IR as text", ".ll .txt"},
    {"assembly", ".s .asm .ptx .txt"},
});

// Formats that someone may hope to get, and that Sluice does not write.
constexpr std::string_view kNeverWritten =
    ".onnx .onnxtxt .ort .pb .pbtxt .prototxt .textproto .meta .index .tflite .tfrecord .h5 .hdf5 "
    ".keras .pt .pt2 .pth .pte .gguf .ggml .mlmodel .mlpackage .engine .caffemodel .pkl .pickle "
    ".joblib .mat .csv .tsv .xls .xlsx .parquet .arrow .jsonl .xml .yaml .yml .md .dot .gv .svg "
    ".png .jpg .jpeg .pdf .wav .gz .tgz .bz2 .xz .zst .tar .dll .dylib .exe .lib .wasm .bc .cubin "
    ".c .cc .cpp .cu .py .js";

// That of `libm.so.6` is `.so`.
std::string ExtensionOf(const std::filesystem::path& path) {
  const std::string name = path.filename();
  const std::string unversioned = name.substr(0, name.find_last_not_of("0123456789.") + 1);
  if (unversioned.ends_with(".so") && name[unversioned.size()] == '.') return ".so";
  const size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(dot);
}

bool IsAmong(const std::string& extension, std::string_view list) {
  return !extension.empty() && absl::StrContains(std::string(list) + " ", extension + " ");
}

}  // namespace

void RequireOutputName(const std::filesystem::path& path, FileFormat format) {
  const Naming& written = kWritten.at(static_cast<size_t>(format));
  const std::string extension = absl::AsciiStrToLower(ExtensionOf(path));
  const auto has_it = [&](const Naming& naming) { return IsAmong(extension, naming.extensions); };
  const bool is_known = IsAmong(extension, kNeverWritten) || std::ranges::any_of(kWritten, has_it);
  if (!is_known || has_it(written)) return;
  const std::string usual(written.extensions.substr(0, written.extensions.find(' ')));
  throw Error(Diagnostic{
      .code = "unwritable-file",
      .message = absl::StrFormat("cannot write `%s`: it would be %s, but `%s` names another format",
                                 path.string(), written.description, extension),
      .help = "give it a name that ends in `" + usual + "`"});
}

bool IsNamedAsLibrary(const std::filesystem::path& path) {
  return IsAmong(ExtensionOf(path), ".so .a .o");
}

}  // namespace sluice
