#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sluice/sluice.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

using testing::ElementsAre;

constexpr const char* kBackbone = R"(
  g (float[batch, 2, height, width] x) => (float[batch, 2] y)
      <float[2, 2, 1, 1] w = {1, 2, 3, 4}, float[2] scale = {1, 2}, float[2] shift = {0, 1},
       float[2] mean = {0.5, 0.5}, float[2] variance = {1, 4}, float[4] scales = {1, 1, 2, 2},
       float[1] half = {0.5}> {
    c = Conv (x, w)
    n = BatchNormalization (c, scale, shift, mean, variance)
    large = Resize (n, , scales)
    pooled = GlobalAveragePool (large)
    flat = Flatten (pooled)
    y = Mul (flat, half)
  })";

std::vector<std::string> NamesOf(const std::vector<Variable>& variables) {
  std::vector<std::string> names;
  for (const Variable& variable : variables) names.push_back(variable.name());
  return names;
}

TEST(FineTuningTest, OnlyWeightsBecomeVariables) {
  const Graph frozen = Unwrap(LoadContents(OnnxFromSyntax(kBackbone)));
  const Graph graph = Unwrap(Unfreeze(frozen));
  EXPECT_THAT(NamesOf(graph.TrainableVariables()), ElementsAre("w", "scale", "shift"));
  EXPECT_TRUE(frozen.Variables().empty());
  const Tensor x = Counting({1, 2, 1, 2});
  EXPECT_TRUE(Matches(Unwrap(Session(graph).Run({{"x", x}}, {graph.outputs()[0]}))[0],
                      Unwrap(Session(frozen).Run({{"x", x}}, {"y"}))[0]));

  const auto only = [](const char* wanted) {
    return [=](const std::string& name) { return name == wanted; };
  };
  const Graph shifting = Unwrap(Unfreeze(frozen, only("shift")));
  const Session session(shifting);
  Unwrap(session.Run({{"x", x}}, {}, {SGD(1).Minimize(Sum(shifting.outputs()[0]))}));
  EXPECT_TRUE(Matches(Unwrap(session.Get("shift")), Floats({-0.5, 0.5})));
  EXPECT_TRUE(FailsWith(Unfreeze(frozen, only("mean")), "invalid-argument", "the first is `w`"));
  EXPECT_TRUE(FailsWith(Unfreeze(graph), "invalid-argument", "its weights are variables"));
}

TEST(FineTuningTest, AWeightInsideALoopIsTrained) {
  Graph frozen;
  const Value x = frozen.Placeholder("x", kF32, {2});
  const std::vector<Value> last = While(
      std::vector{frozen.Constant(0), x}, [](const std::vector<Value>& now) { return now[0] < 2; },
      [&](const std::vector<Value>& now) {
        return std::vector{now[0] + 1, now[1] * frozen.Constant(Floats({2, 3}))};
      });
  ASSERT_TRUE(frozen.AddSignature({"s", {{"in", x}}, {{"out", last[1]}}}).ok());
  ASSERT_TRUE(frozen.UseSignature("s").ok());
  const Graph graph = Unwrap(Unfreeze(frozen));
  const Value gradient = Gradient(Sum(graph.outputs()[0]), graph.Variables().at(0));
  const Fetched out = Unwrap(Session(graph).Run({{"in", Floats({1, 1})}}, {"out", gradient}));
  EXPECT_TRUE(Matches(out[0], Floats({4, 9})));
  EXPECT_TRUE(Matches(out[1], Floats({4, 6})));
}

// In these files, the output after each of them is TensorFlow's gradient of its sum of squares.
TEST(FineTuningTest, GradientsPassThroughArraysAndLists) {
  const Tensor x = Floats({4, 3}, {0.5, -1, 2, 1.5, 0.25, -0.75, -2, 1, 0.5, 1, 1.25, -0.5});
  for (const char* file : {"loops_v1.pb", "loops_v2.pb"}) {
    const Graph graph = Unwrap(Load(kRecordedModels / file));
    const Value ours = Gradient(Sum(Square(Unwrap(graph.Find("out4")))), Unwrap(graph.Find("x")));
    const Fetched out = Unwrap(Session(graph).Run({{"x", x}}, {ours, "out5"}));
    EXPECT_TRUE(Matches(out[0], out[1])) << file;
  }
}

TEST(FineTuningTest, GradientsPassThroughComplexNumbers) {
  const Graph graph = Unwrap(
      LoadContents(NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT") +
                   ConstText("n", "dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 2") +
                   NodeText("z", "RFFT", {"x", "n"}) + NodeText("y", "ComplexAbs", {"z"})));
  // |a + b| + |a - b|
  const Value gradient = Gradient(Sum(Unwrap(graph.Find("y"))), Unwrap(graph.Find("x")));
  EXPECT_TRUE(
      Matches(Unwrap(Session(graph).Run({{"x", Floats({1, 3})}}, {gradient}))[0], Floats({0, 2})));
}

TEST(FineTuningTest, ShapesOfInnerTensorsAreInferred) {
  const Graph graph = Unwrap(LoadContents(OnnxFromSyntax(kBackbone)));
  const auto find = [&](const char* name) { return Unwrap(graph.Find(name)); };
  const Session session(graph);
  const Feed feed = {"x", Counting({5, 2, 3, 3})};
  EXPECT_TRUE(FailsWith(session.Run({feed}, {Dense(find("flat"), 4)}), "shape-mismatch",
                        "`WithInferredShape`"));
  const Value logits = Dense(WithInferredShape(find("flat")), 4);
  EXPECT_EQ(logits.shape(), Shape({"batch", 4}));
  EXPECT_EQ(Unwrap(session.Run({feed}, {logits}))[0].dims(), (Dims{5, 4}));
  EXPECT_EQ(WithInferredShape(find("large")).shape(), Shape({"batch", 2, Dim(), Dim()}));

  const Value fixed = WithInferredShape(find("large"), {{"x", {"n", 2, 4, 4}}});
  EXPECT_EQ(fixed.shape(), Shape({"n", 2, 8, 8}));
  EXPECT_TRUE(FailsWith(session.Run({feed}, {fixed}), "shape-mismatch", "but is f32[5, 2, 6, 6]"));
}

TEST(FineTuningTest, AShapeThatCannotBeInferredIsAnError) {
  const Graph graph = Unwrap(LoadContents(NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT") +
                                          NodeText("distinct", "Unique", {"x"})));
  const Value distinct = Unwrap(graph.Find("distinct"));
  const auto run = [&](Value value) { return Session(graph).Run({{"x", Floats({1})}}, {value}); };
  EXPECT_TRUE(FailsWith(run(WithInferredShape(distinct)), "shape-mismatch", "rank is not known"));
  EXPECT_TRUE(FailsWith(run(WithInferredShape(distinct, {{"x", {1}}})), "unsupported-dynamic-shape",
                        "`EnsureShape`"));
  EXPECT_TRUE(FailsWith(run(WithInferredShape(distinct, {{"y", {1}}})), "unknown-name"));
}

}  // namespace
}  // namespace sluice
