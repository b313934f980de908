// What fuzzing found in files that parse: nodes that Sluice's own API would never make.

#include "frontend/node_store.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/importers/text_graph.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

constexpr int64_t kHuge = INT64_MAX;

// Of a saved graph with this one node, on constants.
absl::StatusOr<Fetched> RunSaved(const char* op, const std::vector<Tensor>& inputs,
                                 Attributes attributes) {
  Graph graph;
  Node node = {.op = FindOp(op),
               .name = "y",
               .attributes = std::move(attributes),
               .types = {{kF32, Shape::UnknownRank()}}};
  for (const Tensor& input : inputs) node.inputs.push_back(graph.Constant(input));
  NodeStore::Of(graph).Insert(std::move(node));
  const ScratchFolder folder;
  EXPECT_EQ(Save(graph, folder / "model", {.definition_sites = false}), absl::OkStatus());
  return Fetch(Load(folder / "model"), "y");
}

TEST(DamagedNodesTest, APrimitivesSizesCannotOverflow) {
  const auto convolve = [](int64_t low, int64_t high, int64_t groups) {
    return RunSaved("convolution", {Counting({1, 4, 2}), Counting({1, 2, 0})},
                    {{"strides", Dims{1}},
                     {"dilations", Dims{1}},
                     {"low", Dims{low}},
                     {"high", Dims{high}},
                     {"groups", groups}});
  };
  EXPECT_TRUE(FailsWith(convolve(kHuge, kHuge, 1), "invalid-shape", "too large"));
  EXPECT_TRUE(FailsWith(convolve(-2, 2, 1), "invalid-shape", "negative"));
  EXPECT_TRUE(FailsWith(convolve(0, 0, kHuge), "invalid-node", "its groups"));

  const Tensor x = Counting({4});
  EXPECT_TRUE(FailsWith(RunSaved("pad", {x, 0.F}, {{"low", Dims{kHuge}}, {"high", Dims{kHuge}}}),
                        "invalid-shape", "too large"));
  // Four such strides wrap around to zero.
  EXPECT_TRUE(FailsWith(
      RunSaved("slice", {x},
               {{"starts", Dims{0}}, {"strides", Dims{int64_t{1} << 62}}, {"shape", Dims{5}}}),
      "invalid-node", "inside its operand"));
  EXPECT_TRUE(FailsWith(RunSaved("overlap_add", {Counting({1, 1})},
                                 {{"axis", int64_t{0}},
                                  {"extent", kHuge},
                                  {"stride", int64_t{1}},
                                  {"dilation", int64_t{1}}}),
                        "invalid-shape", "too large"));
}

TEST(DamagedNodesTest, ASliceCannotRepeatAnElement) {
  EXPECT_TRUE(FailsWith(RunSaved("slice", {Counting({4})},
                                 {{"starts", Dims{0}}, {"strides", Dims{0}}, {"shape", Dims{3}}}),
                        "invalid-node", "strides that move"));
}

TEST(DamagedNodesTest, AnUnknownCombinerIsRefused) {
  const Tensor x = Counting({1, 2, 2});
  const Attributes attributes = {{"combiner", "mean"}, {"axis", int64_t{1}}, {"axes", Dims{1}}};
  for (const char* op : {"reduce", "arg_reduce", "cumulative"})
    EXPECT_TRUE(FailsWith(RunSaved(op, {x}, attributes), "invalid-node", "combiner")) << op;
  const Tensor row = Counting({1, 2});
  for (const char* op : {"scatter", "Scatter"}) {
    EXPECT_TRUE(
        FailsWith(RunSaved(op, {row, Tensor::Zeros(kI64, {1}), row}, {{"combiner", "mean"}}),
                  "invalid-node", "combiner"))
        << op;
  }
}

TEST(DamagedNodesTest, ARandomOpTakesOneSeedAndOneCount) {
  const Tensor word = Tensor::Zeros(kU64, {});
  for (const char* op : {"RandomUniform", "RandomNormal", "TruncatedNormal"}) {
    const auto draw = [&](const Tensor& seed, const Tensor& count) {
      return RunSaved(op, {Counting({2}), count}, {{"seed", seed}, {"first", 0.}, {"second", 1.}});
    };
    EXPECT_TRUE(draw(word, word).ok()) << op;
    for (const Tensor& other : {Tensor::Zeros(kU64, {3, 1}), Tensor(0.F)}) {
      EXPECT_TRUE(FailsWith(draw(word, other), "invalid-node", "u64 scalars")) << op;
      EXPECT_TRUE(FailsWith(draw(other, word), "invalid-node", "u64 scalars")) << op;
    }
  }
}

TEST(DamagedNodesTest, ATensorFlowOpNeedsTheInputsOfItsSignature) {
  const Tensor x = Counting({2, 2});
  EXPECT_TRUE(FailsWith(RunSaved("tf.RandomUniform", {}, {}), "invalid-node", "0 of 2"));
  EXPECT_TRUE(FailsWith(RunSaved("tf.RandomShuffle", {x}, {}), "invalid-node", "1 of 2"));
  EXPECT_TRUE(
      FailsWith(RunSaved("tf.RandomShuffle", {x, x.Cast(kF64)}, {}), "shape-mismatch", "the seed"));
}

TEST(DamagedNodesTest, APositionIsAlongOneAxis) {
  for (const Dims& axes : {Dims{}, Dims{0, 1}}) {
    EXPECT_TRUE(
        FailsWith(RunSaved("ArgMax", {Counting({2, 2})}, {{"axes", axes}, {"keep_dims", false}}),
                  "invalid-node", "one axis"));
  }
}

TEST(DamagedNodesTest, AnOnnxNodesInputsAreNumberedInOrder) {
  const auto least = [](const Dims& positions) {
    return RunSaved("onnx.Min", {2.F, 1.F},
                    {{"@opset", int64_t{13}}, {"@positions", positions}, {"@outputs", int64_t{1}}});
  };
  EXPECT_TRUE(Matches(Unwrap(least({0, 1}))[0], 1.F));
  for (const Dims& positions : {Dims{0, -2}, Dims{0, kHuge}, Dims{0, 0}, Dims{1, 0}, Dims{0}})
    EXPECT_TRUE(FailsWith(least(positions), "invalid-node", "wrongly numbered"));
}

TEST(DamagedNodesTest, AnUpdateNeedsItsSlots) {
  const std::vector<std::pair<const char*, Attributes>> updates = {
      {"MomentumUpdate", {{"momentum", 0.5}, {"nesterov", false}}},
      {"AdagradUpdate", {{"epsilon", 0.5}}},
      {"RmsPropUpdate", {{"rho", 0.5}, {"momentum", 0.5}, {"epsilon", 0.5}, {"centered", false}}},
      {"AdamUpdate", {{"beta1", 0.5}, {"beta2", 0.5}, {"epsilon", 0.5}}}};
  for (auto [op, settings] : updates) {
    settings.Set("slots", int64_t{0});
    EXPECT_TRUE(
        FailsWith(RunSaved(op, {1.F, 1.F, 1.F, 1.F}, settings), "invalid-node", "too few slots"))
        << op;
  }
}

TEST(DamagedNodesTest, FeedingANodeInErrorDoesNotMakeItAVariable) {
  Graph graph;
  const Value wrong = graph.Placeholder("x", kF32, {2}) + graph.Placeholder("z", kF32, {3});
  NodeStore::Of(graph).Insert({.op = FindOp("tf.ReadVariableOp"),
                               .name = "y",
                               .inputs = {wrong},
                               .attributes = {{"dtype", kF32}},
                               .types = {{kF32, Shape::UnknownRank()}}});
  const ScratchFolder folder;
  ASSERT_EQ(Save(graph, folder / "model"), absl::OkStatus());
  const Session session(Unwrap(Load(folder / "model")), {.engine = Engine::kReference});
  EXPECT_TRUE(
      FailsWith(session.Run({{wrong.name(), 1.F}}, {"y"}), "invalid-node", "not a variable"));
}

TEST(DamagedNodesTest, AStandInNeedsItsReason) {
  for (const char* op : {"tf.Unsupported", "onnx.Unsupported"})
    EXPECT_TRUE(FailsWith(RunSaved(op, {}, {{"op", "Foo"}}), "invalid-node", "lost the reason"));
}

TEST(DamagedNodesTest, AStepMayBeLongerThanItsAxis) {
  const Attributes one_row = {
      {"starts", Dims{1, 0}}, {"strides", Dims{kHuge, 1}}, {"shape", Dims{1, 2}}};
  EXPECT_TRUE(Matches(Unwrap(RunSaved("slice", {Floats({2, 2}, {1, 2, 3, 4})}, one_row))[0],
                      Floats({1, 2}, {3, 4})));
}

TEST(DamagedNodesTest, AnOptionalIsNoTensor) {
  const std::string start = ConstText("x", "dtype: DT_FLOAT") + NodeText("none", "OptionalNone");
  for (const std::string& use :
       {NodeText("y", "Reshape", {"x", "none"}), NodeText("y", "Cast", {"none"}, "DstT=DT_FLOAT"),
        NodeText("y", "Print", {"x", "none"}, "U=[DT_FLOAT]")}) {
    EXPECT_TRUE(FailsWith(Fetch(LoadContents(start + use), "y"), "type-mismatch")) << use;
  }
}

TEST(DamagedNodesTest, ALoopChecksWhatIsFedForAnInputOfNoKnownType) {
  const Graph graph = Unwrap(LoadContents(OnnxFromSyntax(R"(g (complex128[2] x) => (float[2] y) {
      n = Constant <value_int = 3> ()
      y = Loop (n, , x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
        d = Identity (c) w = Neg (v) }> })")));
  const Session session(graph, {.threads = 1, .engine = Engine::kReference});
  EXPECT_TRUE(FailsWith(session.Run({}, {"y"}), "unsupported-dtype", "complex128"));
  EXPECT_TRUE(FailsWith(session.Run({{"x", Bools({1, 0})}}, {"y"}), "type-mismatch", "bool[2]"));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", Floats({1, 2})}}, {"y"}))[0], Floats({-1, -2})));
}

}  // namespace
}  // namespace sluice
