// Runs the cases in op_cases/, whose format is in op_case.h. A case's first line is the op, and its
// attributes as `NodeText` takes them.

#include <set>

#include "importers/tensorflow/graph_builder.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/complex/complex.h"
#include "tests/importers/op_case.h"
#include "tests/importers/other_sizes.h"
#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

std::vector<OpCase> ReadCases(const std::string& topic) {
  return ReadOpCases("tests/importers/op_cases/" + topic + ".txt");
}

void Check(const OpCase& test, Engine engine) {
  SCOPED_TRACE(test.place + ": " + test.head);
  std::string text;
  std::vector<std::string> names;
  std::vector<Feed> feeds;
  for (const Tensor& input : test.inputs) {
    names.push_back("input" + std::to_string(names.size()));
    text += NodeText(names.back(), "Placeholder", {}, "dtype=" + TypeText(input.dtype()));
    feeds.push_back({names.back(), input});
  }
  const Graph graph = Unwrap(LoadContents(text + NodeText("op", test.head, names, test.arguments)));
  const Session session(graph, {.engine = engine});
  if (!test.code.empty()) {
    EXPECT_TRUE(FailsWith(session.Run(feeds, {}, {"op"}), test.code, test.message));
    return;
  }
  ASSERT_FALSE(test.outputs.empty());
  std::vector<Endpoint> fetches;
  for (size_t i = 0; i < test.outputs.size(); ++i) fetches.emplace_back("op:" + std::to_string(i));
  const absl::StatusOr<Fetched> results = session.Run(feeds, fetches);
  ASSERT_TRUE(results.ok()) << results.status().message();
  for (size_t i = 0; i < test.outputs.size(); ++i) {
    EXPECT_TRUE(Matches(AsPairs((*results)[i]), AsPairs(test.outputs[i]))) << "output " << i;
    EXPECT_EQ((*results)[i].type(), test.outputs[i].type());
    EXPECT_EQ(Unwrap(graph.Find("op:" + std::to_string(i))).dtype(), test.outputs[i].dtype());
  }
  if (engine == Engine::kCompiled) ExpectRightAtOtherSizes(graph, feeds, fetches);
}

void CheckAll(const std::string& topic, Engine engine) {
  const std::vector<OpCase> cases = ReadCases(topic);
  ASSERT_FALSE(cases.empty());
  for (const OpCase& test : cases) Check(test, engine);
}

using TensorFlowOpsTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(TensorFlowOpsTest);

TEST_P(TensorFlowOpsTest, Elementwise) { CheckAll("elementwise", GetParam()); }
TEST_P(TensorFlowOpsTest, Arrays) { CheckAll("arrays", GetParam()); }
TEST_P(TensorFlowOpsTest, Reductions) { CheckAll("reductions", GetParam()); }
TEST_P(TensorFlowOpsTest, Networks) { CheckAll("networks", GetParam()); }
TEST_P(TensorFlowOpsTest, Selection) { CheckAll("selection", GetParam()); }
TEST_P(TensorFlowOpsTest, Signals) { CheckAll("signals", GetParam()); }
TEST_P(TensorFlowOpsTest, Images) { CheckAll("images", GetParam()); }
TEST_P(TensorFlowOpsTest, Matrices) { CheckAll("matrices", GetParam()); }
TEST_P(TensorFlowOpsTest, Random) { CheckAll("random", GetParam()); }
TEST_P(TensorFlowOpsTest, Mistakes) { CheckAll("mistakes", GetParam()); }

// Without its name, an output could be taken for another inside a function.
TEST(TensorFlowRegistryTest, AnOpWithSeveralOutputsNamesThem) {
  using enum tensorflow::Access;
  for (const std::string& name : tensorflow::TensorFlowOpNames()) {
    const tensorflow::TensorFlowOp& op = *tensorflow::FindTensorFlowOp(name);
    std::vector<tensorflow::Port> outputs = op.signature.outputs;
    if (op.access == kNewArray || op.access == kWriteArray) outputs.pop_back();
    if (op.access == kUpdate || outputs.size() < 2) continue;
    for (const tensorflow::Port& output : outputs) EXPECT_NE(output.name, "") << name;
  }
}

TEST(TensorFlowRegistryTest, EachOpHasACase) {
  // These need more of a graph, and are in graph_def_test.cc and state_and_flow_test.cc.
  std::set<std::string> tested = {"Assert",        "PlaceholderV2",    "PlaceholderWithDefault",
                                  "Print",         "PrintV2",          "RandomStandardNormal",
                                  "RandomUniform", "RandomUniformInt", "FakeParam",
                                  "RefEnter",      "RefExit",          "RefIdentity",
                                  "RefMerge",      "RefNextIteration", "Variable",
                                  "Stack",         "StackClose",       "StackCloseV2",
                                  "StackPop",      "StackPush",        "TruncatedNormal"};
  for (const char* version : {"", "V2"}) {
    for (const char* op :
         {"", "Close", "Concat", "Gather", "Grad", "Read", "Scatter", "Size", "Split", "Write"})
      tested.insert(std::string("TensorArray") + op + version);
  }
  tested.insert({"TensorArrayPack", "TensorArrayUnpack"});
  for (const auto& file : std::filesystem::directory_iterator(kRecordedModels)) {
    if (file.path().extension() != ".pb" && !exists(file.path() / "saved_model.pb")) continue;
    for (const auto& [op, count] : Summarize(Unwrap(Load(file.path()))).ops) tested.insert(op);
  }
  for (const auto& file : std::filesystem::directory_iterator("tests/importers/op_cases")) {
    for (const OpCase& test : ReadOpCases(file.path())) {
      if (test.code.empty()) tested.insert(test.head);
    }
  }
  for (const std::string& op : tensorflow::SupportedOpNames()) {
    EXPECT_TRUE(tested.contains(op)) << op;
  }
}

}  // namespace
}  // namespace sluice
