#include "importers/model_format.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/error.h"
#include "importers/wire_format.h"

namespace sluice {
namespace {

using namespace std::string_view_literals;

// Enough of a binary GraphDef to hold a control character: each node has one before its op.
constexpr size_t kTextSample = size_t{1} << 16U;

// Something that is taken for a model that Sluice reads.
struct Stranger {
  const char* code;
  const char* description;
  const char* help;
};

constexpr const char* kFreeze =
    "Sluice reads frozen TensorFlow GraphDefs; TensorFlow's `convert_variables_to_constants` and "
    "`convert_variables_to_constants_v2` make them";
constexpr const char* kReads = "Sluice reads ONNX models and frozen TensorFlow GraphDefs";
constexpr const char* kUnsupported = "unsupported-format";
constexpr const char* kInvalid = "invalid-file";

constexpr Stranger kEmpty = {kInvalid, "empty", ""};
constexpr Stranger kUnknown = {kInvalid, "not a model in any format that Sluice knows", kReads};
constexpr Stranger kOnnxSource = {kUnsupported, "an ONNX model in JSON or ONNX's own syntax",
                                  "`onnx.save` writes the binary form"};
constexpr Stranger kSavedModel = {kUnsupported, "a TensorFlow SavedModel", kFreeze};
constexpr Stranger kMetaGraph = {kUnsupported, "a TensorFlow MetaGraphDef", kFreeze};
constexpr Stranger kCheckpoint = {kInvalid, "part of a TensorFlow checkpoint, not a graph",
                                  kFreeze};
constexpr Stranger kUtf16 = {kInvalid, "text in UTF-16", "save it as UTF-8"};
constexpr Stranger kWebPage = {kInvalid, "a web page, not a model", "download the raw file"};

struct Magic {
  size_t offset;
  std::string_view bytes;
  Stranger stranger;
};

constexpr auto kMagics = std::to_array<Magic>({
    {0,
     "version https://git-lfs",
     {kInvalid, "a Git LFS pointer, not the model itself", "`git lfs pull` fetches the model"}},
    {0, "\x89HDF\r\n", {kUnsupported, "an HDF5 file, such as Keras saves", kFreeze}},
    {4, "TFL3", {kUnsupported, "a TensorFlow Lite model", kReads}},
    {0, "PK\x03\x04", {kUnsupported, "a zip archive, such as a .keras, .pt or .npz file", kReads}},
    {0, "\x1f\x8b", {kInvalid, "compressed with gzip", "unpack it first"}},
    {0, "\x93NUMPY", {kInvalid, "a NumPy array, not a model", ""}},
    {0, "\xff\xfe", kUtf16},
    {0, "\xfe\xff", kUtf16},
    {0, "<!DOCTYPE", kWebPage},
    {0, "<html", kWebPage},
    {0, "saved_model_schema_version", kSavedModel},
    {0, "meta_info_def", kMetaGraph},
    {0, "model_checkpoint_path", kCheckpoint},
});

// The last bytes of the sorted tables in which checkpoints are kept.
constexpr std::string_view kTableFooter = "\x57\xfb\x80\x8b\x24\x75\x47\xdb"sv;

[[noreturn]] void Refuse(const std::filesystem::path& path, const Stranger& stranger) {
  throw Error(
      Diagnostic{.code = stranger.code,
                 .message = absl::StrFormat("`%s` is %s", path.string(), stranger.description),
                 .help = stranger.help});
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

// ONNX's text forms all start with the IR version. Gives what comes before it, less blanks,
// comments and a byte order mark.
std::optional<std::string> BeforeIrVersion(std::string_view text) {
  const size_t end = text.substr(0, kTextSample).find("ir_version");
  if (end == std::string_view::npos) return std::nullopt;
  std::string before;
  bool in_comment = false;
  for (const unsigned char letter : text.substr(0, end)) {
    in_comment = letter == '#' || (in_comment && letter != '\n');
    if (!in_comment && letter > ' ' && letter <= '~') before += static_cast<char>(letter);
  }
  return in_comment ? std::nullopt : std::optional(before);
}

// Protobuf files have no magic number, so this goes by their outermost fields.
std::optional<Stranger> OtherThanGraphDef(std::string_view bytes) {
  WireReader reader(bytes);
  const std::optional<WireField> first = reader.Next();
  if (!first || first->number > 5) return kUnknown;
  if (first->number != 1) {
    return first->is_delimited || first->number == 3 ? std::nullopt : std::optional(kUnknown);
  }
  const std::optional<WireField> second = reader.Next();
  const bool then_field_2 = second && second->number == 2 && second->is_delimited;
  if (first->is_delimited) {
    // A node starts with its name, field 1. A MetaGraphDef's header seldom has that field.
    const std::optional<WireField> inner = WireReader(first->payload).Next();
    const bool is_header = then_field_2 && (!inner || inner->number != 1);
    return is_header ? std::optional(kMetaGraph) : std::nullopt;
  }
  // A SavedModel starts with a version number.
  while (reader.Next()) {
  }
  return then_field_2 && reader.state() == WireReader::State::kSound ? kSavedModel : kUnknown;
}

}  // namespace

ModelFormat IdentifyModel(std::string_view bytes, const std::filesystem::path& path) {
  if (bytes.empty()) Refuse(path, kEmpty);
  for (const Magic& magic : kMagics) {
    if (bytes.size() > magic.offset && bytes.substr(magic.offset).starts_with(magic.bytes)) {
      Refuse(path, magic.stranger);
    }
  }
  if (bytes.ends_with(kTableFooter)) Refuse(path, kCheckpoint);
  if (IsText(bytes)) {
    const std::optional<std::string> before = BeforeIrVersion(bytes);
    if (before == "<" || before == "{\"") Refuse(path, kOnnxSource);
    return before == "" ? ModelFormat::kTextOnnx : ModelFormat::kTextGraphDef;
  }
  if (IsBinaryOnnx(bytes)) return ModelFormat::kBinaryOnnx;
  if (const std::optional<Stranger> stranger = OtherThanGraphDef(bytes)) Refuse(path, *stranger);
  return ModelFormat::kBinaryGraphDef;
}

void RefuseFolder(const std::filesystem::path& path) {
  std::error_code ignored;
  if (exists(path / "saved_model.pb", ignored) || exists(path / "saved_model.pbtxt", ignored)) {
    Refuse(path, kSavedModel);
  }
  Refuse(path, {kInvalid, "a folder, not a model", ""});
}

}  // namespace sluice
