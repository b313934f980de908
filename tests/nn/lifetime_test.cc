// Handles that outlive their graph, from plain values to layers and pipelines.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

struct Handles {
  Value value;
  Variable variable;
  Effect effect;
  Dataset dataset;
  Iterator iterator;
  Features features;
  Queue queue;
};

Handles HandlesOf(Graph graph) {
  const Value x = graph.Placeholder("x", kF32, {2, 2, 2}, Counting({2, 2, 2}));
  const Variable w = graph.Variable("w", 1.0F);
  const Dataset numbers = Dataset::Range(graph, 3);
  const Iterator iterator(numbers);
  return {x * w,
          w,
          AssignAdd(w, 1),
          numbers,
          iterator,
          iterator.Next(),
          Queue::Fifo(graph, 2, {{"", kF32, {}}})};
}

class LifetimeTest : public testing::Test {
 public:
  Handles old = HandlesOf(Graph());
  // It may take the place of the other in memory, and has the same names.
  Graph graph;
  Handles own = HandlesOf(graph);
  Session session{graph, {.engine = Engine::kReference}};
};

TEST_F(LifetimeTest, AHandleBecomesEmpty) {
  EXPECT_TRUE(old.value.outlived_graph());
  EXPECT_FALSE(own.value.outlived_graph());
  EXPECT_EQ(old.value.name() + old.variable.name() + old.effect.name(), "");
  EXPECT_EQ(old.value.dtype(), DType::kUnknown);
  EXPECT_FALSE(old.variable.trainable());
  EXPECT_TRUE(Graph::Of(old.value).Variables().empty());
}

TEST_F(LifetimeTest, UsingOneNamesTheCause) {
  for (const absl::Status& status :
       {session.Run({}, {old.value}).status(), session.Run({}, {}, {old.effect}).status(),
        session.Run({{old.value, 1}}, {own.value}).status(), session.Get(old.variable).status(),
        session.Set(old.variable, 2.0F), session.Prepare({}, {old.features[0]}).status(),
        session.GetPosition(old.iterator).status(), session.CloseQueue(old.queue),
        session.Run({}, {own.value + old.value}).status(),
        session.Run({}, {own.value + old.variable}).status(),
        session.Run({}, {}, {own.iterator.InitializerFor(old.dataset)}).status(),
        graph.AddSignature({.name = "s", .outputs = {{"y", old.value}}})})
    EXPECT_TRUE(FailsWith(status, "empty-value", "whose graph has been destroyed"));
}

TEST_F(LifetimeTest, WhatIsBuiltOnOneIsAnErrorToo) {
  const auto same = [](Value x) { return x; };
  const Value x = old.value;
  for (const Effect& built :
       std::vector<Effect>{x.Named("y"),
                           Exp(x) + 1,
                           Dense(x, 2),
                           BatchNorm(x),
                           Bidirectional(LSTM, x, 2).last,
                           MultiHeadAttention(x, x, 1, 1),
                           Attention(own.value, own.value, own.value, {.mask = x}),
                           TimeDistributed(x, same),
                           Map(x, same),
                           While({x}, same, same)[0],
                           RandomNormal(x),
                           Gradient(x, old.variable),
                           Gradient(own.value, old.variable),
                           Adam(0.1).Minimize(x),
                           SGD(old.variable).Minimize(Sum(own.value)),
                           Assign(old.variable, 1),
                           Group({old.effect}),
                           After({old.effect}, own.value),
                           StreamingMean(x).update,
                           old.iterator.Next()[0],
                           old.features["none"],
                           old.queue.Enqueue({1.0F}),
                           Iterator(old.dataset.Map(same).Shuffle(2).Repeat().Batch(2)).Next()[0]})
    EXPECT_TRUE(FailsWith(session.Run({}, {}, {built}), "empty-value"));
}

TEST(GraphLifetimeTest, LastsAsLongAsASessionOrACallable) {
  Value y;
  std::optional<Callable> callable;
  {
    const Session session = [&] {
      Graph graph;
      y = graph.Constant(2) * 3;
      return Session(graph);
    }();
    EXPECT_TRUE(Matches(Unwrap(session.Run({}, {y + 1}))[0], 7));
    callable = Unwrap(session.Prepare({}, {y}));
  }
  EXPECT_FALSE(y.outlived_graph());
  callable.reset();
  EXPECT_TRUE(y.outlived_graph());
}

}  // namespace
}  // namespace sluice
