#include "tests/importers/onnx/model_text.h"

#include <stdexcept>

#include "google/protobuf/text_format.h"
#include "onnx/defs/parser.h"

namespace sluice {
namespace {

template <typename Proto>
Proto Parsed(const std::string& text) {
  Proto proto;
  const auto status = onnx::OnnxParser::Parse(proto, text.c_str());
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  return proto;
}

}  // namespace

std::string OnnxFromSyntax(const std::string& graph, int opset) {
  const std::string header = R"(<ir_version: 8, opset_import: ["" : )" + std::to_string(opset) +
                             R"(, "local" : 1, "ai.onnx.ml" : 5, "ai.onnx.preview" : 1,
"ai.onnx.preview.training" : 1, "com.microsoft" : 1]>)";
  auto model = Parsed<onnx::ModelProto>(header + graph);
  for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
    if (node.input_size() > 0 && node.input(0) == "_") node.set_input(0, "");
  }
  return model.SerializeAsString();
}

std::string OnnxFromProtobufText(const std::string& model) {
  onnx::ModelProto proto;
  if (!google::protobuf::TextFormat::ParseFromString(model, &proto))
    throw std::runtime_error(model);
  return proto.SerializeAsString();
}

NodePorts PortsOf(const std::string& node) {
  const auto proto = Parsed<onnx::NodeProto>(node);
  NodePorts ports = {
      proto.domain().empty() ? proto.op_type() : proto.domain() + "." + proto.op_type(),
      {proto.input().begin(), proto.input().end()},
      {proto.output().begin(), proto.output().end()}};
  std::erase(ports.inputs, "");
  std::erase(ports.outputs, "");
  return ports;
}

}  // namespace sluice
