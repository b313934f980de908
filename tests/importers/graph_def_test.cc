// How the nodes of a GraphDef become a graph. tensorflow_ops_test.cc has the ops themselves.

#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

const std::string kX = NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT shape=<-1>");
const std::string kTwo = ConstText("two", "dtype: DT_FLOAT float_val: 2");

class GraphDefTest : public EngineTest {
 protected:
  void Open(const std::string& text) { graph = Unwrap(LoadContents(text)); }

  // With `x` fed [1, 2].
  absl::StatusOr<Fetched> RunWithX(const std::string& fetch) const {
    return NewSession().Run({{"x", Floats({1, 2})}}, {fetch});
  }

  Tensor ConstantFrom(const std::string& tensor) {
    Open(ConstText("c", tensor));
    Tensor result = Unwrap(NewSession().Run({}, {"c"}))[0];
    EXPECT_EQ(Unwrap(graph.Find("c")).type(), result.type());
    return result;
  }

  std::string OutputNames() const {
    std::string names;
    for (const Value output : graph.outputs()) names += output.name() + ";";
    return names;
  }
};
SLUICE_TEST_ON_BOTH_ENGINES(GraphDefTest);

TEST_P(GraphDefTest, NodesComeInAnyOrder) {
  Open(NodeText("y", "Mul", {"halves:1", "two:0"}) +
       NodeText("halves", "Split", {"axis", "x"}, "num_split=2") + kTwo + kX +
       ConstText("axis", "dtype: DT_INT32"));
  EXPECT_TRUE(Matches(Unwrap(RunWithX("y"))[0], Floats({4})));
}

TEST_P(GraphDefTest, ALoadedGraphCanGrow) {
  Open(kX + NodeText("y", "Neg", {"x"}));
  const Value more = Sum(Unwrap(graph.Find("y")) * 10);
  EXPECT_TRUE(Matches(Unwrap(RunWithX(more.name()))[0], -30.0F));
}

TEST_P(GraphDefTest, ReadsEachEncodingOfAConstant) {
  const auto three = [&](const std::string& fields) {
    return ConstantFrom("tensor_shape { dim { size: 3 } } dtype: " + fields);
  };
  EXPECT_TRUE(Matches(three("DT_FLOAT"), Floats({0, 0, 0})));
  EXPECT_TRUE(Matches(three("DT_FLOAT float_val: [nan, -inf]"), Floats({kNan, -kInf, -kInf})));
  EXPECT_TRUE(Matches(three("DT_DOUBLE double_val: 0.1"), Tensor::Vector<double>({0.1, 0.1, 0.1})));
  EXPECT_TRUE(Matches(three("DT_HALF half_val: [15360, 49152]"), Floats({1, -2, -2}).Cast(kF16)));
  EXPECT_TRUE(Matches(three("DT_BOOL bool_val: [false, true]"), Bools({0, 1, 1})));
  EXPECT_TRUE(Matches(three("DT_INT8 int_val: [-128, 5]"), Ints({-128, 5, 5}).Cast(kI8)));
  EXPECT_TRUE(Matches(three("DT_UINT16 int_val: [1, 65535]"), Ints({1, -1, -1}).Cast(kU16)));
  EXPECT_TRUE(Matches(three("DT_UINT32 uint32_val: 4294967295"), Ints({-1, -1, -1}).Cast(kU32)));
  EXPECT_TRUE(
      Matches(three("DT_INT64 int64_val: [1, 2, -4294967296]"), Longs({1, 2, -4294967296})));
  EXPECT_TRUE(Matches(three("DT_UINT64 uint64_val: 7"), Ints({7, 7, 7}).Cast(kU64)));
  EXPECT_TRUE(Matches(three(R"(DT_INT16 tensor_content: "\1\0\377\377\0\1")"),
                      Ints({1, -1, 256}).Cast(kI16)));
  EXPECT_TRUE(Matches(three(R"(DT_BOOL tensor_content: "\0\1\7")"), Bools({0, 1, 1})));
  EXPECT_TRUE(Matches(ConstantFrom("dtype: DT_INT32 tensor_shape { dim {} }"), Ints({})));
}

TEST_P(GraphDefTest, ALargeConstantThatRepeatsIsNotWrittenOutOnLoading) {
  const std::string type = "dtype: DT_INT32 tensor_shape { dim { size: 2 } dim { size: 500 } } ";
  std::vector<int32_t> expected(1000, 7);
  EXPECT_TRUE(Matches(ConstantFrom(type + "int_val: 7"), Ints({2, 500}, expected)));
  expected[0] = 3;
  EXPECT_TRUE(Matches(ConstantFrom(type + "int_val: [3, 7]"), Ints({2, 500}, expected)));
  Open(ConstText("c", "dtype: DT_DOUBLE tensor_shape { dim { size: 30000000000 } }"));
  EXPECT_EQ(Unwrap(graph.Find("c")).shape(), Shape({30'000'000'000}));
}

TEST_P(GraphDefTest, ADamagedConstantFailsOnlyTheRunsThatNeedIt) {
  Open(kX + ConstText("short", "dtype: DT_FLOAT tensor_content: 'abc'") +
       ConstText("vast", "dtype: DT_FLOAT tensor_shape { dim { size: 4611686018427387904 } }") +
       ConstText("open", "dtype: DT_FLOAT tensor_shape { dim { size: -1 } }") +
       ConstText("words", "dtype: DT_STRING tensor_content: '\\005hell'") +
       ConstText("wide", "dtype: DT_COMPLEX128"));
  EXPECT_TRUE(RunWithX("x").ok());
  EXPECT_TRUE(FailsWith(RunWithX("short"), "invalid-node", "takes 4 bytes, but the file has 3"));
  EXPECT_TRUE(FailsWith(RunWithX("vast"), "invalid-node", "too large"));
  EXPECT_TRUE(FailsWith(RunWithX("open"), "invalid-node", "not fully known"));
  EXPECT_TRUE(FailsWith(RunWithX("words"), "invalid-node", "do not make strings"));
  EXPECT_TRUE(FailsWith(RunWithX("wide"), "unsupported-dtype", "`complex128`"));
}

TEST_P(GraphDefTest, AnEmptyPlaceholderShapeWasOnceUnknown) {
  const auto shape = [&](const std::string& op, int producer) {
    Open(NodeText("p", op, {}, "dtype=DT_INT32 shape=<>") +
         "versions { producer: " + std::to_string(producer) + " }");
    return Unwrap(graph.Find("p")).shape();
  };
  EXPECT_EQ(shape("Placeholder", 21), Shape::UnknownRank());
  EXPECT_EQ(shape("Placeholder", 22), Shape());
  EXPECT_EQ(shape("PlaceholderV2", 21), Shape());
}

TEST_P(GraphDefTest, PlaceholdersAreCheckedAndMayHaveDefaults) {
  Open(kX + kTwo + NodeText("k", "PlaceholderWithDefault", {"two"}, "dtype=DT_FLOAT shape=<>") +
       NodeText("y", "Mul", {"x", "k"}));
  const Session session = NewSession();
  EXPECT_TRUE(Matches(Unwrap(RunWithX("y"))[0], Floats({2, 4})));
  EXPECT_TRUE(
      Matches(Unwrap(session.Run({{"x", Floats({1})}, {"k", 5.0F}}, {"y"}))[0], Floats({5})));
  EXPECT_TRUE(FailsWith(session.Run({{"x", 1.0F}}, {"y"}), "feed-shape"));
  const absl::Status unfed = session.Run({}, {"y"}).status();
  ASSERT_TRUE(FailsWith(unfed, "missing-feed", "`x`: f32[?]"));
  EXPECT_TRUE(Diagnostics(unfed)[0].subjects[0].location.file.ends_with("/model"));
}

TEST_P(GraphDefTest, ControlInputsRunFirst) {
  Open(kX + NodeText("ok", "Placeholder", {}, "dtype=DT_BOOL") +
       ConstText("why", "dtype: DT_STRING string_val: 'x is off'") +
       NodeText("check", "Assert", {"ok", "why", "x"}, "T=[DT_STRING,DT_FLOAT]") +
       NodeText("group", "NoOp", {"^check"}) + NodeText("y", "Neg", {"x", "^group"}));
  const auto run = [&](bool ok) {
    return NewSession().Run({{"x", Floats({3})}, {"ok", ok}}, {"y"});
  };
  EXPECT_TRUE(Matches(Unwrap(run(true))[0], Floats({-3})));
  EXPECT_TRUE(FailsWith(run(false), "assertion-failed", "x is off; f32[1] [3]"));
  EXPECT_TRUE(FailsWith(RunWithX("y"), "missing-feed", "`ok`"));
}

TEST_P(GraphDefTest, UnknownOpsAreListedOnceEachAndCanBeFedPast) {
  Open(kX + NodeText("a", "Warp", {"x"}) + NodeText("b", "Warp", {"a"}) +
       NodeText("c", "Fold", {"b"}) + NodeText("y", "Neg", {"c:2"}, "T=DT_FLOAT"));
  EXPECT_TRUE(RunWithX("x").ok());
  EXPECT_TRUE(FailsWith(RunWithX("y"), "unsupported-op unsupported-op", "`Warp`"));
  EXPECT_TRUE(FailsWith(RunWithX("y"), "unsupported-op unsupported-op", "`Fold`"));
  EXPECT_TRUE(Matches(Unwrap(NewSession().Run({{"c:2", 1.0F}}, {"y"}))[0], -1.0F));
  EXPECT_TRUE(FailsWith(NewSession().Run({{"c:2", 1}}, {"y"}), "feed-type"));
}

TEST_P(GraphDefTest, AnUnusedOutputOfAnUnknownOpBlamesTheOp) {
  Open(kX + NodeText("a", "Warp", {"x"}));
  EXPECT_TRUE(FailsWith(RunWithX("a:1"), "unsupported-op", "`Warp`"));
}

TEST_P(GraphDefTest, ADanglingInputFailsOnlyTheRunsThatNeedIt) {
  for (const std::string input : {"gone", "x:1", "x:-1", "x:99999999999", "x:", ""}) {
    Open(kX + NodeText("y", "Neg", {input}));
    EXPECT_TRUE(RunWithX("x").ok());
    EXPECT_TRUE(FailsWith(RunWithX("y"), "dangling-input", "`" + input + "`"));
  }
  Open(kX + NodeText("y", "Neg", {"x", "^gone"}));
  EXPECT_TRUE(FailsWith(RunWithX("y"), "dangling-input", "`^gone`"));
}

TEST_P(GraphDefTest, ACycleIsNamedFromAnyOfItsNodes) {
  Open(kX + NodeText("a", "Add", {"x", "c"}) + NodeText("b", "Neg", {"a"}) +
       NodeText("c", "Neg", {"x", "^b"}) + NodeText("self", "Neg", {"self"}));
  EXPECT_TRUE(RunWithX("x").ok());
  for (const char* fetch : {"a", "b", "c"}) {
    EXPECT_TRUE(FailsWith(RunWithX(fetch), "cycle", "`a` <- `c` <- `b` <- `a`"));
  }
  EXPECT_TRUE(FailsWith(RunWithX("self"), "cycle", "`self` <- `self`"));
}

TEST_P(GraphDefTest, ALoopWithoutAFrameIsUnsupportedRatherThanACycle) {
  Open(kX + NodeText("top", "Merge", {"x", "again"}) + NodeText("again", "NextIteration", {"top"}));
  EXPECT_TRUE(FailsWith(RunWithX("top"), "unsupported-control-flow", "`Merge`"));
}

TEST_P(GraphDefTest, DepthIsNoLimit) {
  constexpr int kDepth = 100'000;
  std::string text;
  for (int i = 0; i < kDepth; ++i) {
    text += NodeText(std::to_string(i), "Identity", {i + 1 < kDepth ? std::to_string(i + 1) : "x"});
  }
  Open(text + kX);
  EXPECT_TRUE(Matches(Unwrap(RunWithX("0"))[0], Floats({1, 2})));
}

TEST_P(GraphDefTest, TheOutputsAreWhatNothingUses) {
  Open(kX + kTwo + NodeText("spare", "Placeholder", {}, "dtype=DT_BOOL") +
       NodeText("two/read", "Identity", {"two"}) + NodeText("hidden", "Relu", {"x"}) +
       NodeText("top", "TopK", {"hidden"}, "k=1") + NodeText("loss", "L2Loss", {"hidden"}) +
       NodeText("log", "ScalarSummary", {"loss"}) + NodeText("init", "NoOp") +
       NodeText("train/gradients_1/Shape", "Shape", {"loss"}) +
       NodeText("save/Identity", "Identity", {"x"}) + NodeText("write", "Assign", {"two", "x"}));
  EXPECT_EQ(OutputNames(), "top;top:1;loss;");
  Open(kTwo + NodeText("four", "Square", {"two"}));
  EXPECT_EQ(OutputNames(), "four;");
}

}  // namespace
}  // namespace sluice
