// Draws graphs, then opens the pages in Chromium, where scenarios.js uses them, and the DOT text
// with Graphviz.

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "sluice/sluice.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// scenarios.js has it too.
constexpr const char* kMarkupName = R"x(<img src=x onerror="hit()"> &lt; <!-- \N\"; <b>)x";

std::string Shell(const ScratchFolder& folder, const std::string& command) {
  const std::string line = "cd '" + folder.path().string() + "' && HOME=$PWD " + command +
                           " >out 2>err || cat err >>out";
  EXPECT_EQ(std::system(line.c_str()), 0);  // NOLINT(bugprone-command-processor)
  return folder.Read("out");
}

// What the scenario has to say: "passed", or the first thing that was wrong.
std::string Play(const std::string& scenario, const Graph& graph, const ViewOptions& options) {
  const std::string page = Unwrap(ToHtml(graph, options));
  if (const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR"))
    std::ofstream(std::filesystem::path(outputs) / (scenario + ".html")) << page;
  std::ostringstream script;
  script << std::ifstream("tests/api/view/scenarios.js").rdbuf();
  const ScratchFolder folder;
  folder.Write("page.html", page + "<script>" + script.str() + "</script>");
  // Chromium's sandbox does not start as root. Its socket's path must be short.
  const std::string dom = Shell(
      folder,
      "TMPDIR=/tmp chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage "
      "--no-first-run --disable-background-networking --disable-component-update --disable-sync "
      "--disable-extensions --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' "
      "--user-data-dir=profile --window-size=1400,1000 --dump-dom \"file://$PWD/page.html#" +
          scenario + "\"");
  const size_t start = dom.find("<output>") + std::strlen("<output>");
  const size_t end = dom.find("</output>");
  return end == std::string::npos ? dom.substr(0, 500) : dom.substr(start, end - start);
}

struct SmallModel {
  SmallModel() {
    x = graph.Placeholder("x", kF32, {"batch", 3});
    const Value scale = graph.Placeholder("scale", kF32, {});
    const Value noisy = graph.Placeholder("noisy", kBool, {});
    const Value noise = graph.Placeholder("noise", kF32, {});
    Value hidden;
    {
      const Scope scope(graph, "encoder");
      hidden = Relu(Dense(Tanh(x * scale), 4));
    }
    const Value chosen = Cond(noisy, [&] { return hidden + noise; }, [&] { return Neg(hidden); });
    const auto [turns, grown] = While(
        {0, chosen}, [](Value turn, Value) { return turn < 3; },
        [](Value turn, Value value) { return std::tuple{turn + 1, Exp(value)}; });
    loss = Sum(grown).Named("loss");  // </script><script>hit()</script>
    for (int i = 0; i < 9; ++i) Floor(x);
    Sigmoid(graph.Placeholder(kMarkupName, kF32, {})).Named("__proto__/\x1b[31m\xff/constructor");
  }

  Graph graph;
  Value x;
  Value loss;
};

Value NormalizedConv(Value x, int64_t filters, int64_t window, int64_t stride) {
  return BatchNorm(Conv2D(x, filters, window, {.strides = stride, .padding = Padding::kSame}));
}

Value ResidualBlock(Value x, int64_t filters, int64_t stride) {
  const Value change = NormalizedConv(Relu(NormalizedConv(x, filters, 3, stride)), filters, 3, 1);
  return Relu(change + (stride == 1 ? x : NormalizedConv(x, filters, 1, stride)));
}

TEST(PageTest, FoldsSearchesMarksPathsAndKeepsNamesAsText) {
  const SmallModel model;
  EXPECT_EQ(Play("small", model.graph,
                 {.title = kMarkupName,
                  .fetches = {model.loss},
                  .feeds = {{"noisy", false}},
                  .assumed_fed = {model.x},
                  .source_lines = true}),
            "passed");
}

TEST(PageTest, ATrainingGraphOpensReadable) {
  Graph graph;
  const Value images = graph.Placeholder("images", kF32, {"batch", 224, 224, 3});
  const Value labels = graph.Placeholder("labels", kI32, {"batch"});
  Value x = MaxPool2D(Relu(NormalizedConv(images, 64, 7, 2)), 3, {.strides = 2});
  for (int stage = 0; stage < 4; ++stage)
    x = ResidualBlock(ResidualBlock(x, 64 << stage, stage == 0 ? 1 : 2), 64 << stage, 1);
  const Value loss = Mean(SoftmaxCrossEntropy(Dense(GlobalAveragePool(x), 1000), labels));
  const Effect train = Adam(1e-3).Minimize(loss.Named("loss"));
  EXPECT_EQ(Play("training", graph,
                 {.title = "ResNet-18", .targets = {train}, .assumed_fed = {images, labels}}),
            "passed");
}

TEST(PageTest, AHugeGraphIsShownAPartAtATime) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {});
  Value y = x;
  for (int i = 0; i < 50'000; ++i) y = Tanh(y) + x;
  EXPECT_EQ(Play("huge", graph, {.fetches = {y}, .source_lines = true}), "passed");
}

TEST(DotTest, GraphvizReadsClustersMarksAndNamesAsText) {
  const SmallModel model;
  const std::string dot = Unwrap(ToDot(model.graph, {.fetches = {"loss"}, .assumed_fed = {"x"}}));
  EXPECT_THAT(dot, ContainsRegex(R"(label="scale[^"]*not fed[^"]*", color="#d1242f")"));
  EXPECT_THAT(dot, Not(ContainsRegex(R"(label="x\\l[^"]*not fed)")));
  EXPECT_THAT(dot, Not(HasSubstr("\x1b")));

  const ScratchFolder folder;
  folder.Write("graph.dot", dot);
  const std::string svg = Shell(folder, "dot -Tsvg graph.dot");
  EXPECT_EQ(folder.Read("err"), "");
  for (const char* text :
       {">encoder<", ">if true<", ">body<", ">condition<", "dense_1/kernel: f32[3, 4]<",
        ">view_test.cc:", ">&lt;img src=x onerror=&quot;hit()&quot;&gt; &amp;lt; &lt;!",
        R"(\N\&quot;; &lt;b&gt;<)"})
    EXPECT_THAT(svg, HasSubstr(text));
}

TEST(DotTest, AModelsInitialisersAndSaversAreLeftOutUnlessAskedFor) {
  const Graph graph = Unwrap(LoadContents(
      NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT shape=<>") +
      NodeText("w", "VariableV2", {}, "dtype=DT_FLOAT shape=<>") +
      ConstText("one", "dtype: DT_FLOAT float_val: 1") + NodeText("first", "Exp", {"one"}) +
      NodeText("w/Assign", "Assign", {"w", "first"}) + NodeText("init", "NoOp", {"^w/Assign"}) +
      NodeText("w/read", "Identity", {"w"}) + NodeText("y", "Mul", {"x", "w/read"}) +
      NodeText("save/SaveV2", "SaveV2", {"w"}) + NodeText("save/all", "NoOp", {"^save/SaveV2"})));
  const std::string dot = Unwrap(ToDot(graph));
  EXPECT_THAT(dot, HasSubstr(R"(label="y\lMul: f32)"));
  EXPECT_THAT(dot, HasSubstr("• w: f32[]"));
  EXPECT_THAT(dot, Not(ContainsRegex("Exp|Assign|NoOp|Save|Identity")));
  EXPECT_THAT(Unwrap(ToDot(graph, {.targets = {"init"}})), HasSubstr("Exp: "));
}

TEST(DotTest, AFeedThatOnlyAnInitialValueNeedsIsMissingToo) {
  Graph graph;
  const Variable weight = graph.Variable("weight", Exp(graph.Placeholder("first", kF32, {})));
  const std::string dot = Unwrap(ToDot(graph, {.fetches = {Tanh(weight)}}));
  EXPECT_THAT(dot, ContainsRegex(R"(label="first[^"]*not fed)"));
  EXPECT_THAT(dot, ContainsRegex(R"(label="weight[^"]*", color="#d1242f")"));
}

TEST(DotTest, AGraphWithErrorsIsDrawnAndAWrongEndpointIsNot) {
  Graph graph;
  EXPECT_THAT(Unwrap(ToHtml(graph)), HasSubstr("Chris Pettitt"));
  const Value x = graph.Placeholder("x", kF32, {2});

  const SmallModel other;
  Add(x, graph.Placeholder("longer", kF32, {3}));
  Add(x, other.loss);
  Add(x, Value());
  EXPECT_THAT(Unwrap(ToDot(graph)), HasSubstr("error: "));
  EXPECT_TRUE(ToHtml(graph).ok());
  EXPECT_TRUE(FailsWith(ToHtml(graph, {.fetches = {"longr"}}), "unknown-name", "`longer`"));
  EXPECT_TRUE(FailsWith(ToDot(graph, {.assumed_fed = {other.x}}), "foreign-value"));
}

}  // namespace
}  // namespace sluice
