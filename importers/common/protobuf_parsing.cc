#include "importers/common/protobuf_parsing.h"

#include <limits>

#include "core/error.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"

namespace sluice {
namespace {

namespace protobuf = google::protobuf;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr int kMaxNesting = 100;

// Protobuf counts bytes in an `int`.
int SizeForProtobuf(std::string_view bytes, const std::string& file) {
  if (bytes.size() > std::numeric_limits<int>::max()) {
    Fail("invalid-file", "`%s` holds a protobuf message that is over the limit of 2 GiB", file);
  }
  return static_cast<int>(bytes.size());
}

class FirstError : public protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    if (!text_.empty()) return;
    text_ = absl::StrFormat("line %d, column %d: %s", line + 1, column + 1, message);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace

bool ParseBinary(std::string_view bytes, const std::string& file, protobuf::Message& message) {
  return message.ParseFromArray(bytes.data(), SizeForProtobuf(bytes, file));
}

void ParseText(std::string_view text, const std::string& file, std::string_view kind,
               protobuf::Message& message) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  protobuf::io::ArrayInputStream stream(text.data(), SizeForProtobuf(text, file));
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.Parse(&stream, &message)) {
    Fail("invalid-file", "`%s` is text, but not %s: %s", file, kind, error.text());
  }
}

}  // namespace sluice
