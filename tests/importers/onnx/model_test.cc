// How a model's structure becomes a graph: names, defaults, shapes, functions and defects.

#include "absl/strings/str_format.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

Graph Loaded(const std::string& text) { return Unwrap(LoadContents(OnnxFromSyntax(text))); }

constexpr const char* kLayer = R"(
    layer (float[batch, 2] x, float[2] bias = {10, 20}) => (float[batch, 2] y, float[batch, 1] right)
    <float[2, 2] weights = {1, 2, 3, 4}> {
      product = MatMul (x, weights)
      y = Add (product, bias)
      left, right = Split <axis = 1, num_outputs = 2> (y)
    })";

using OnnxModelTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(OnnxModelTest);

TEST_P(OnnxModelTest, AnyTensorCanBeFetchedOrFedByItsName) {
  graph = Loaded(kLayer);
  const Tensor row = Floats({1, 2}, {1, 1});
  const Fetched inner =
      Unwrap(NewSession().Run({{"x", row}}, {"weights", "product", "left", "right"}));
  EXPECT_TRUE(Matches(inner[0], Floats({2, 2}, {1, 2, 3, 4})));
  EXPECT_TRUE(Matches(inner[1], Floats({1, 2}, {4, 6})));
  EXPECT_TRUE(Matches(inner[2], Floats({1, 1}, {14})));
  EXPECT_TRUE(Matches(inner[3], Floats({1, 1}, {26})));
  EXPECT_TRUE(
      Matches(Unwrap(NewSession().Run({{"product", row}}, {"y"}))[0], Floats({1, 2}, {11, 21})));
}

TEST(OnnxModel, ItsPictureHasTheSizesOfInnerTensors) {
  EXPECT_NE(Unwrap(ToDot(Loaded(kLayer))).find("MatMul: f32[batch, 2]"), std::string::npos);
}

TEST_P(OnnxModelTest, AnInitializerThatIsAnInputIsItsDefault) {
  graph = Loaded(kLayer);
  const Tensor x = Floats({1, 2}, {1, 0});
  EXPECT_TRUE(Matches(Unwrap(NewSession().Run({{"x", x}}, {"y"}))[0], Floats({1, 2}, {11, 22})));
  EXPECT_TRUE(Matches(Unwrap(NewSession().Run({{"x", x}, {"bias", Floats({0, 1})}}, {"y"}))[0],
                      Floats({1, 2}, {1, 3})));
}

TEST_P(OnnxModelTest, ALoadedGraphCanBeExtended) {
  graph = Loaded(kLayer);
  const Value total = Sum(Unwrap(graph.Find("y")), 1);
  EXPECT_EQ(total.type(), (TensorType{kF32, {"batch"}}));
  EXPECT_TRUE(Matches(Unwrap(NewSession().Run({{"x", Floats({2, 2}, {1, 0, 0, 1})}}, {total}))[0],
                      Floats({33, 37})));
}

TEST_P(OnnxModelTest, ShapesAreComputedAnewForEachFeed) {
  graph = Loaded(R"(
      g (float[batch, time, 2] x) => (float[] y) <int64[1] rest = {-1}> {
        leading = Shape <end = 1> (x)
        shape = Concat <axis = 0> (leading, rest)
        y = Reshape (x, shape)
      })");
  const Session session = NewSession();
  for (const int64_t size : {1, 3, 2}) {
    EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", Counting({size, size + 1, 2})}}, {"y"}))[0],
                        Counting({size, 2 * (size + 1)})));
  }
}

TEST_P(OnnxModelTest, NodesMayComeInAnyOrder) {
  graph = Loaded("g (float[2] x) => (float[2] z) { z = Mul (y, y)  y = Neg (w)  w = Relu (x) }");
  EXPECT_TRUE(
      Matches(Unwrap(NewSession().Run({{"x", Floats({-2, 3})}}, {"z"}))[0], Floats({0, 9})));
}

TEST_P(OnnxModelTest, FunctionsTakeAttributesOptionalInputsAndTheirOwnOpset) {
  graph = Loaded(R"(
      g (float[1, 2, 2] x, float top) => (float[] a, float[] b, float[] c) {
        a = local.Outer <steepness = 0.5> (x, top)
        b = local.Outer (x)
        c = local.OldHardmax (x)
      }
      <domain: "local", opset_import: ["" : 18, "local" : 1]>
      Outer <steepness> (input, limit) => (output) {
        leaked = local.Inner <slope: float = @steepness> (input)
        output = Clip (leaked, , limit)
      }
      <domain: "local", opset_import: ["" : 18]>
      Inner <slope> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }
      <domain: "local", opset_import: ["" : 11]>
      OldHardmax (x) => (y) { y = Hardmax (x) })");
  const Dims sizes = {1, 2, 2};
  const Fetched out = Unwrap(NewSession().Run(
      {{"x", Floats(sizes, {-100, 1, 5, 2})}, {"top", 3.0F}}, {"a", "b", "c", "Outer/leaked"}));
  EXPECT_TRUE(Matches(out[0], Floats(sizes, {-50, 1, 3, 2})));
  EXPECT_TRUE(Matches(out[1], Floats(sizes, {-1, 1, 5, 2})));
  EXPECT_TRUE(Matches(out[2], Floats(sizes, {0, 0, 1, 0})));
  EXPECT_TRUE(Matches(out[3], Floats(sizes, {-50, 1, 5, 2})));
}

// Debian's ONNX library predates both, so this goes by Sluice's own reader of the text format.
TEST_P(OnnxModelTest, FunctionsHaveOverloadsAndDefaults) {
  const auto function = [](const char* overload, int value) {
    return absl::StrFormat(R"(
        functions {
          domain: "local" name: "F" overload: "%s" output: "y"
          attribute_proto { name: "n" i: %d type: INT }
          node { op_type: "Constant" output: "y" attribute { name: "value_int" ref_attr_name: "n" } }
        })",
                           overload, value);
  };
  graph = Unwrap(LoadContents(R"(
      ir_version: 10 opset_import { version: 21 }
      graph {
        node { domain: "local" op_type: "F" output: "a" }
        node { domain: "local" op_type: "F" output: "b" overload: "other" }
        node { domain: "local" op_type: "F" output: "c" attribute { name: "n" i: 3 type: INT } }
      })" + function("", 1) + function("other", 2)));
  const Fetched out = Unwrap(NewSession().Run({}, {"a", "b", "c"}));
  for (int64_t i = 0; i < 3; ++i) EXPECT_TRUE(Matches(out[i], i + 1));
}

TEST_P(OnnxModelTest, OnlyTheDefectsThatARunNeedsAreReported) {
  graph = Loaded(R"(
      g (float[2] x, complex64[1] signal) => (float[2] y) {
        a = First (x)
        b, c = com.example.Second (x)
        y = Add (a, c)
        fine = Neg (x)
        length = Size (signal)
        lost = Relu (nowhere)
        egg = Relu (hen)
        hen = Relu (egg)
      })");
  const Session session = NewSession();
  const Tensor x = Floats({1, 2});
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", x}}, {"fine"}))[0], Floats({-1, -2})));
  const absl::Status both = session.Run({{"x", x}}, {"y"}).status();
  EXPECT_TRUE(FailsWith(both, "unsupported-op unsupported-op", "`First`"));
  EXPECT_TRUE(FailsWith(both, "unsupported-op unsupported-op", "`com.example.Second`"));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"a", x}, {"c", x}}, {"y"}))[0], Floats({2, 4})));
  EXPECT_TRUE(FailsWith(session.Run({}, {"length"}), "unsupported-dtype", "`complex64`"));
  EXPECT_TRUE(FailsWith(session.Run({}, {"lost"}), "dangling-input", "`nowhere`"));
  EXPECT_TRUE(FailsWith(session.Run({}, {"egg"}), "cycle", "depends on itself"));
}

TEST(OnnxGraphTest, TheOutputsAreThoseDeclared) {
  const Graph graph = Loaded(kLayer);
  ASSERT_EQ(graph.outputs().size(), 2);
  EXPECT_EQ(graph.outputs()[0].name(), "y");
  EXPECT_EQ(graph.outputs()[1].name(), "right");
  EXPECT_EQ(graph.outputs()[1].type(), (TensorType{kF32, {"batch", 1}}));
}

TEST(OnnxGraphTest, MissingOpsInGraphsBehindAnotherAreReportedWithIt) {
  const Session session(Loaded(R"(g (float[1] x) => (float[1] y) {
      a = First (x)
      b = If (a) <then_branch = t () => (float[1] r) { r = Second (x) },
                  else_branch = e () => (float[1] r) { r = Neg (x) }>
      c = Third (b)
      y = Loop (a, , c) <body = l (int64 i, bool go, float[1] s) => (bool on, float[1] next) {
        on = Identity (go)
        next = Fourth (s)
      }>
    })"));
  const absl::Status status = session.Check({{"x", Floats({1})}}, {"y"});
  for (const char* op : {"`First`", "`Second`", "`Third`", "`Fourth`"})
    EXPECT_NE(status.message().find(op), absl::string_view::npos) << op;
}

TEST_P(OnnxModelTest, SizesUnderOneNameMayDifferUntilAnOpNeedsThemEqual) {
  graph = Loaded("g (float[n] a, float[n] b) => (float[n] y) { y = Add (a, b) }");
  const Session session = NewSession();
  const auto sum = [&](int64_t first, int64_t second) {
    return session.Run({{"a", Counting({first})}, {"b", Counting({second})}}, {"y"});
  };
  EXPECT_TRUE(Matches(Unwrap(sum(3, 3))[0], Floats({0, 2, 4})));
  EXPECT_TRUE(Matches(Unwrap(sum(3, 1))[0], Floats({0, 1, 2})));
  EXPECT_TRUE(FailsWith(sum(3, 2), "shape-mismatch", "`y`: onnx.Add"));
  const auto both = session.Run({{"a", Counting({3})}, {"b", Counting({2})}}, {"a", "b"});
  EXPECT_TRUE(Matches(Unwrap(both)[1], Floats({0, 1})));
}

TEST_P(OnnxModelTest, AScalarTakesAnyArrayOfOneElement) {
  graph = Loaded(R"(g (int64 count, bool flag) => (int64[] y) <int64 zero = {0}, int64 one = {1}> {
      y = If (flag) <then_branch = a () => (int64[] r) { r = Range (zero, count, one) },
                     else_branch = b () => (int64 r) { r = Identity (count) }>
    })");
  const Session session = NewSession();
  const auto run = [&](const Tensor& count, int flag) {
    return session.Run({{"count", count}, {"flag", Bools({flag})}}, {"y"});
  };
  EXPECT_TRUE(Matches(Unwrap(run(Longs({3}), 1))[0], Longs({0, 1, 2})));
  EXPECT_TRUE(Matches(Unwrap(run(int64_t{2}, 1))[0], Longs({0, 1})));
  EXPECT_TRUE(Matches(Unwrap(run(Longs({3}).Reshaped({1, 1}), 0))[0], int64_t{3}));
  EXPECT_TRUE(FailsWith(run(Longs({3, 3}), 1), "feed-shape", "0 dimensions"));
}

TEST(OnnxGraphTest, FeedsAreHeldToTheDeclaredDimensions) {
  const Session session(Loaded("g (float[n, 2] a, float[n] b, float[None, None] c) => () {}"));
  EXPECT_TRUE(
      FailsWith(session.Check({{"a", Counting({1, 3})}}, {"a"}), "feed-shape", "size 2, not 3"));
  EXPECT_TRUE(session.Check({{"c", Counting({1, 3})}}, {"c"}).ok());
  EXPECT_TRUE(FailsWith(session.Check({}, {"a"}), "missing-feed", "`a`: f32[n, 2]"));
}

TEST(OnnxGraphTest, AnErrorNamesTheFileTheNodeAndItsCallers) {
  const Graph graph = Unwrap(LoadContents(OnnxFromProtobufText(R"(
      ir_version: 8 opset_import { version: 18 }
      graph {
        input { name: "x:0" type { tensor_type { elem_type: 1 } } }
        node { name: "block" domain: "local" op_type: "Square" input: "x:0" output: "y" }
      }
      functions {
        domain: "local" name: "Square" input: "m" output: "p"
        node { name: "product_7" op_type: "MatMul" input: "m" input: "m" output: "p" }
      })")));
  const absl::Status status = Session(graph).Run({{"x:0", Counting({2, 3})}}, {"y"}).status();
  EXPECT_TRUE(FailsWith(status, "shape-mismatch", "`block/p`: onnx.MatMul"));
  EXPECT_TRUE(FailsWith(status, "shape-mismatch", "/model, node `product_7`\n"));
  EXPECT_TRUE(FailsWith(status, "shape-mismatch", "called from node `block` (model)"));
}

TEST(OnnxGraphTest, AModelThatContradictsItselfIsRefused) {
  const auto load = [](const std::string& text) { return LoadContents(OnnxFromSyntax(text)); };
  EXPECT_TRUE(FailsWith(load("g (float x) => () { x = Neg (x) }"), "invalid-file", "`x` twice"));
  EXPECT_TRUE(
      FailsWith(load("g () => (float y) {}"), "invalid-file", "`y`, which nothing computes"));
  const std::string function = R"(<domain: "local", opset_import: ["local" : 1]> F (x) => (y) )";
  EXPECT_TRUE(
      FailsWith(load("g (float x) => () { y = local.F (x) }" + function + "{ y = local.F (x) }"),
                "invalid-file", "is recursive"));
  EXPECT_TRUE(
      FailsWith(load("g (float x) => () { y = local.F (x, x) }" + function + "{ y = Neg (x) }"),
                "invalid-file", "too many inputs"));
}

}  // namespace
}  // namespace sluice
