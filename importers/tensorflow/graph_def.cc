#include "importers/tensorflow/graph_def.h"

#include <limits>

#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "importers/tensorflow/node_def.h"
#include "importers/wire_format.h"

namespace sluice::tensorflow {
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

[[noreturn]] void FailAsDamaged(const GraphRecord& graph, bool is_truncated) {
  const std::string place = graph.nodes.empty()
                                ? "before any whole node"
                                : "after the node `" + graph.nodes.back().name + "`";
  throw Error(Diagnostic{
      .code = "invalid-file",
      .message = absl::StrFormat("`%s` is not a whole GraphDef: it %s %s", graph.file,
                                 is_truncated ? "breaks off" : "cannot be decoded", place),
      .help = is_truncated ? "a download or a copy may have stopped early" : ""});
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

// Node by node, so that only one node's weights are ever held twice.
GraphRecord ReadBinaryGraphDef(std::string_view bytes, const std::string& file) {
  GraphRecord graph = {.file = file};
  WireReader reader(bytes);
  schema::NodeDef node;
  schema::Versions versions;
  while (const std::optional<WireField> field = reader.Next()) {
    if (reader.state() != WireReader::State::kSound) break;
    const auto parse = [&](protobuf::Message& message) {
      const int size = SizeForProtobuf(field->payload, file);
      if (!field->is_delimited || !message.ParseFromArray(field->payload.data(), size)) {
        FailAsDamaged(graph, /*is_truncated=*/false);
      }
    };
    if (field->number == schema::GraphDef::kNodeFieldNumber) {
      parse(node);
      graph.nodes.push_back(ReadNodeDef(node));
    } else if (field->number == schema::GraphDef::kVersionsFieldNumber) {
      parse(versions);
    }
  }
  if (reader.state() != WireReader::State::kSound) {
    FailAsDamaged(graph, reader.state() == WireReader::State::kTruncated);
  }
  graph.producer = versions.producer();
  return graph;
}

GraphRecord ReadTextGraphDef(std::string_view text, const std::string& file) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  protobuf::io::ArrayInputStream stream(text.data(), SizeForProtobuf(text, file));
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxNesting);
  schema::GraphDef message;
  if (!parser.Parse(&stream, &message)) {
    Fail("invalid-file", "`%s` is text, but not a GraphDef: %s", file, error.text());
  }
  GraphRecord graph = {.file = file, .producer = message.versions().producer()};
  for (const schema::NodeDef& node : message.node()) graph.nodes.push_back(ReadNodeDef(node));
  return graph;
}

}  // namespace sluice::tensorflow
