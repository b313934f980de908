// Runs the cases in op_cases/, each a graph of one op whose inputs are fed:
//
//   Sum keep_dims=true       the op, and its attributes as `NodeText` takes them
//     f32[2,3]               an input; with no elements given, element i is (7 * i) % 11 - 4
//     i32[] 1
//     -> f32[2,1] 5 ...      an output that record_op_cases.py got from TensorFlow
//     => f32[2,1] 5 ...      an output worked out otherwise, where TensorFlow 2 has no CPU kernel
//     ! shape-mismatch text  or else the code of the diagnostic, and some of its text

#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "absl/strings/str_split.h"
#include "core/elements.h"
#include "importers/tensorflow/ops/registry.h"
#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

struct OpCase {
  std::string place;
  std::string op;
  std::string attributes;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::string code;
  std::string message;
};

const std::map<DType, std::string> kTypeNames = {
    {kBool, "DT_BOOL"}, {kU8, "DT_UINT8"},  {kI32, "DT_INT32"}, {kI64, "DT_INT64"},
    {kF16, "DT_HALF"},  {kF32, "DT_FLOAT"}, {kF64, "DT_DOUBLE"}};

Tensor ParseTensor(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::ByAnyChar("[]"));
  DType dtype = DType::kUnknown;
  for (const auto& [candidate, name] : kTypeNames) {
    if (ToString(candidate) == parts.at(0)) dtype = candidate;
  }
  Dims dims;
  for (const auto size : absl::StrSplit(parts.at(1), ',', absl::SkipEmpty())) {
    dims.push_back(std::stoll(std::string(size)));
  }
  std::vector<double> elements;
  for (const auto element : absl::StrSplit(parts.at(2), ' ', absl::SkipEmpty())) {
    elements.push_back(std::stod(std::string(element)));
  }
  if (elements.empty()) {
    for (int64_t i = 0; i < ElementCount(dims); ++i) elements.push_back(((7 * i) % 11) - 4);
  }
  return FromElements(dtype, dims, elements);
}

std::pair<std::string, std::string> FirstWordAndRest(const std::string& text) {
  return absl::StrSplit(text, absl::MaxSplits(' ', 1));
}

std::vector<OpCase> ReadCases(const std::string& topic) {
  std::ifstream file("tests/importers/op_cases/" + topic + ".txt");
  std::vector<OpCase> cases;
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    if (!line.starts_with("  ")) {
      const auto [op, attributes] = FirstWordAndRest(line);
      cases.push_back({topic + ".txt:" + std::to_string(number), op, attributes});
    } else if (line.starts_with("  ! ")) {
      std::tie(cases.back().code, cases.back().message) = FirstWordAndRest(line.substr(4));
    } else if (line.starts_with("  -> ") || line.starts_with("  => ")) {
      cases.back().outputs.push_back(ParseTensor(line.substr(5)));
    } else {
      cases.back().inputs.push_back(ParseTensor(line.substr(2)));
    }
  }
  return cases;
}

void Check(const OpCase& test, Engine engine) {
  SCOPED_TRACE(test.place + ": " + test.op);
  std::string text;
  std::vector<std::string> names;
  std::vector<Feed> feeds;
  for (const Tensor& input : test.inputs) {
    names.push_back("input" + std::to_string(names.size()));
    text += NodeText(names.back(), "Placeholder", {}, "dtype=" + kTypeNames.at(input.dtype()));
    feeds.push_back({names.back(), input});
  }
  const Graph graph = Unwrap(LoadContents(text + NodeText("op", test.op, names, test.attributes)));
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
    EXPECT_TRUE(Matches((*results)[i], test.outputs[i])) << "output " << i;
    EXPECT_EQ(Unwrap(graph.Find("op:" + std::to_string(i))).dtype(), test.outputs[i].dtype());
  }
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
TEST_P(TensorFlowOpsTest, Mistakes) { CheckAll("mistakes", GetParam()); }

TEST(TensorFlowRegistryTest, EachOpHasACase) {
  // These need more of a graph, and are in graph_def_test.cc.
  std::set<std::string> tested = {"Assert",      "Const",         "NoOp",
                                  "Placeholder", "PlaceholderV2", "PlaceholderWithDefault"};
  for (const char* topic : {"elementwise", "arrays", "reductions", "networks"}) {
    for (const OpCase& test : ReadCases(topic)) tested.insert(test.op);
  }
  for (const std::string& op : tensorflow::TensorFlowOpNames()) {
    EXPECT_TRUE(tested.contains(op)) << op;
  }
}

TEST(TensorFlowRegistryTest, TheManualListsEachOp) {
  std::ifstream page("docs/importing.md");
  std::string line;
  while (std::getline(page, line) && line != "## Supported ops") continue;
  std::vector<std::string> listed;
  while (std::getline(page, line) && !line.starts_with("## ")) {
    if (!line.starts_with('|')) continue;
    const std::vector<std::string> parts = absl::StrSplit(line, '`');
    for (size_t i = 1; i < parts.size(); i += 2) listed.push_back(parts[i]);
  }
  std::ranges::sort(listed);
  EXPECT_EQ(listed, tensorflow::TensorFlowOpNames());
}

}  // namespace
}  // namespace sluice
