// Runs whose sizes come from selectors, in compiled stages.

#include <gmock/gmock.h>

#include <thread>

#include "runtime/session/resolver.h"
#include "runtime/session/session_state.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class StagedRunTest : public testing::Test {
 protected:
  // So many of its rows start with a positive number.
  static Tensor Points(int64_t rows, int64_t positive) {
    Tensor points = Counting({rows, 3});
    for (int64_t i = 0; float& each : points.mutable_data<float>())
      each = (std::sin(each) + 2) * (i++ / 3 < rows - positive ? -1.0F : 1.0F);
    return points;
  }
  bool GoesInStages(const std::vector<Endpoint>& fetches,
                    const std::vector<Endpoint>& targets = {}) const {
    const std::vector<Feed> feeds = {{x, Points(300, 7)}};
    return SessionState::Of(session)
        .PlanFor(Resolve(graph, {feeds, {}, fetches, targets}))
        ->eager->tries_stages;
  }

  Graph graph;
  Value x = graph.Placeholder("x", kF32, {"rows", 3});
  Value is_chosen = Min(x, {1}) > 0;
  Session session{graph};
  Session reference{graph, {.engine = Engine::kReference}};
};

TEST_F(StagedRunTest, ATrainingStepWithAMaskIsCompiledForAnyCount) {
  const Variable weights = graph.Variable("weights", Floats({3, 2}, {1, -1, 0.5, 0, 2, 1}));
  const Value loss = Sum(Square(BooleanMask(Tanh(MatMul(x, weights) * 0.1), is_chosen)));
  const Effect step = Momentum(0.01).Minimize(loss);
  for (const auto& [rows, count] :
       {std::pair{300, 7}, {300, 0}, {300, 1}, {411, 411}, {300, 2}, {300, 7}}) {
    const std::vector<Feed> feeds = {{x, Points(rows, count)}};
    EXPECT_NEAR(Unwrap(session.Run(feeds, {loss}, {step}))[0].item<float>(),
                Unwrap(reference.Run(feeds, {loss}, {step}))[0].item<float>(), 1e-3)
        << count;
  }
  EXPECT_THAT(
      Unwrap(session.Get(weights)).data<float>(),
      testing::Pointwise(testing::FloatNear(1e-4), Unwrap(reference.Get(weights)).data<float>()));
  EXPECT_TRUE(GoesInStages({loss}, {step}));
}

TEST_F(StagedRunTest, ARunThatFailsInItsLastStageWritesNothing) {
  const Variable runs = graph.Variable("runs", 0);
  const Effect counted = AssignAdd(runs, 1);
  const Value third = Gather(BooleanMask(x, is_chosen), 2);
  EXPECT_TRUE(
      FailsWith(session.Run({{x, Points(300, 2)}}, {third}, {counted}), "index-out-of-range"));
  Unwrap(session.Run({{x, Points(300, 3)}}, {third}, {counted}));
  EXPECT_EQ(Unwrap(session.Get(runs)).item<int32_t>(), 1);
  EXPECT_TRUE(GoesInStages({third}, {counted}));
}

TEST_F(StagedRunTest, AllStagesSeeOneValueOfAVariable) {
  const Variable count = graph.Variable("count", int64_t{2});
  const Value positions = graph.Constant(Counting({500}, kI64));
  // It adds one more than the count exactly if the mask was made from that count.
  const Value chosen = Sum(BooleanMask(OnesLike(positions), positions < count));
  const Effect step = Assign(count, chosen + 1 + (Value(count) - chosen) * 1000);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int run = 0; run < 50; ++run) EXPECT_TRUE(session.Run({}, {}, {step}).ok());
    });
  }
  threads.clear();
  EXPECT_EQ(Unwrap(session.Get(count)).item<int64_t>(), 202);
}

TEST_F(StagedRunTest, TooManySelectorsRunEagerly) {
  const Variable total = graph.Variable("total", 0.0F);
  Value kept = x;
  for (int i = 0; i < 4; ++i) kept = BooleanMask(kept, Min(kept, {1}) > 0.3 * i);
  const Value sum = AssignAdd(total, Sum(kept));
  const std::vector<Feed> feeds = {{x, Points(300, 7)}};
  EXPECT_TRUE(
      Matches(Unwrap(session.Run(feeds, {sum}))[0], Unwrap(reference.Run(feeds, {sum}))[0]));
  EXPECT_FALSE(GoesInStages({sum}));
}

}  // namespace
}  // namespace sluice
