// ONNX files from text, by way of the ONNX library. All throw if the text is wrong.

#pragma once

#include <string>
#include <vector>

namespace sluice {

// From a graph in ONNX's own syntax, perhaps followed by functions. The model imports this opset of
// the standard's domain, version 1 of "local", and the newest of ONNX's other domains.
// The parser cannot leave out a first input, so `_` stands for that.
std::string OnnxFromSyntax(const std::string& graph, int opset = 18);

// From a whole model in protobuf's text format, for what that syntax cannot say.
std::string OnnxFromProtobufText(const std::string& model);

struct NodePorts {
  std::string op;                   // After its domain, if it has one.
  std::vector<std::string> inputs;  // Without those that are left out.
  std::vector<std::string> outputs;
};

// Of one node in ONNX's syntax, as in `y = Pad <mode = "edge"> (x, pads)`.
NodePorts PortsOf(const std::string& node);

}  // namespace sluice
