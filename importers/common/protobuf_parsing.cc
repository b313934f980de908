#include "importers/common/protobuf_parsing.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_split.h"
#include "core/diagnostics/error.h"
#include "core/io/wire_format.h"
#include "core/limits.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"

namespace sluice {
namespace {

namespace protobuf = google::protobuf;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

int SizeForProtobuf(std::string_view bytes, const std::string& file) {
  if (bytes.size() > limits::kMessageBytes.most)
    limits::kMessageBytes.Refuse("a protobuf message in `" + file + "` takes");
  return static_cast<int>(bytes.size());
}

// No node takes under two bytes.
bool MayHaveTooManyNodes(std::string_view bytes) { return bytes.size() / 2 > limits::kNodes.most; }

void ForEachMessage(std::string_view bytes, const protobuf::Descriptor& type, const auto& visit) {
  WireReader reader(bytes);
  while (const std::optional<WireField> field = reader.Next()) {
    const auto* known = type.FindFieldByNumber(static_cast<int>(field->number));
    if (field->is_delimited && known != nullptr && known->message_type() != nullptr)
      visit(field->payload, *known->message_type());
  }
}

// Goes through the messages within a message, without building them. Gives `nodes` plus its own.
uint64_t Survey(std::string_view bytes, const std::string& file, const protobuf::Descriptor& type,
                uint64_t depth = 0, uint64_t nodes = 0) {
  if (depth > limits::kSyntaxNesting.most)
    limits::kSyntaxNesting.Refuse("the messages of `" + file + "` nest");
  // TensorFlow's nodes and ONNX's. They are counted first, as that is quick.
  ForEachMessage(bytes, type, [&](std::string_view, const protobuf::Descriptor& inner) {
    if (inner.name().starts_with("Node") && ++nodes > limits::kNodes.most)
      limits::kNodes.Refuse("`" + file + "` has");
  });
  ForEachMessage(bytes, type, [&](std::string_view payload, const protobuf::Descriptor& inner) {
    nodes = Survey(payload, file, inner, depth + 1, nodes);
  });
  return nodes;
}

uint64_t NodesInText(std::string_view text) {
  uint64_t count = 0;
  for (size_t at = text.find("node"); at != std::string_view::npos; at = text.find("node", at)) {
    at = text.find_first_not_of("_def: ", at + 4);
    if (at != std::string_view::npos && text[at] == '{') ++count;
  }
  return count;
}

// Whether one letter was added, dropped or changed, or two neighbours swapped.
bool DifferByOneSlip(std::string_view a, std::string_view b) {
  const auto same_start = std::ranges::mismatch(a, b).in1 - a.begin();
  a.remove_prefix(same_start);
  b.remove_prefix(same_start);
  for (; !a.empty() && !b.empty() && a.back() == b.back(); b.remove_suffix(1)) a.remove_suffix(1);
  return std::max(a.size(), b.size()) == 1 ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

// The field of `type` that `name` is a misspelling of, or null.
const protobuf::FieldDescriptor* IntendedField(const protobuf::Descriptor& type,
                                               const std::string& name) {
  // Fields of the formats that the schemas leave out, and that are spelt like one that they have.
  constexpr auto kLookalikes =
      std::to_array<std::string_view>({"dcomplex_val", "float8_val", "sparse_tensors", "version"});
  if (std::ranges::count(kLookalikes, name) > 0) return nullptr;
  for (int i = 0; i < type.field_count(); ++i) {
    const std::string& known = type.field(i)->name();
    if (known.size() > 1 && DifferByOneSlip(name, known)) return type.field(i);
  }
  return nullptr;
}

class FirstError : public protobuf::io::ErrorCollector {
 public:
  // The parser warns of a field that it skips: `Message type "TYPE" has no field named "NAME".`
  void AddWarning(int line, int column, const std::string& message) override {
    const std::vector<std::string> parts = absl::StrSplit(message, '"');
    if (parts.size() != 5) return;
    const auto* type = protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(parts[1]);
    if (const auto* field = type != nullptr ? IntendedField(*type, parts[3]) : nullptr) {
      AddError(
          line, column,
          absl::StrFormat("there is no field `%s`; did you mean `%s`?", parts[3], field->name()));
    }
  }

  void AddError(int line, int column, const std::string& message) override {
    if (!text_.empty()) return;
    text_ = absl::StrFormat("line %d, column %d: %s", line + 1, column + 1, message);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace

void CheckNodeCount(std::string_view bytes, const std::string& file,
                    const protobuf::Descriptor& type) {
  if (MayHaveTooManyNodes(bytes)) Survey(bytes, file, type);
}

bool ParseBinary(std::string_view bytes, const std::string& file, protobuf::Message& message) {
  const int size = SizeForProtobuf(bytes, file);
  CheckNodeCount(bytes, file, *message.GetDescriptor());
  if (message.ParseFromArray(bytes.data(), size)) return true;
  // The parser has the same limit on nesting, but does not say when that is what stopped it.
  Survey(bytes, file, *message.GetDescriptor());
  return false;
}

void ParseText(std::string_view text, const std::string& file, std::string_view kind,
               protobuf::Message& message) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  protobuf::io::ArrayInputStream stream(text.data(), SizeForProtobuf(text, file));
  if (MayHaveTooManyNodes(text)) limits::kNodes.Check(NodesInText(text), "`" + file + "` has");
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(limits::kSyntaxNesting.most);
  if (parser.Parse(&stream, &message) && error.text().empty()) return;
  if (error.text().find("is too deep") != std::string::npos)
    limits::kSyntaxNesting.Refuse("the messages of `" + file + "` nest");
  Fail("invalid-file", "`%s` is text, but not %s: %s", file, kind, error.text());
}

}  // namespace sluice
