#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/model_reader.h"
#include "frontend/node_store.h"
#include "importers/common/protobuf_parsing.h"
#include "importers/onnx/ops/element_types.h"
#include "importers/onnx/schema.pb.h"
#include "importers/tensorflow/schema.pb.h"
#include "tests/fuzz/model_seeds.h"
#include "tests/importers/node_text.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/importers/op_case.h"

namespace sluice::fuzz {
namespace {

namespace fs = std::filesystem;

// A larger model takes the time of a hundred small ones.
constexpr size_t kMaxSeedBytes = 12'000;

std::vector<fs::path> FilesIn(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files(fs::directory_iterator{folder}, {});
  std::erase_if(files, [&](const fs::path& file) { return file.extension() != extension; });
  std::ranges::sort(files);
  return files;
}

std::vector<OpCase> SoundCases(const fs::path& folder) {
  std::vector<OpCase> cases;
  for (const fs::path& file : FilesIn(folder, ".txt")) {
    std::ranges::copy_if(ReadOpCases(file), std::back_inserter(cases),
                         [](const OpCase& each) { return each.code.empty(); });
  }
  return cases;
}

bool MayDecideShapes(const Tensor& input) { return !IsFloat(input.dtype()) || input.size() <= 4; }

std::string BytesOf(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

std::string InputText(const std::string& name, const Tensor& input) {
  const std::string dtype = TypeText(input.dtype());
  if (!MayDecideShapes(input)) {
    return NodeText(name, "Placeholder", {},
                    "dtype=" + dtype + " shape=<" + absl::StrJoin(input.dims(), ",") + ">");
  }
  std::string shape;
  for (const int64_t size : input.dims()) absl::StrAppend(&shape, "dim { size: ", size, " } ");
  return ConstText(name, absl::StrCat("dtype: ", dtype, " tensor_shape { ", shape,
                                      "} tensor_content: '", absl::CEscape(BytesOf(input)), "'"));
}

// The nodes and functions that `root` needs, whose names are added to `covered`.
tensorflow::schema::GraphDef PartFor(const tensorflow::schema::GraphDef& whole,
                                     const std::string& root, std::set<std::string>& covered) {
  tensorflow::schema::GraphDef part;
  std::set<std::string> seen;
  std::vector<std::string> wanted = {root};
  const auto want_functions = [&](const tensorflow::schema::NodeDef& node) {
    wanted.push_back(node.op());
    for (const auto& entry : node.attr()) {
      wanted.push_back(entry.value().func().name());
      for (const auto& function : entry.value().list().func()) wanted.push_back(function.name());
    }
  };
  while (!wanted.empty()) {
    const std::string name = std::move(wanted.back());
    wanted.pop_back();
    if (!seen.insert(name).second) continue;
    for (const auto& node : whole.node()) {
      if (node.name() != name) continue;
      want_functions(*part.add_node() = node);
      for (const std::string& input : node.input())
        wanted.push_back(input.substr(0, input.find(':')).substr(input.starts_with('^') ? 1 : 0));
    }
    for (const auto& function : whole.library().function()) {
      if (function.signature().name() != name) continue;
      *part.mutable_library()->add_function() = function;
      std::ranges::for_each(function.node_def(), want_functions);
    }
  }
  *part.mutable_versions() = whole.versions();
  covered.merge(seen);
  return part;
}

int OnnxNumberOf(DType dtype) {
  for (int number = 1;; ++number) {
    const bool is_string = number == 8;
    if (!is_string && onnx::ElementType(number) == dtype) return number;
  }
}

std::string OnnxModelOf(const OpCase& sample) {
  onnx::schema::ModelProto model;
  model.ParseFromString(
      OnnxFromSyntax("g () => () {" + sample.arguments + "}", std::stoi(sample.head)));
  onnx::schema::GraphProto& graph = *model.mutable_graph();
  const NodePorts ports = PortsOf(sample.arguments);
  for (const std::string& output : ports.outputs) graph.add_output()->set_name(output);
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    const Tensor& input = sample.inputs[i];
    if (MayDecideShapes(input)) {
      onnx::schema::TensorProto& tensor = *graph.add_initializer();
      tensor.set_name(ports.inputs[i]);
      tensor.set_data_type(OnnxNumberOf(input.dtype()));
      tensor.mutable_dims()->Add(input.dims().begin(), input.dims().end());
      tensor.set_raw_data(BytesOf(input));
      continue;
    }
    onnx::schema::ValueInfoProto& value = *graph.add_input();
    value.set_name(ports.inputs[i]);
    auto& type = *value.mutable_type()->mutable_tensor_type();
    type.set_elem_type(OnnxNumberOf(input.dtype()));
    for (const int64_t size : input.dims()) type.mutable_shape()->add_dim()->set_dim_value(size);
  }
  return model.SerializeAsString();
}

constexpr auto kOnnxGraphs = std::to_array<const char*>({
    R"(g (bool c, float[2] x) => (float[2] y) {
         y = If (c) <then_branch = a () => (float[2] t) { t = Neg (x) },
                     else_branch = b () => (float[2] e) { e = Mul (x, x) }> })",
    R"(g (float[2] x) => (float[2] y, float[N,2] rows) {
         n = Constant <value_int = 3> ()
         y, rows = Loop (n, , x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w,
           float[2] r) { d = Identity (c) w = Add (v, x) r = Neg (v) }> })",
    R"(g (float[2] s, float[3,2] x) => (float[2] t, float[3,2] y) {
         t, y = Scan (s, x) <num_scan_inputs = 1, scan_output_axes = [1], body = b (float[2] a,
           float[2] e) => (float[2] c, float[2] o) { c = Add (a, e) o = Neg (c) }> })",
    R"(g (float[2] x) => (float[2] y) { y = local.F <slope = 0.5> (x) }
       <domain: "local", opset_import: ["" : 18, "local" : 1]>
       F <slope> (x) => (y) { t = LeakyRelu <alpha: float = @slope> (x) y = local.G (t) }
       <domain: "local", opset_import: ["" : 18]> G (x) => (y) { y = Abs (x) })",
    R"(g (float[2,3] x) => (float[2] a, float[2,3] b, int32[2,4] c, float[2,3] d) {
         a = RandomNormal <shape = [2], seed = 1.0> () b = RandomUniformLike (x)
         c = Multinomial <sample_size = 4> (x) d = Bernoulli (b) })",
});

constexpr const char* kOnnxStorage = R"(
  ir_version: 8 opset_import { version: 18 }
  graph {
    initializer { name: "far" data_type: 1 dims: 2 data_location: EXTERNAL
      external_data { key: "location" value: "weights.bin" }
      external_data { key: "offset" value: "4" } external_data { key: "length" value: "8" } }
    initializer { name: "listed" data_type: 10 dims: 2 int32_data: [15360, 0] }
    sparse_initializer { dims: [2, 2]
      values { name: "sparse" data_type: 1 dims: 1 float_data: 5 }
      indices { data_type: 7 dims: [1, 2] int64_data: [1, 0] } }
    node { op_type: "Add" input: ["far", "sparse"] output: "y" }
    output { name: "y" } output { name: "listed" }
  })";

}  // namespace

Inputs GraphDefTextSeeds() {
  Inputs seeds;
  for (const OpCase& sample : SoundCases("tests/importers/op_cases")) {
    std::string text;
    std::vector<std::string> names;
    for (const Tensor& input : sample.inputs)
      text += InputText(names.emplace_back(absl::StrCat("i", names.size())), input);
    seeds.push_back(text + NodeText("op", sample.head, names, sample.arguments) +
                    "versions { producer: 2000 }\n");
  }
  return seeds;
}

Inputs GraphDefSeeds() {
  Inputs seeds = GraphDefTextSeeds();
  for (std::string& seed : seeds) {
    tensorflow::schema::GraphDef graph;
    ParseText(seed, "a seed", "a GraphDef", graph);
    seed = graph.SerializeAsString();
  }
  return seeds;
}

// Each result of a recorded model is cut out with what it needs, as a small graph runs more often.
Inputs ControlFlowSeeds() {
  Inputs seeds;
  for (const fs::path& file : FilesIn(kRecordedModels, ".pb")) {
    tensorflow::schema::GraphDef whole;
    whole.ParseFromString(ContentsOf(file));
    whole.DiscardUnknownFields();
    const Graph graph = ReadModel(file);
    std::set<std::string> covered;
    for (int i = whole.node_size() - 1; i >= 0; --i) {
      const std::string& name = whole.node(i).name();
      // What is unsupported, or lies inside a branch or a loop, is no result.
      const Node* node = NodeStore::Of(graph).Find(name);
      if (covered.contains(name) || node == nullptr || node->defect) continue;
      const std::string part = PartFor(whole, name, covered).SerializeAsString();
      if (part.size() <= kMaxSeedBytes) seeds.push_back(part);
    }
  }
  return seeds;
}

Inputs OnnxSeeds() {
  Inputs seeds = {OnnxFromProtobufText(kOnnxStorage)};
  for (const char* graph : kOnnxGraphs) seeds.push_back(OnnxFromSyntax(graph));
  for (const OpCase& sample : SoundCases("tests/importers/onnx/op_cases"))
    seeds.push_back(OnnxModelOf(sample));
  return seeds;
}

}  // namespace sluice::fuzz
