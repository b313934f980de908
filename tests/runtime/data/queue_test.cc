#include <gmock/gmock.h>

#include <set>
#include <thread>

#include "absl/strings/str_split.h"
#include "tests/runtime/data/elements.h"

namespace sluice {
namespace {

using testing::HasSubstr;

class QueueTest : public testing::Test {
 public:
  Queue Numbers(int64_t capacity) const { return Queue::Fifo(graph, capacity, {{"", kI64, {}}}); }
  void Do(const Effect& effect) const { Unwrap(session.Run({}, {}, {effect})); }
  void AwaitSize(const Queue& queue, int size) const {
    const Value now = queue.Size();
    while (Unwrap(session.Run({}, {now}))[0].item<int32_t>() != size) std::this_thread::yield();
  }

  Graph graph;
  Session session{graph};
};

RunOptions Soon() { return {std::chrono::steady_clock::now() + std::chrono::milliseconds(20)}; }

std::string TextOf(const absl::Status& status) { return std::string(status.message()); }

TEST_F(QueueTest, ElementsComeInOrderAndClosingDiscardsNone) {
  const Queue queue = Queue::Fifo(graph, 9, {{"row", kI32, {2}}, {"label", kI64, {}}});
  const Value row = graph.Placeholder("row", kI32, {2});
  const Effect put = queue.Enqueue({{"label", 7}, {"row", row}});
  Tensor reused = Ints({0, 0});
  const std::span memory = reused.mutable_data<int32_t>();
  for (memory[0] = 1; memory[0] < 3; ++memory[0]) Unwrap(session.Run({{row, reused}}, {}, {put}));
  Do(queue.EnqueueMany({Counting({3, 2}, kI32), Longs({1, 2, 3})}));
  Do(queue.Close());
  EXPECT_EQ(Take(session, Features({queue.Size(), queue.IsClosed()}), 1), "5|true");
  EXPECT_EQ(Take(session, queue.Dequeue(), 1), "1,0|7");
  const Features three = queue.DequeueMany(3);
  EXPECT_EQ(ToString(three["row"].shape()), "[3, 2]");
  EXPECT_EQ(Take(session, three), "2,0,0,1,2,3|7,1,2");

  const absl::Status end = session.Run({}, {three[0]}).status();
  EXPECT_TRUE(FailsWith(end, "closed-queue", "3 elements were asked for, and it has 1"));
  EXPECT_TRUE(IsEndOfData(end));
  EXPECT_THAT(TextOf(end), HasSubstr("`close_queue_1`: closed it"));
  EXPECT_EQ(Take(session, queue.DequeueUpTo(3)), "4,5|3");
  EXPECT_TRUE(FailsWith(session.Run({{row, reused}}, {}, {put}), "enqueue-after-close"));
}

TEST_F(QueueTest, AProducerWaitsForRoomAndABatchMayExceedTheCapacity) {
  const Queue queue = Numbers(2);
  const Effect put = queue.EnqueueMany({Counting({7}, kI64)});
  const std::jthread producer([&] { Do(put); });
  AwaitSize(queue, 2);
  Do(queue.Close());  // The enqueue that waits goes on.
  EXPECT_EQ(Take(session, queue.DequeueUpTo(5)), "0,1,2,3,4 5,6");
}

TEST_F(QueueTest, ClosingMayCancelTheEnqueuesThatWait) {
  const Queue queue = Numbers(2);
  const Effect put = queue.EnqueueMany({Counting({7}, kI64)});
  const std::jthread producer(
      [&] { EXPECT_TRUE(FailsWith(session.Run({}, {}, {put}), "enqueue-after-close", "waited")); });
  AwaitSize(queue, 2);
  Do(queue.Close({.cancel_waiting_enqueues = true}));
  EXPECT_EQ(Take(session, queue.Dequeue()), "0 1");
}

TEST_F(QueueTest, AShufflingQueueKeepsSomeBehindUntilItIsClosed) {
  const Queue queue = Queue::Shuffling(graph, 30, {{"", kI64, {}}}, {.min_after_dequeue = 10});
  const Features next = queue.Dequeue();
  Do(queue.EnqueueMany({Counting({30}, kI64)}));
  std::string all = Take(session, next, 20);
  EXPECT_TRUE(FailsWith(session.Run({}, {next[0]}, {}, Soon()), "deadline-exceeded"));
  Do(queue.Close());
  all += " " + Take(session, next);
  const std::string ordered = ElementsOf(Dataset::Range(graph, 30));
  EXPECT_NE(all, ordered);
  EXPECT_EQ(std::multiset<std::string>(absl::StrSplit(all, ' ')),
            std::multiset<std::string>(absl::StrSplit(ordered, ' ')));
}

TEST_F(QueueTest, ARunThatWaitsHoldsNoVariableAndChangesNoneIfItIsCancelled) {
  const Variable total = graph.Variable("total", Tensor(int64_t{0}));
  for (const bool in_a_branch : {false, true}) {
    const Queue queue = Numbers(1);
    const auto add = [&] { return AssignAdd(total, Sum(queue.DequeueMany(4)[0])); };
    const Value step = in_a_branch ? Cond(total >= 0, add, [&] { return total + 0; }) : add();
    std::stop_source stop;
    {
      const std::jthread consumer([&] {
        EXPECT_TRUE(FailsWith(session.Run({}, {step}, {}, {.stop_token = stop.get_token()}),
                              "cancelled", "4 elements were asked for, and it has 3"));
      });
      Do(queue.EnqueueMany({Longs({1, 2, 3})}));  // It has room only once the consumer waits.
      EXPECT_TRUE(session.Set(total, int64_t{100}).ok());
      stop.request_stop();
    }
    const Effect put = queue.Enqueue({4});
    const std::jthread producer([&] { Do(put); });
    EXPECT_TRUE(Matches(Unwrap(session.Run({}, {step}))[0], int64_t{110}));
  }
}

TEST_F(QueueTest, ProducersThatWriteVariablesLoseNoWrite) {
  const Variable count = graph.Variable("count", Tensor(int64_t{0}));
  const Queue queue = Numbers(3);
  const Effect put = queue.Enqueue({AssignAdd(count, 1)});
  std::set<std::string> seen;
  QueueRunner runner(session, queue, {put, put, put});
  for (const auto number : absl::StrSplit(Take(session, queue.Dequeue(), 200), ' '))
    EXPECT_TRUE(seen.emplace(number).second);
  AwaitSize(queue, 3);
  EXPECT_TRUE(runner.Stop().ok());
  EXPECT_TRUE(Matches(Unwrap(session.Get(count)), int64_t{203}));
  EXPECT_TRUE(FailsWith(session.Run({}, {}, {put}), "enqueue-after-close"));
  EXPECT_TRUE(Matches(Unwrap(session.Get(count)), int64_t{203}));
}

TEST_F(QueueTest, AWriteThatWouldBeLostFailsTheRun) {
  const Variable count = graph.Variable("count", Tensor(int64_t{0}));
  const Queue queue = Numbers(1);
  const Value step = After({queue.EnqueueMany({BroadcastTo(AssignAdd(count, 1), {2})})}, count + 0);
  const std::jthread producer(
      [&] { EXPECT_TRUE(FailsWith(session.Run({}, {step}), "concurrent-write", "`count`")); });
  AwaitSize(queue, 1);
  EXPECT_TRUE(session.Set(count, int64_t{5}).ok());
  EXPECT_EQ(Take(session, queue.Dequeue(), 2), "1 1");
}

TEST_F(QueueTest, ARunnerClosesItsQueueAtTheEndOfTheData) {
  const Queue queue = Numbers(2);
  QueueRunner runner(session, queue, {queue.Enqueue(Iterator(Dataset::Range(graph, 5)).Next())});
  EXPECT_EQ(Take(session, queue.DequeueUpTo(2)), "0,1 2,3 4");
  EXPECT_TRUE(runner.Join().ok());
}

TEST_F(QueueTest, AProducersFailureIsTheFirstCause) {
  const Value quotient = 6 / (3 - Iterator(Dataset::Range(graph, 9)).Next()[0]);
  const Queue queue = Numbers(1);
  QueueRunner runner(session, queue, {queue.Enqueue({quotient})});
  const Features pair = queue.DequeueMany(2);
  EXPECT_EQ(Take(session, pair, 1), "2,3");
  const absl::Status status = session.Run({}, {pair[0]}).status();
  EXPECT_EQ(CodesOf(status), "division-by-zero closed-queue");
  EXPECT_FALSE(IsEndOfData(status));
  EXPECT_TRUE(FailsWith(runner.Join(), "division-by-zero"));
}

TEST_F(QueueTest, SoIsThatOfAProducerWithNoRunnerUnlessItRecovers) {
  const Value x = graph.Placeholder("x", kI64, {});
  for (const bool recovers : {false, true}) {
    const Queue queue = Numbers(1);
    const Effect put = queue.Enqueue({x});
    const Value pair = queue.DequeueMany(2)[0];
    EXPECT_TRUE(FailsWith(session.Run({}, {}, {put}), "missing-feed"));
    if (recovers) Unwrap(session.Run({{x, int64_t{1}}}, {}, {put}));
    Do(queue.Close());
    EXPECT_EQ(CodesOf(session.Run({}, {pair}).status()),
              recovers ? "closed-queue" : "missing-feed closed-queue");
  }
}

TEST_F(QueueTest, ElementsMustFit) {
  const Queue queue = Queue::Fifo(graph, 9, {{"a", kI32, {2}}, {"b", kI32, {}}});
  const Value open = graph.Placeholder("open", kI32, {-1});
  const auto run = [&](const Effect& put) { return session.Run({{open, Ints({1})}}, {}, {put}); };
  EXPECT_TRUE(FailsWith(run(queue.Enqueue({open, 1})), "shape-mismatch", "`a` of an element"));
  EXPECT_TRUE(FailsWith(run(queue.Enqueue({Floats({1, 2}), 1})), "type-mismatch"));
  EXPECT_TRUE(FailsWith(run(queue.Enqueue({{"a", open}, {"c", 1}})), "invalid-argument", "`c`"));
  EXPECT_TRUE(FailsWith(run(queue.EnqueueMany({Counting({2, 2}, kI32), open})), "shape-mismatch",
                        "`a` has 2 rows, but `b` has 1"));
  EXPECT_TRUE(FailsWith(session.Run({}, {queue.DequeueMany(-2)[0]}), "invalid-argument"));
  EXPECT_TRUE(FailsWith(session.Run({}, {Numbers(0).Size()}), "invalid-argument", "capacity"));
  EXPECT_EQ(Take(session, Features({queue.Size()}), 1), "0");
}

}  // namespace
}  // namespace sluice
