// Iterators among the rest of a run, and runs that are interrupted.

#include "tests/runtime/data/elements.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using HostRunTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(HostRunTest);

TEST_P(HostRunTest, AStepSeesOneBatchAndTheEndChangesNothing) {
  const Value batch = Iterator(Dataset::Range(graph, 5).Batch(2)).Next()[0];
  const Variable total = graph.Variable("total", Tensor(int64_t{0}));
  const Effect add = AssignAdd(total, Sum(batch));
  const Session session = NewSession();
  for (const Tensor& expected : {Longs({0, 1}), Longs({2, 3}), Longs({4})})
    EXPECT_TRUE(Matches(Unwrap(session.Run({}, {batch}, {add}))[0], expected));
  EXPECT_TRUE(IsEndOfData(session.Run({}, {batch}, {add}).status()));
  EXPECT_TRUE(Matches(Unwrap(session.Get(total)), int64_t{10}));
  EXPECT_TRUE(
      FailsWith(session.Prepare({}, {batch}), "unsupported-dynamic-shape", "drop_remainder"));
}

TEST_P(HostRunTest, ACallableTakesElements) {
  const Value scale = graph.Placeholder("scale", kI64, {});
  const Dataset pairs = Dataset::Range(graph, 5).Batch(2, {.drop_remainder = true});
  const Value sum = Sum(Iterator(pairs).Next()[0]) * scale;
  const Session session = NewSession();
  const Callable step = Unwrap(session.Prepare({{scale}}, {sum}));
  const std::array<int64_t, 1> ten = {10};
  std::array<int64_t, 1> result = {};
  for (const int64_t expected : {10, 50}) {
    ASSERT_TRUE(step.Run({ten}, {result}).ok());
    EXPECT_EQ(result[0], expected);
  }
  EXPECT_TRUE(IsEndOfData(step.Run({ten}, {result})));
  EXPECT_TRUE(session.Emit("fused", {{scale}}, {sum}).ok());
}

TEST_P(HostRunTest, OnlyTheBranchThatRunsTakesAnElement) {
  const Iterator low(Dataset::Range(graph, 9));
  const Iterator high(Dataset::Range(graph, 99).Skip(50));
  const Value choice = graph.Placeholder("choice", kI32, {});
  const Value flag = graph.Placeholder("flag", kBool, {});
  const auto either = [&](Value predicate) {
    return Cond(predicate, [&] { return low.Next()[0]; }, [&] { return high.Next()[0] * 2; });
  };
  const Value by_flag = either(flag);
  const Value by_data = either(choice > 0);
  const Session session = NewSession();
  EXPECT_TRUE(Matches(Unwrap(session.Run({{flag, true}}, {by_flag}))[0], int64_t{0}));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{flag, false}}, {by_flag}))[0], int64_t{100}));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{choice, 0}}, {by_data}))[0], int64_t{102}));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{choice, 1}}, {by_data}))[0], int64_t{1}));
  EXPECT_TRUE(FailsWith(session.Prepare({{choice}}, {by_data}), "unsupported-dynamic-shape",
                        "inside a branch or a loop"));
}

TEST_P(HostRunTest, ALoopTakesAnElementEachTime) {
  const Iterator iterator(Dataset::Range(graph, 5));
  const Queue seen = Queue::Fifo(graph, 9, {{"", kI64, {}}});
  const Variable total = graph.Variable("total", Tensor(int64_t{0}));
  const Value steps = While(
      {graph.Constant(0)}, [](Value i) { return i < 3; },
      [&](Value i) {
        const Value element = iterator.Next()[0];
        AssignAdd(total, element);
        seen.Enqueue({element * 10});
        return i + 1;
      })[0];
  const Session session = NewSession();
  Unwrap(session.Run({}, {steps}));
  EXPECT_TRUE(IsEndOfData(session.Run({}, {steps}).status()));
  EXPECT_TRUE(Matches(Unwrap(session.Get(total)), int64_t{3}));
  EXPECT_EQ(Take(session, seen.DequeueMany(5), 1), "0,10,20,30,40");
}

TEST_P(HostRunTest, AnEndlessLoopIsStoppedAndChangesNothing) {
  const Value limit = graph.Placeholder("limit", kF32, {});
  const Variable runs = graph.Variable("runs", 0);
  const Effect count = AssignAdd(runs, 1);
  const Value start = Print(graph.Constant(0.0F), "started");
  // An f32 cannot count to 1e9.
  const Value end =
      While({start}, [&](Value x) { return x < limit; }, [](Value x) { return x + 1; })[0];
  std::stop_source stop;
  const Session session(
      graph, {.engine = GetParam(), .print = [&](std::string_view) { stop.request_stop(); }});
  const absl::Status cancelled =
      session.Run({{limit, 1e9F}}, {end}, {count}, {.stop_token = stop.get_token()}).status();
  EXPECT_TRUE(FailsWith(cancelled, "cancelled") && absl::IsCancelled(cancelled));
  const RunOptions soon = {std::chrono::steady_clock::now() + std::chrono::milliseconds(30)};
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(session.Run({{limit, 1e9F}}, {end}, {count}, soon).status()));
  EXPECT_TRUE(Matches(Unwrap(session.Get(runs)), 0));
  const RunOptions later = {std::chrono::steady_clock::now() + std::chrono::hours(1)};
  EXPECT_TRUE(Matches(Unwrap(session.Run({{limit, 3.0F}}, {end}, {count}, later))[0], 3.0F));
  EXPECT_TRUE(Matches(Unwrap(session.Get(runs)), 1));
}

TEST_P(HostRunTest, AnInterruptedIteratorLosesNothing) {
  std::stop_source stop;
  const auto interrupting = [&](int64_t index) {
    if (index % 3 == 1) stop.request_stop();
    return index < 20 ? std::vector<Tensor>{index} : std::vector<Tensor>();
  };
  const Dataset numbers = Dataset::FromGenerator(graph, {{"", kI64, {}}}, interrupting);
  const Dataset dataset =
      Dataset::Zip({numbers.Shuffle(4).Map([](Value x) { return -x; }), numbers.Shard(2, 1)})
          .Batch(4);
  const Value next = Iterator(dataset).Next()[0];
  const Session unbroken = NewSession();
  const Session session = NewSession();
  int interruptions = 0;
  for (int batch = 0; batch < 3;) {
    stop = {};
    const absl::StatusOr<Fetched> out =
        session.Run({}, {next}, {}, {.stop_token = stop.get_token()});
    if (absl::IsCancelled(out.status())) {
      ++interruptions;
      continue;
    }
    EXPECT_TRUE(Matches(Unwrap(out)[0], Unwrap(unbroken.Run({}, {next}))[0]));
    ++batch;
  }
  EXPECT_GT(interruptions, 5);
}

TEST_P(HostRunTest, APipelineThatNeverGivesMeetsTheDeadline) {
  const Dataset none = Dataset::Range(graph, 3).Repeat().Filter([](Value x) { return x < 0; });
  const Session session = NewSession();
  for (const Dataset& dataset : {none, none.Prefetch()}) {
    const RunOptions soon = {std::chrono::steady_clock::now() + std::chrono::milliseconds(30)};
    EXPECT_TRUE(
        FailsWith(session.Run({}, {Iterator(dataset).Next()[0]}, {}, soon), "deadline-exceeded"));
  }
}

}  // namespace
}  // namespace sluice
