// Runs the cases in op_cases/, whose format is in ../op_case.h. A case's first line is an opset and
// a node in ONNX's syntax, whose inputs are all fed.

#include <cmath>
#include <complex>
#include <map>
#include <numbers>
#include <set>

#include "absl/strings/str_join.h"
#include "importers/onnx/ops/registry.h"

#include "tests/importers/onnx/model_text.h"
#include "tests/importers/op_case.h"
#include "tests/importers/other_sizes.h"
#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

const std::map<DType, std::string> kTypeNames = {
    {kBool, "bool"}, {kU8, "uint8"},    {kI8, "int8"},   {kI32, "int32"},
    {kI64, "int64"}, {kF16, "float16"}, {kF32, "float"}, {kF64, "double"}};

std::vector<OpCase> ReadCases(const std::string& topic) {
  return ReadOpCases("tests/importers/onnx/op_cases/" + topic + ".txt");
}

void Check(const OpCase& test, Engine engine) {
  SCOPED_TRACE(test.place + ": " + test.arguments);
  const NodePorts ports = PortsOf(test.arguments);
  ASSERT_EQ(ports.inputs.size(), test.inputs.size());
  std::vector<std::string> declarations;
  std::vector<Feed> feeds;
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    declarations.push_back(kTypeNames.at(test.inputs[i].dtype()) + "[] " + ports.inputs[i]);
    feeds.push_back({ports.inputs[i], test.inputs[i]});
  }
  const std::string text =
      "g (" + absl::StrJoin(declarations, ", ") + ") => () {" + test.arguments + "}";
  const Graph graph = Unwrap(LoadContents(OnnxFromSyntax(text, std::stoi(test.head))));
  const std::vector<Endpoint> fetches(ports.outputs.begin(), ports.outputs.end());
  const absl::StatusOr<Fetched> results =
      Session(graph, {.engine = engine, .device = DeviceUnderTest(engine)}).Run(feeds, fetches);
  if (!test.code.empty()) {
    EXPECT_TRUE(FailsWith(results, test.code, test.message));
    return;
  }
  ASSERT_TRUE(results.ok()) << results.status().message();
  ASSERT_EQ(results->size(), test.outputs.size());
  for (size_t i = 0; i < test.outputs.size(); ++i) {
    EXPECT_TRUE(Matches((*results)[i], test.outputs[i])) << ports.outputs[i];
    EXPECT_EQ(Unwrap(graph.Find(ports.outputs[i])).dtype(), test.outputs[i].dtype());
  }
  if (engine == Engine::kCompiled) ExpectRightAtOtherSizes(graph, feeds, fetches);
}

void CheckAll(const std::string& topic, Engine engine) {
  const std::vector<OpCase> cases = ReadCases(topic);
  ASSERT_FALSE(cases.empty());
  for (const OpCase& test : cases) Check(test, engine);
}

using OnnxOpsTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(OnnxOpsTest);

TEST_P(OnnxOpsTest, Elementwise) { CheckAll("elementwise", GetParam()); }
TEST_P(OnnxOpsTest, Arrays) { CheckAll("arrays", GetParam()); }
TEST_P(OnnxOpsTest, Reductions) { CheckAll("reductions", GetParam()); }
TEST_P(OnnxOpsTest, Networks) { CheckAll("networks", GetParam()); }
TEST_P(OnnxOpsTest, Images) { CheckAll("images", GetParam()); }
TEST_P(OnnxOpsTest, Classical) { CheckAll("classical", GetParam()); }
TEST_P(OnnxOpsTest, OfOnnxRuntime) { CheckAll("onnx_runtime", GetParam()); }
TEST_P(OnnxOpsTest, Mistakes) { CheckAll("mistakes", GetParam()); }

void CheckInverseTransform(int64_t length, Engine engine) {
  const auto n = static_cast<double>(length);
  std::vector<double> signal;
  for (int i = 0; i < 2 * length; ++i) signal.push_back(((i * i) % 17) - 8);
  std::vector<double> expected;
  for (int k = 0; k < length; ++k) {
    std::complex<double> sum;
    for (int64_t i = 0; i < length; ++i) {
      const double angle = 2 * std::numbers::pi * static_cast<double>((k * i) % length) / n;
      sum += std::complex(signal[2 * i], signal[(2 * i) + 1]) * std::polar(1.0, angle);
    }
    expected.insert(expected.end(), {sum.real() / n, sum.imag() / n});
  }
  Check({.head = "20",
         .arguments = "y = DFT <inverse = 1> (x)",
         .inputs = {Tensor::Of({length, 2}, signal)},
         .outputs = {Tensor::Of({length, 2}, expected)}},
        engine);
}

// 600 is 25 * 24, and is transformed in two stages. 1031 is a prime.
TEST_P(OnnxOpsTest, ALongTransformFollowsTheDefinition) {
  for (const int length : {600, 1031}) CheckInverseTransform(length, GetParam());
}

TEST(OnnxRegistryTest, EachOpHasACase) {
  // A case has only tensors of numbers. containers_test.cc and strings_test.cc have these.
  std::set<std::string> tested = {"ConcatFromSequence",
                                  "ImageDecoder",
                                  "Optional",
                                  "RegexFullMatch",
                                  "SequenceAt",
                                  "SequenceConstruct",
                                  "SequenceEmpty",
                                  "SequenceErase",
                                  "SequenceInsert",
                                  "SequenceLength",
                                  "SplitToSequence",
                                  "StringConcat",
                                  "StringNormalizer",
                                  "StringSplit",
                                  "ai.onnx.ml.CastMap",
                                  "ai.onnx.ml.CategoryMapper",
                                  "ai.onnx.ml.DictVectorizer"};
  for (const char* topic :
       {"elementwise", "arrays", "reductions", "networks", "images", "classical", "onnx_runtime"}) {
    for (const OpCase& test : ReadCases(topic)) tested.insert(PortsOf(test.arguments).op);
  }
  for (const auto& [name, op] : onnx::OnnxOps()) EXPECT_TRUE(tested.contains(name)) << name;
}

}  // namespace
}  // namespace sluice
