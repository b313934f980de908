#include "importers/model_format.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/diagnostics/error.h"
#include "core/io/wire_format.h"

namespace sluice {
namespace {

using namespace std::string_view_literals;

// Enough of a binary GraphDef to hold a control character: each node has one before its op.
constexpr size_t kTextSample = size_t{1} << 16U;

// Something that is taken for a model that Sluice reads.
struct OtherFormat {
  const char* code;
  const char* description;
  const char* help;
};

constexpr const char* kExport = "Keras's `model.export` writes a SavedModel, which Sluice reads";
constexpr const char* kReads =
    "Sluice reads its own graphs, ONNX models, and TensorFlow's GraphDefs, `.meta` files and "
    "SavedModels";
constexpr const char* kUnsupported = "unsupported-format";
constexpr const char* kInvalid = "invalid-file";

constexpr OtherFormat kEmpty = {kInvalid, "empty", ""};
constexpr OtherFormat kUnknown = {kInvalid, "not a model in any format that Sluice knows", kReads};
constexpr OtherFormat kOnnxSource = {kUnsupported, "an ONNX model in JSON or ONNX's own syntax",
                                     "`onnx.save` writes the binary form"};
constexpr OtherFormat kCheckpoint = {
    kInvalid, "part of a TensorFlow checkpoint, not a graph",
    "open its `.meta` file or GraphDef, and give the checkpoint with `--checkpoint`"};
constexpr OtherFormat kUtf16 = {kInvalid, "text in UTF-16", "save it as UTF-8"};
constexpr OtherFormat kWebPage = {kInvalid, "a web page, not a model", "download the raw file"};

struct Magic {
  size_t offset;
  std::string_view bytes;
  OtherFormat other_format;
};

constexpr auto kMagics = std::to_array<Magic>({
    {0,
     "version https://git-lfs",
     {kInvalid, "a Git LFS pointer, not the model itself", "`git lfs pull` fetches the model"}},
    {0, "\x89HDF\r\n", {kUnsupported, "an HDF5 file, such as Keras saves", kExport}},
    {0, "\177ELF", {kInvalid, "native code, such as a compiled library, and not a graph", ""}},
    {0, "!<arch>\n", {kInvalid, "a static library, and not a graph", ""}},
    {4, "TFL3", {kUnsupported, "a TensorFlow Lite model", kReads}},
    {0, "PK\x03\x04", {kUnsupported, "a zip archive, such as a .keras, .pt or .npz file", kReads}},
    {0, "\x1f\x8b", {kInvalid, "compressed with gzip", "unpack it first"}},
    {0, "\x93NUMPY", {kInvalid, "a NumPy array, not a model", ""}},
    {0, "\xff\xfe", kUtf16},
    {0, "\xfe\xff", kUtf16},
    {0, "<!DOCTYPE", kWebPage},
    {0, "<html", kWebPage},
    {0, "model_checkpoint_path", kCheckpoint},
});

// The last bytes of the sorted tables in which checkpoints are kept.
constexpr std::string_view kTableFooter = "\x57\xfb\x80\x8b\x24\x75\x47\xdb"sv;

[[noreturn]] void Refuse(const std::filesystem::path& path, const OtherFormat& other_format) {
  throw Error(
      Diagnostic{.code = other_format.code,
                 .message = absl::StrFormat("`%s` is %s", path.string(), other_format.description),
                 .help = other_format.help});
}

bool IsText(std::string_view bytes) {
  // The parser can then give the line of a stray control character.
  if (bytes.starts_with("node {")) return true;
  return std::ranges::none_of(bytes.substr(0, kTextSample), [](unsigned char byte) {
    return byte < ' ' && (byte < '\t' || byte > '\r');
  });
}

// A model has its graph in field 7, which none of TensorFlow's files has.
bool IsBinaryOnnx(std::string_view bytes) {
  WireReader reader(bytes);
  std::optional<WireField> field = reader.Next();
  if (!field || field->number != 1 || field->is_delimited) return false;
  while ((field = reader.Next())) {
    if (field->number == 7 && field->is_delimited) return true;
  }
  return false;
}

// What comes before the first `word` of a text, less blanks, comments and a byte order mark.
std::optional<std::string> Before(std::string_view word, std::string_view text) {
  std::string before;
  bool in_comment = false;
  for (const unsigned char letter : text.substr(0, kTextSample)) {
    in_comment = letter == '#' || (in_comment && letter != '\n');
    if (!in_comment && letter > ' ' && letter <= '~') before += static_cast<char>(letter);
    if (before.ends_with(word)) return before.substr(0, before.size() - word.size());
  }
  return std::nullopt;
}

ModelKind KindOfText(std::string_view text, const std::filesystem::path& path) {
  const auto starts_with = [&](std::string_view word) { return Before(word, text) == ""; };
  if (starts_with("saved_model_schema_version") || starts_with("meta_graphs"))
    return ModelKind::kSavedModel;
  if (starts_with("meta_info_def") || starts_with("graph_def")) return ModelKind::kMetaGraphDef;
  // ONNX's text forms all start with the IR version.
  const std::optional<std::string> before = Before("ir_version", text);
  if (before == "<" || before == "{\"") Refuse(path, kOnnxSource);
  return before == "" ? ModelKind::kOnnx : ModelKind::kGraphDef;
}

// Protobuf files have no magic number, so this goes by their outermost fields.
std::optional<ModelKind> KindOfBinary(std::string_view bytes) {
  if (IsBinaryOnnx(bytes)) return ModelKind::kOnnx;
  WireReader reader(bytes);
  const std::optional<WireField> first = reader.Next();
  if (!first || first->number > 5) return std::nullopt;
  if (first->number != 1) {
    if (first->is_delimited || first->number == 3) return ModelKind::kGraphDef;
    return std::nullopt;
  }
  const std::optional<WireField> second = reader.Next();
  const bool then_field_2 = second && second->number == 2 && second->is_delimited;
  if (first->is_delimited) {
    // A node starts with its name, field 1. A MetaGraphDef's header seldom has that field.
    const std::optional<WireField> inner = WireReader(first->payload).Next();
    const bool is_header = then_field_2 && (!inner || inner->number != 1);
    return is_header ? ModelKind::kMetaGraphDef : ModelKind::kGraphDef;
  }
  // A SavedModel starts with its version number, which is 1.
  if (then_field_2 && bytes.starts_with("\x08\x01\x12")) return ModelKind::kSavedModel;
  return std::nullopt;
}

}  // namespace

ModelFormat IdentifyModel(std::string_view bytes, const std::filesystem::path& path) {
  if (bytes.empty()) Refuse(path, kEmpty);
  for (const Magic& magic : kMagics) {
    if (bytes.size() > magic.offset && bytes.substr(magic.offset).starts_with(magic.bytes)) {
      Refuse(path, magic.other_format);
    }
  }
  if (IsSortedTable(bytes)) Refuse(path, kCheckpoint);
  if (IsText(bytes)) return {KindOfText(bytes, path), /*is_text=*/true};
  const std::optional<ModelKind> kind = KindOfBinary(bytes);
  if (!kind) Refuse(path, kUnknown);
  return {*kind};
}

std::filesystem::path ModelFileOf(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_directory(path, ignored)) return path;
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (exists(path / name, ignored)) return path / name;
  }
  Refuse(path, {kInvalid, "a folder, not a model", "a SavedModel's folder has a `saved_model.pb`"});
}

bool IsSortedTable(std::string_view bytes) { return bytes.ends_with(kTableFooter); }

}  // namespace sluice
