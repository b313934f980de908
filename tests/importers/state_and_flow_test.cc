// Variables, random ops and control flow in graphs that are written out here, bad ones included.
// recorded_models_test.cc has the graphs that TensorFlow itself writes.

#include <algorithm>
#include <cmath>
#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

const std::string kCommon =
    NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT") +
    NodeText("p", "Placeholder", {}, "dtype=DT_BOOL") +
    NodeText("n", "Placeholder", {}, "dtype=DT_INT32") +
    ConstText("one", "dtype: DT_FLOAT float_val: 1") + ConstText("zero", "dtype: DT_INT32") +
    ConstText("pair", "dtype: DT_INT32 int_val: 2") +
    ConstText("any", "dtype: DT_INT32 int_val: -1") +
    NodeText("v", "VariableV2", {}, "dtype=DT_FLOAT shape=<>") +
    NodeText("v/Assign", "Assign", {"v", "one"}) +
    NodeText("w", "VarHandleOp", {}, "dtype=DT_FLOAT shape=<> shared_name=\"w\"") +
    NodeText("w/Assign", "AssignVariableOp", {"w", "one"}) +
    NodeText("w/read", "ReadVariableOp", {"w"}) +
    NodeText("init", "NoOp", {"^v/Assign", "^w/Assign"});

// `f(a)` gives `a` and the output of `node`.
std::string LibraryText(const std::string& node) {
  return R"(library { function { signature { name: "f" input_arg { name: "a" }
                                             output_arg { name: "same" } output_arg { name: "r" } }
                                 ret { key: "same" value: "a" } ret { key: "r" value: "b:r:0" }
                                 node_def )" +
         node.substr(node.find('{')) + "} }";
}

class StateAndFlowTest : public EngineTest {
 protected:
  Session Open(const std::string& text) {
    graph = Unwrap(LoadContents(kCommon + text));
    graph.set_seed(0);
    return NewSession();
  }
};
SLUICE_TEST_ON_BOTH_ENGINES(StateAndFlowTest);

TEST_P(StateAndFlowTest, AllUninitializedStateIsNamedWithTheMissingFeeds) {
  const Session session = Open(NodeText("y", "AddN", {"v", "w/read", "x"}, "N=3"));
  EXPECT_EQ(CodesOf(session.Check({}, {"y"})), "missing-feed uninitialized-variable");
  for (const char* text : {"`v`", "`w`", "run `init`"})
    EXPECT_TRUE(FailsWith(session.Run({{"x", 1.0F}}, {"y"}), "uninitialized-variable", text));
  EXPECT_TRUE(FailsWith(session.Get("w"), "uninitialized-variable"));
  Unwrap(session.Run({}, {}, {"v/Assign"}));
  EXPECT_TRUE(FailsWith(session.Run({{"x", 1.0F}}, {"y"}), "uninitialized-variable", "1 variable"));
  ASSERT_TRUE(session.Set("w", 5.0F).ok());
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", 1.0F}}, {"y"}))[0], 7.0F));
}

TEST_P(StateAndFlowTest, AnInitializerServesOnlyTheReadsAfterIt) {
  const Session session = Open(NodeText("later", "ReadVariableOp", {"w", "^init"}));
  EXPECT_TRUE(FailsWith(session.Run({}, {"w/read"}, {"init"}), "uninitialized-variable"));
  EXPECT_TRUE(Matches(Unwrap(session.Run({}, {"later"}))[0], 1.0F));
}

TEST_P(StateAndFlowTest, AFailedInitializerGivesNoValue) {
  const Session session =
      Open(NodeText("check", "Assert", {"p"}) + NodeText("has", "VarIsInitializedOp", {"w"}));
  const auto has_value = [&] { return Unwrap(session.Run({}, {"has"}))[0].item<bool>(); };
  EXPECT_TRUE(FailsWith(session.Run({{"p", false}}, {}, {"init", "check"}), "assertion-failed"));
  EXPECT_FALSE(has_value());
  Unwrap(session.Run({{"p", true}}, {}, {"init", "check"}));
  EXPECT_TRUE(has_value());
}

TEST_P(StateAndFlowTest, AVariableHasAValueAfterItsInitializer) {
  const Session session = Open(NodeText("before", "VarIsInitializedOp", {"w"}) +
                               NodeText("after", "VarIsInitializedOp", {"w", "^init"}) +
                               NodeText("assigned", "IsVariableInitialized", {"v/Assign"}));
  const Fetched out = Unwrap(session.Run({}, {"before", "after", "assigned"}));
  EXPECT_FALSE(out[0].item<bool>());
  EXPECT_TRUE(out[1].item<bool>());
  EXPECT_TRUE(out[2].item<bool>());
}

TEST_P(StateAndFlowTest, ARefIsReadWhenItsConsumerRuns) {
  const Session session =
      Open(NodeText("read", "Identity", {"v"}) + NodeText("grow", "AssignAdd", {"v", "one"}) +
           NodeText("before", "Neg", {"read"}) + NodeText("after", "Neg", {"read", "^grow"}));
  Unwrap(session.Run({}, {}, {"init"}));
  const Fetched out = Unwrap(session.Run({}, {"before", "after"}));
  EXPECT_TRUE(Matches(out[0], -1.0F));
  EXPECT_TRUE(Matches(out[1], -2.0F));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"read", 9.0F}}, {"after"}))[0], -9.0F));
}

TEST_P(StateAndFlowTest, HandlesOfOneNameAreOneVariable) {
  const Session session =
      Open(NodeText("twin", "VarHandleOp", {}, "dtype=DT_FLOAT shape=<> shared_name=\"w\"") +
           NodeText("y", "ReadVariableOp", {"twin"}) + NodeText("bad", "Assign", {"x", "one"}) +
           NodeText("set", "AssignVariableOp", {"twin", "x"}));
  Unwrap(session.Run({{"x", 4.0F}}, {}, {"set"}));
  EXPECT_TRUE(Matches(Unwrap(session.Run({}, {"w/read"}))[0], 4.0F));
  EXPECT_TRUE(FailsWith(session.Run({{"x", Floats({1, 2})}}, {}, {"set"}), "shape-mismatch"));
  EXPECT_TRUE(FailsWith(session.Run({{"x", 4.0F}}, {"bad"}), "unsupported-control-flow"));
}

TEST_P(StateAndFlowTest, RandomOpsHaveTheirDistributionsAndMoveOn) {
  const Session session =
      Open(ConstText("size", "dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 4000") +
           NodeText("uniform", "RandomUniform", {"size"}, "dtype=DT_FLOAT") +
           NodeText("normal", "RandomStandardNormal", {"size"}, "dtype=DT_FLOAT seed=3") +
           NodeText("cut", "TruncatedNormal", {"size"}, "dtype=DT_FLOAT") +
           NodeText("whole", "RandomUniformInt", {"size", "any", "pair"}, "Tout=DT_INT32"));
  const auto expect_moments = [&](const char* name, double mean, double variance) {
    const Value noise = Cast(Unwrap(graph.Find(name)), kF32);
    const Fetched out = Unwrap(session.Run({}, {Mean(noise), Variance(noise)}));
    EXPECT_NEAR(out[0].item<float>(), mean, 0.06) << name;
    EXPECT_NEAR(out[1].item<float>() / variance, 1, 0.1) << name;
  };
  expect_moments("uniform", 0.5, 1.0 / 12);
  expect_moments("normal", 0, 1);
  expect_moments("cut", 0, 0.774);
  expect_moments("whole", 0, 2.0 / 3);
  const Tensor first = Unwrap(session.Run({}, {"normal"}))[0];
  EXPECT_FALSE(first.IdenticalTo(Unwrap(session.Run({}, {"normal"}))[0]));
}

TEST_P(StateAndFlowTest, AnUntakenBranchNeedsNothing) {
  const Session session =
      Open(NodeText("fork", "Switch", {"one", "p"}) + NodeText("odd", "Warp", {"fork:1", "x"}) +
           NodeText("even", "Neg", {"fork"}) + NodeText("join", "Merge", {"odd", "even"}) +
           ConstText("no", "dtype: DT_BOOL") + NodeText("never", "Switch", {"one", "no"}) +
           NodeText("half", "Merge", {"even", "never:1"}));
  const Fetched out = Unwrap(session.Run({{"p", false}}, {"join", "join:1"}));
  EXPECT_TRUE(Matches(out[0], -1.0F));
  EXPECT_TRUE(Matches(out[1], 1));
  EXPECT_EQ(CodesOf(session.Run({{"p", true}}, {"join"}).status()), "missing-feed unsupported-op");
  EXPECT_TRUE(FailsWith(session.Run({{"p", true}}, {"half"}), "dead-value"));
  EXPECT_TRUE(FailsWith(session.Run({{"p", false}}, {"even"}), "escaped-value"));
}

TEST_P(StateAndFlowTest, ALoopMayCarryARef) {
  const std::string frame = "frame_name=\"f\"";
  const Session session = Open(
      NodeText("old", "Variable", {}, "dtype=DT_FLOAT shape=<>") +
      NodeText("ref", "RefIdentity", {"old"}) + NodeText("in", "RefEnter", {"ref"}, frame) +
      NodeText("limit", "Enter", {"x"}, frame + " is_constant=true") +
      NodeText("now", "RefMerge", {"in", "again"}) + NodeText("small", "Less", {"now", "limit"}) +
      NodeText("go", "LoopCond", {"small"}) + NodeText("fork", "RefSwitch", {"now", "go"}) +
      NodeText("out", "RefExit", {"fork"}) + NodeText("twice", "Add", {"fork:1", "fork:1"}) +
      NodeText("again", "RefNextIteration", {"twice"}));
  ASSERT_TRUE(session.Set("old", 3.0F).ok());
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", 20.0F}}, {"out"}))[0], 24.0F));
}

TEST_P(StateAndFlowTest, MalformedLoopsAreRefused) {
  const Session session =
      Open(NodeText("in", "Enter", {"one"}, "frame_name=\"f\"") + NodeText("out", "Exit", {"in"}) +
           NodeText("stray", "Exit", {"one"}) + NodeText("mixed", "Add", {"in", "one"}));
  EXPECT_TRUE(FailsWith(session.Run({}, {"out"}), "unsupported-control-flow", "`Exit`"));
  EXPECT_TRUE(FailsWith(session.Run({}, {"stray"}), "unsupported-control-flow", "`Exit`"));
  EXPECT_TRUE(FailsWith(session.Run({}, {"mixed"}), "invalid-node", "different loops"));
}

TEST_P(StateAndFlowTest, ACallIsNeededOutputByOutput) {
  const std::string call = NodeText("call", "f", {"one"});
  const Session session = Open(call + LibraryText(NodeText("b", "Warp", {"a"})));
  EXPECT_TRUE(Matches(Unwrap(session.Run({}, {"call:0"}))[0], 1.0F));
  EXPECT_TRUE(FailsWith(session.Run({}, {"call:1"}), "unsupported-op", "`call/b`"));
  EXPECT_TRUE(FailsWith(Open(call + LibraryText(NodeText("b", "f", {"a"}))).Run({}, {"call:1"}),
                        "unsupported-control-flow", "calls itself"));
}

TEST_P(StateAndFlowTest, ListsCheckTheirIndicesAndShapes) {
  const std::string floats = "element_dtype=DT_FLOAT";
  const Session session =
      Open(NodeText("empty", "TensorListReserve", {"any", "pair"}, floats) +
           NodeText("list", "TensorListSetItem", {"empty", "zero", "one"}, floats) +
           NodeText("item", "TensorListGetItem", {"list", "n", "any"}, floats) +
           ConstText("n_is_1", "dtype: DT_INT32 int_val: 1") +
           NodeText("ragged", "TensorListSetItem", {"list", "n_is_1", "x"}, floats) +
           NodeText("fake", "FakeParam", {}, "dtype=DT_FLOAT") +
           NodeText("any_item", "TensorListGetItem", {"ragged", "n", "any"}, floats) +
           NodeText("stacked", "TensorListStack", {"ragged", "any"}, floats));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"n", 1}}, {"item"}))[0], 0.0F));
  EXPECT_TRUE(FailsWith(session.Run({{"n", 2}}, {"item"}), "index-out-of-range"));
  EXPECT_TRUE(FailsWith(session.Run({}, {"list"}), "unsupported-dtype", "not a tensor"));
  EXPECT_TRUE(FailsWith(session.Run({}, {"fake"}), "unsupported-dtype", "not a tensor"));
  const Tensor x = Floats({1, 2});
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", x}, {"n", 0}}, {"any_item"}))[0], 1.0F));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", x}, {"n", 1}}, {"any_item"}))[0], x));
  EXPECT_TRUE(FailsWith(session.Run({{"x", x}, {"n", 2}}, {"any_item"}), "index-out-of-range"));
  EXPECT_TRUE(FailsWith(session.Run({{"x", x}}, {"stacked"}), "shape-mismatch"));
}

// It runs until `x = tanh(x) + 1` changes no bit, which depends on how the engine rounds.
TEST_P(StateAndFlowTest, AListHasAnElementForEachIterationThatRan) {
  const std::string floats = "element_dtype=DT_FLOAT";
  const auto carry = [](const std::string& name, const std::string& first,
                        const std::string& next) {
    return NodeText(name + "/in", "Enter", {first}, "frame_name=\"f\"") +
           NodeText(name + "/now", "Merge", {name + "/in", name + "/next"}, "N=2") +
           NodeText(name, "Switch", {name + "/now", "again"}) +
           NodeText(name + "/next", "NextIteration", {next}) +
           NodeText(name + "/out", "Exit", {name});
  };
  const auto invariant = [](const std::string& name) {
    return NodeText(name + "/in", "Enter", {name}, "frame_name=\"f\" is_constant=true");
  };
  const Session session = Open(
      NodeText("empty", "EmptyTensorList", {"any", "any"}, floats) + carry("a", "x", "closer") +
      carry("b", "one", "a:1") + carry("twice", "zero", "more") + carry("list", "empty", "longer") +
      invariant("one") + invariant("pair") + NodeText("moves", "Greater", {"b/now", "a/now"}) +
      NodeText("starts", "Less", {"twice/now", "pair/in"}) +
      NodeText("either", "LogicalOr", {"moves", "starts"}) +
      NodeText("again", "LoopCond", {"either"}) + NodeText("squashed", "Tanh", {"a:1"}) +
      NodeText("closer", "Add", {"squashed", "one/in"}) +
      NodeText("more", "Add", {"twice:1", "pair/in"}) +
      NodeText("longer", "TensorListPushBack", {"list:1", "closer"}, floats) +
      NodeText("all", "TensorListStack", {"list/out", "any"}, floats));
  for (const float start : {2.0F, 2.5F, 3.0F, 7.0F}) {
    const Fetched out = Unwrap(session.Run({{"x", start}}, {"all", "twice/out", "a/out"}));
    ASSERT_EQ(2 * out[0].size(), out[1].item<int32_t>());
    EXPECT_EQ(out[0].data<float>().back(), out[2].item<float>());
  }
}

// TensorFlow itself no longer runs these.
TEST_P(StateAndFlowTest, EarlyArraysWorkAsTheLaterOnes) {
  for (const std::string version : {"", "V2"}) {
    const auto use = [&](const char* name, const char* op, const std::vector<std::string>& inputs) {
      return NodeText(name, "TensorArray" + (op + version), inputs, "dtype=DT_FLOAT source=\"g\"");
    };
    const Session session = Open(
        ConstText("order", "dtype: DT_INT32 tensor_shape { dim { size: 2 } } int_val: [1, 0]") +
        ConstText("lengths", "dtype: DT_INT64 tensor_shape { dim { size: 2 } } int64_val: [0, 2]") +
        use("a", "", {"pair"}) + use("scattered", "Scatter", {"a", "order", "x", "one"}) +
        use("size", "Size", {"a", "scattered"}) + use("first", "Read", {"a", "zero", "scattered"}) +
        NodeText("packed", "TensorArrayPack", {"a", "scattered"}, "dtype=DT_FLOAT") +
        use("close", "Close", {"a", "^packed"}) + use("g", "Grad", {"a", "scattered"}) +
        NodeText("unpacked", "TensorArrayUnpack", {"g", "x", "scattered"}) +
        use("added", "Write", {"g", "zero", "one", "unpacked"}) +
        use("gathered", "Gather", {"g", "order", "added"}) + use("b", "", {"pair"}) +
        use("split", "Split", {"b", "x", "lengths", "one"}) +
        use("joined", "Concat", {"b", "split"}));
    const Fetched out = Unwrap(
        session.Run({{"x", Floats({3, 5})}},
                    {"size", "first", "packed", "gathered", "joined", "joined:1"}, {"close"}));
    EXPECT_TRUE(Matches(out[0], 2));
    EXPECT_TRUE(Matches(out[1], 5.0F));
    EXPECT_TRUE(Matches(out[2], Floats({5, 3})));
    EXPECT_TRUE(Matches(out[3], Floats({5, 4})));
    EXPECT_TRUE(Matches(out[4], Floats({3, 5})));
    EXPECT_TRUE(Matches(out[5], Longs({0, 2})));
  }
}

TEST_P(StateAndFlowTest, ComplexNumbersAreFedAndFetchedButNativeOpsRefuseThem) {
  graph =
      Unwrap(LoadContents(NodeText("z", "Placeholder", {}, "dtype=DT_COMPLEX64") +
                          ConstText("i", "dtype: DT_COMPLEX64 scomplex_val: [0, 1]") +
                          NodeText("turned", "Mul", {"z", "i"}) + NodeText("real", "Real", {"z"}) +
                          NodeText("where", "Where", {"real"}, "T=DT_FLOAT")));
  const Tensor z = Tensor::Vector<std::complex<float>>({{1, 2}, {0, -0.5}});
  const Session session = NewSession();
  // With `where`, a shape depends on data.
  for (const char* other : {"real", "where"}) {
    const Fetched out = Unwrap(session.Run({{"z", z}}, {"turned", "z", "i", other}));
    EXPECT_EQ(ToString(out[0]), "c64[2] [-2+1j, 0.5+0j]");
    EXPECT_TRUE(out[1].IdenticalTo(z));
    EXPECT_EQ(ToString(out[2]), "c64[] 0+1j");
  }
  const Value constant = graph.Constant(z);
  EXPECT_TRUE(Unwrap(session.Run({}, {constant.Named("copy")}))[0].IdenticalTo(z));
  const std::vector refused = {Max(constant), Cast(graph.Constant(1.0F), kC64),
                               graph.Variable("v", z).at_start()};
  for (const Value value : refused)
    EXPECT_TRUE(FailsWith(session.Run({}, {value}), "unsupported-dtype", "complex numbers"));
}

TEST_P(StateAndFlowTest, PrintsShowTheirTextAndValues) {
  const Graph printing = Unwrap(LoadContents(
      NodeText("x", "Placeholder", {}, "dtype=DT_FLOAT") +
      ConstText("text", "dtype: DT_STRING string_val: 'is'") +
      NodeText("same", "Print", {"x", "text", "x"}, R"(message="x" U=[DT_STRING,DT_FLOAT])") +
      NodeText("line", "StringFormat", {"same"},
               R"(template="again:{}" placeholder="{}" T=[DT_FLOAT])") +
      NodeText("second", "PrintV2", {"line"}) + NodeText("third", "PrintV2", {"text", "^second"})));
  std::vector<std::string> lines;
  const Session session(printing, {.engine = GetParam(), .print = [&](std::string_view line) {
                                     lines.emplace_back(line);
                                   }});
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", 1.5F}}, {"same"}, {"third"}))[0], 1.5F));
  EXPECT_EQ(lines, (std::vector<std::string>{"x is 1.5", "again: 1.5", "is"}));
}

TEST_P(StateAndFlowTest, ShufflesAndSamplesAreNewInEachRun) {
  const Session session = Open(NodeText("shuffled", "RandomShuffle", {"x"}) +
                               NodeText("drawn", "Multinomial", {"x", "n"}));
  const Tensor first = Unwrap(session.Run({{"x", Counting({50})}}, {"shuffled"}))[0];
  EXPECT_TRUE(std::ranges::is_permutation(first.data<float>(), Counting({50}).data<float>()));
  EXPECT_FALSE(first.IdenticalTo(Unwrap(session.Run({{"x", Counting({50})}}, {"shuffled"}))[0]));
  const Tensor drawn =
      Unwrap(session.Run({{"x", Floats({1, 2}, {0, std::log(3.0F)})}, {"n", 4000}}, {"drawn"}))[0];
  EXPECT_NEAR(std::ranges::count(drawn.data<int64_t>(), 1), 3000, 120);
}

// In f16, both the count and the sum would stop growing at 2048.
TEST_P(StateAndFlowTest, AMeanOfManyHalvesIsRight) {
  const Session session = Open(NodeText("rows", "Placeholder", {}, "dtype=DT_HALF") +
                               NodeText("mean", "SparseSegmentMean", {"rows", "n", "n"}));
  const Fetched out = Unwrap(session.Run(
      {{"rows", Floats({1.5}).Cast(kF16)}, {"n", Tensor::Zeros(kI32, {70000})}}, {"mean"}));
  EXPECT_TRUE(Matches(out[0], Floats({1.5}).Cast(kF16)));
}

TEST_P(StateAndFlowTest, AnIteratorSaysWhatItLacksAndMayBeFedPast) {
  const std::string floats = "output_types=[DT_FLOAT]";
  const Session session = Open(
      NodeText("rows", "TensorSliceDataset", {"x"}, "Toutput_types=[DT_FLOAT]") +
      NodeText("it", "IteratorV2", {}, floats) + NodeText("start", "MakeIterator", {"rows", "it"}) +
      NodeText("next", "IteratorGetNext", {"it"}, floats) + NodeText("y", "Neg", {"next"}) +
      NodeText("ints", "TensorDataset", {"n"}, "Toutput_types=[DT_INT32]") +
      NodeText("misfit", "MakeIterator", {"ints", "it"}) +
      NodeText("swapped", "MakeIterator", {"it", "rows"}) +
      NodeText("short", "BatchDatasetV2", {"rows"}, floats) +
      NodeText("chosen", "IteratorFromStringHandleV2", {}, floats) +
      NodeText("other", "IteratorGetNext", {"chosen"}, floats) + NodeText("z", "Neg", {"other"}));
  EXPECT_TRUE(FailsWith(session.Run({}, {"y"}), "uninitialized-iterator", "`start` or `misfit`"));
  Unwrap(session.Run({{"x", Floats({3})}}, {}, {"start"}));
  EXPECT_TRUE(Matches(Unwrap(session.Run({}, {"y"}))[0], -3.0F));
  EXPECT_TRUE(IsEndOfData(session.Run({}, {"y"}).status()));
  Unwrap(session.Run({{"n", 1}}, {}, {"misfit"}));
  EXPECT_TRUE(FailsWith(session.Run({}, {"y"}), "type-mismatch", "i32[]"));
  EXPECT_TRUE(FailsWith(session.Run({{"x", 1.0F}}, {}, {"swapped"}), "unsupported-control-flow"));
  EXPECT_TRUE(FailsWith(session.Run({{"x", 1.0F}}, {"short"}), "invalid-node"));
  EXPECT_TRUE(FailsWith(session.Run({}, {"z"}), "unsupported-op", "IteratorFromStringHandleV2"));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"other", 2.0F}}, {"z"}))[0], -2.0F));

  graph.set_outputs({Unwrap(graph.Find("y"))});
  const GraphSummary::Port input = Summarize(graph).inputs.at(0);
  EXPECT_TRUE(input.name == "x" && input.is_needed);
}

TEST_P(StateAndFlowTest, StacksGiveBackWhatWasPushedLast) {
  const std::string floats = "elem_type=DT_FLOAT";
  const Session session =
      Open(NodeText("stack", "Stack", {}, floats) + NodeText("a", "StackPush", {"stack", "one"}) +
           NodeText("b", "StackPush", {"stack", "x", "^a"}) +
           NodeText("top", "StackPop", {"stack", "^b"}, floats) +
           NodeText("next", "StackPop", {"stack", "^top"}, floats) +
           NodeText("none", "StackPop", {"stack", "^next"}, floats) +
           NodeText("close", "StackClose", {"stack", "^none"}) +
           NodeText("again", "StackCloseV2", {"stack", "^close"}));
  const Fetched out = Unwrap(session.Run({{"x", 4.0F}}, {"top", "next"}));
  EXPECT_TRUE(Matches(out[0], 4.0F));
  EXPECT_TRUE(Matches(out[1], 1.0F));
  EXPECT_TRUE(FailsWith(session.Run({{"x", 4.0F}}, {}, {"again"}), "index-out-of-range"));
}

}  // namespace
}  // namespace sluice
