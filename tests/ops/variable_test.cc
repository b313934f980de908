#include <thread>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using VariableTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(VariableTest);

std::string NamesOf(const std::vector<Variable>& variables) {
  std::string names;
  for (const Variable& variable : variables) names += variable.name() + " ";
  return names;
}

TEST_P(VariableTest, AReadSeesTheStartUnlessItDependsOnAWrite) {
  const Variable v = graph.Variable("v", Floats({1, 2}));
  const Value added = AssignAdd(v, 10);
  const Value unordered = v * 2;
  const Value ordered = [&] {
    const ControlDependencies after({added});
    return v * 2;
  }();
  const Session session = NewSession();
  const Fetched first = Unwrap(session.Run({}, {v, unordered, ordered, added}));
  Unwrap(session.Run({}, {}, {added}));
  EXPECT_TRUE(Matches(first[0], Floats({1, 2})));
  EXPECT_TRUE(Matches(first[1], Floats({2, 4})));
  EXPECT_TRUE(Matches(first[2], Floats({22, 24})));
  EXPECT_TRUE(Matches(first[3], Floats({11, 12})));
  EXPECT_TRUE(Matches(Unwrap(session.Get(v)), Floats({21, 22})));
  EXPECT_TRUE(Matches(Unwrap(NewSession().Get("v")), Floats({1, 2})));
}

TEST_P(VariableTest, WritesSwapAndTransposeTheirOwnInputs) {
  const Variable a = graph.Variable("a", Counting({2, 2}));
  const Variable b = graph.Variable("b", Tensor::Zeros(kF32, {2, 2}));
  const Session session = NewSession();
  Unwrap(session.Run({}, {}, {Group({Assign(a, b), Assign(b, a)})}));
  Unwrap(session.Run({}, {}, {Assign(b, SwapAxes(b))}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(a)), Tensor::Zeros(kF32, {2, 2})));
  EXPECT_TRUE(Matches(Unwrap(session.Get(b)), Floats({2, 2}, {0, 2, 1, 3})));
}

TEST_P(VariableTest, UnorderedWritesAreAnError) {
  const Variable v = graph.Variable("v", 1);
  const Value first = Assign(v, 5);
  const Session session = NewSession();
  EXPECT_TRUE(FailsWith(session.Run({}, {}, {first, AssignAdd(v, 1)}), "unordered-writes",
                        "`assign_add_1`"));
  const Effect in_branch = Cond(v > 0, [&] { Assign(v, 2); }, [] {});
  EXPECT_TRUE(FailsWith(session.Run({}, {}, {first, in_branch}), "unordered-writes"));
  EXPECT_TRUE(Matches(Unwrap(session.Run({}, {AssignAdd(v, first)}))[0], 10));
}

TEST_P(VariableTest, ARunThatFailsChangesNothing) {
  const Variable v = graph.Variable("v", Floats({1, 2}));
  const Value index = graph.Placeholder("index", kI32, {});
  const Value picked = Gather(AssignAdd(v, 1), index);
  const Value counted = While(
      {index}, [](Value i) { return i < 5; },
      [&](Value i) {
        AssignAdd(v, 1);
        Assert(i < 3, "too far", {i});
        return i + 1;
      })[0];
  const Session session = NewSession();
  EXPECT_TRUE(FailsWith(session.Run({{index, 2}}, {picked}), "index-out-of-range"));
  EXPECT_TRUE(
      FailsWith(session.Run({{index, 0}}, {counted}), "assertion-failed", "too far; i32[] 3"));
  EXPECT_TRUE(Matches(Unwrap(session.Get(v)), Floats({1, 2})));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{index, 1}}, {picked}))[0], 3.0F));
}

TEST_P(VariableTest, RegionsWriteAndLoopsSeeIt) {
  const Variable total = graph.Variable("total", 0);
  const Variable evens = graph.Variable("evens", 0);
  const auto [steps] = While(
      {In(0)}, [&](Value) { return total < 20; },
      [&](Value i) {
        AssignAdd(total, i);
        Cond(Equal(i % 2, 0), [&] { AssignAdd(evens, 1); }, [] {});
        return i + 1;
      });
  const ControlDependencies after({steps});
  EXPECT_TRUE(Gives(Stack({steps, total, evens}), Ints({7, 21, 4})));
}

TEST_P(VariableTest, RowsAreUpdated) {
  const Variable table = graph.Variable("table", Counting({3, 2}));
  const Value written =
      AssignRows(table, In(Ints({2, 2, 0})), Gather(table, Ints({0, 1, 2})), Combine::kAdd);
  EXPECT_TRUE(Gives(written, Floats({3, 2}, {4, 6, 2, 3, 6, 9})));
}

TEST_P(VariableTest, PackedWeightsFollowTheirVariable) {
  const Variable w =
      graph.Variable("w", kF32, {3, 40}, [](Graph&, DType, const Dims&) { return 1; });
  const Value y = Sum(MatMul(Floats({1, 3}, {1, 2, 3}), w * 2));
  const Session session = NewSession();
  const Callable sum = Unwrap(session.Prepare({}, {y}));
  const auto run = [&] {
    Tensor result = 0.0F;
    EXPECT_TRUE(sum.Run({}, {result}).ok());
    return result.item<float>();
  };
  EXPECT_EQ(run(), 480);
  Unwrap(session.Run({}, {}, {AssignAdd(w, 1)}));
  EXPECT_EQ(run(), 960);
  ASSERT_TRUE(session.Set(w, Tensor::Zeros(kF32, {3, 40})).ok());
  EXPECT_EQ(run(), 0);
}

TEST_P(VariableTest, InitialisersRunOnceAndOnlyIfNeeded) {
  const Value seed = graph.Placeholder("seed", kF32, {2});
  const Variable a = graph.Variable("a", seed * 2);
  const Variable b = graph.Variable("b", a + 1);
  const Session session = NewSession();
  EXPECT_TRUE(FailsWith(session.Run({}, {b}), "missing-feed", "`seed`"));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{seed, Floats({1, 2})}}, {b}))[0], Floats({3, 5})));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{seed, Floats({7, 7})}}, {a}))[0], Floats({2, 4})));

  const Session other = NewSession();
  Tensor given = Floats({5, 6});
  ASSERT_TRUE(other.Set(a, given).ok());
  given.mutable_data<float>()[0] = 0;
  EXPECT_TRUE(Matches(Unwrap(other.Get(b)), Floats({6, 7})));
}

TEST_P(VariableTest, ThreadsLoseNoWrite) {
  const Variable a = graph.Variable("a", 0);
  const Variable b = graph.Variable("b", 0);
  const Effect both = Group({AssignAdd(a, 1), AssignSub(b, 1)});
  const Value balance = a + b;
  const Session session = NewSession();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 200; ++i) {
        EXPECT_TRUE(session.Run({}, {}, {both}).ok());
        EXPECT_EQ(Unwrap(session.Run({}, {balance}))[0].item<int>(), 0);
      }
    });
  }
  threads.clear();
  EXPECT_TRUE(Matches(Unwrap(session.Get(a)), 800));
}

TEST_P(VariableTest, MistakesAreReported) {
  const Variable v = graph.Variable("v", Floats({1, 2}));
  const Session session = NewSession();
  EXPECT_TRUE(FailsWith(Fetch(Assign(v, Floats({1, 2, 3}))), "shape-mismatch"));
  EXPECT_TRUE(FailsWith(Fetch(Assign(v, Ints({1, 2}))), "type-mismatch"));
  EXPECT_TRUE(
      FailsWith(session.Run({{v, Floats({3, 4})}}, {Assign(v, 1)}), "invalid-argument", "is fed"));
  EXPECT_TRUE(FailsWith(session.Set(v, Floats({1})), "shape-mismatch"));
  EXPECT_TRUE(FailsWith(session.Get(v + 1), "invalid-argument", "not a variable"));
  const Value rows = graph.Placeholder("rows", kF32, {"n"});
  EXPECT_TRUE(FailsWith(session.Run({{rows, Floats({1})}}, {graph.Variable("w", rows)}),
                        "shape-mismatch", "static shape"));
  EXPECT_TRUE(FailsWith(session.Get(graph.Variable("w", MatMul(v, v))), "shape-mismatch"));
}

TEST(VariableScopes, ShareAndList) {
  Graph graph;
  const auto layer = [&](int64_t size) {
    const Scope scope = Scope::Numbered(graph, "layer");
    graph.Variable("count", 0.0, {.trainable = false});
    return graph.Variable("w", Tensor::Zeros(kF32, {size}));
  };
  const auto model = [&](Sharing sharing, int64_t size) {
    const Scope scope(graph, "net", sharing);
    return std::vector{layer(size), layer(3)};
  };
  const std::vector<Variable> first = model(kNewVariables, 2);
  EXPECT_EQ(model(kShareVariables, 2), first);
  model(kNewVariables, 2);
  graph.Variable("network", 1.0);
  EXPECT_EQ(NamesOf(graph.TrainableVariables("net")),
            "net/layer_1/w net/layer_2/w net/layer_3/w net/layer_4/w ");
  EXPECT_EQ(NamesOf(graph.Variables("net/layer_2")), "net/layer_2/count net/layer_2/w ");
  EXPECT_TRUE(graph.status().ok());
  model(kShareVariables, 5);
  EXPECT_TRUE(FailsWith(graph.status(), "shape-mismatch", "cannot be shared as f32[5]"));
}

}  // namespace
}  // namespace sluice
