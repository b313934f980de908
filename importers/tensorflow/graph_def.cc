#include "importers/tensorflow/graph_def.h"

#include "importers/common/protobuf_parsing.h"
#include "importers/tensorflow/node_def.h"
#include "importers/wire_format.h"

namespace sluice::tensorflow {
namespace {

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

}  // namespace

// Node by node, so that only one node's weights are ever held twice.
GraphRecord ReadBinaryGraphDef(std::string_view bytes, const std::string& file) {
  GraphRecord graph = {.file = file};
  WireReader reader(bytes);
  schema::NodeDef node;
  schema::Versions versions;
  while (const std::optional<WireField> field = reader.Next()) {
    if (reader.state() != WireReader::State::kSound) break;
    const auto parse = [&](google::protobuf::Message& message) {
      if (!field->is_delimited || !ParseBinary(field->payload, file, message)) {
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
  schema::GraphDef message;
  ParseText(text, file, "a GraphDef", message);
  GraphRecord graph = {.file = file, .producer = message.versions().producer()};
  for (const schema::NodeDef& node : message.node()) graph.nodes.push_back(ReadNodeDef(node));
  return graph;
}

}  // namespace sluice::tensorflow
