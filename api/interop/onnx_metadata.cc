#include "api/interop/onnx_metadata.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "core/diagnostics/error.h"
#include "core/io/input_file.h"
#include "core/io/wire_format.h"
#include "importers/model_format.h"

namespace sluice::interop {
namespace {

constexpr uint64_t kSampleBytes = 1 << 16;  // Enough to tell the format.
constexpr uint64_t kMaxHeaderBytes = 20;    // A field's tag, and its length or its number.

// The numbers of the fields of ModelProto, GraphProto and StringStringEntryProto.
constexpr uint64_t kProducerName = 2;
constexpr uint64_t kDomain = 4;
constexpr uint64_t kModelVersion = 5;
constexpr uint64_t kDocString = 6;
constexpr uint64_t kGraph = 7;
constexpr uint64_t kMetadataProps = 14;
constexpr uint64_t kGraphName = 2;
constexpr uint64_t kGraphDocString = 10;
constexpr uint64_t kKey = 1;
constexpr uint64_t kValue = 2;

// Bytes of the model that have not been read yet.
struct Extent {
  absl::FunctionRef<std::string(uint64_t offset, uint64_t size)> read;
  uint64_t offset = 0;
  uint64_t size = 0;

  std::string Text(uint64_t most = UINT64_MAX) const { return read(offset, std::min(size, most)); }
};

struct Field {
  uint64_t number;
  uint64_t varint;  // Its value, or the length of its payload.
  Extent payload;
};

void ForEachField(Extent message, absl::FunctionRef<void(const Field&)> visit) {
  while (message.size > 0) {
    const std::string header = message.Text(kMaxHeaderBytes);
    const std::optional<WireField> start = WireReader(header).Next();
    if (!start) return;
    WireReader reader(header);
    reader.ReadVarint();
    const uint64_t varint = reader.ReadVarint();
    const uint64_t skipped = start->encoded.size() - start->payload.size();
    const uint64_t length = start->is_delimited ? varint : 0;
    if (length > message.size - skipped) return;
    visit({start->number, varint, {message.read, message.offset + skipped, length}});
    message.offset += skipped + length;
    message.size -= skipped + length;
  }
}

std::string TextOfField(const Extent& message, uint64_t number) {
  std::string text;
  ForEachField(message, [&](const Field& field) {
    if (field.number == number) text = field.payload.Text();
  });
  return text;
}

bool IsBinaryOnnx(const Extent& model) try {
  const ModelFormat format = IdentifyModel(model.Text(kSampleBytes), "");
  return format.kind == ModelKind::kOnnx && !format.is_text;
} catch (const Error&) {
  return false;
}

OnnxMetadata MetadataOf(const Extent& model) {
  OnnxMetadata metadata;
  if (!IsBinaryOnnx(model)) return metadata;
  ForEachField(model, [&](const Field& field) {
    if (field.number == kProducerName) metadata.producer_name = field.payload.Text();
    if (field.number == kDomain) metadata.domain = field.payload.Text();
    if (field.number == kModelVersion) metadata.version = static_cast<int64_t>(field.varint);
    if (field.number == kDocString) metadata.description = field.payload.Text();
    if (field.number == kMetadataProps)
      metadata.properties[TextOfField(field.payload, kKey)] = TextOfField(field.payload, kValue);
    if (field.number != kGraph) return;
    ForEachField(field.payload, [&](const Field& inner) {
      if (inner.number == kGraphName) metadata.graph_name = inner.payload.Text();
      if (inner.number == kGraphDocString) metadata.graph_description = inner.payload.Text();
    });
  });
  return metadata;
}

}  // namespace

OnnxMetadata ReadOnnxMetadata(const std::filesystem::path& path) {
  const InputFile file(ModelFileOf(path));
  const auto read = [&](uint64_t offset, uint64_t size) {
    std::string bytes(size, '\0');
    file.Read(offset, std::as_writable_bytes(std::span(bytes)));
    return bytes;
  };
  return MetadataOf({read, 0, file.size()});
}

OnnxMetadata ParseOnnxMetadata(std::string_view model) {
  const auto read = [&](uint64_t offset, uint64_t size) {
    return std::string(model.substr(offset, size));
  };
  return MetadataOf({read, 0, model.size()});
}

}  // namespace sluice::interop
