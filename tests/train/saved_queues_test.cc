// Checkpoints of sessions with queues, and with runs that are waiting for them.

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using Numbers = std::vector<int64_t>;

Numbers Span(int64_t first, int64_t end) {
  Numbers numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

// Up to `most`, or to the end.
Numbers Take(const Session& session, Value next, int64_t most = 10000) {
  Numbers numbers;
  while (std::ssize(numbers) < most) {
    const absl::StatusOr<Fetched> fetched = session.Run({}, {next});
    if (IsEndOfData(fetched.status())) break;
    numbers.push_back(Unwrap(fetched)[0].item<int64_t>());
  }
  return numbers;
}

class SavedQueuesTest : public testing::Test {
 public:
  Queue Fifo(int64_t capacity) const { return Queue::Fifo(graph, capacity, {{"", kI64, {}}}); }
  Session NewSession() const { return Session(graph, {.threads = 1}); }
  void Save(const Session& session) const { ASSERT_TRUE(SaveCheckpoint(session, file).ok()); }
  Session Restored() const {
    Session session = NewSession();
    Unwrap(RestoreCheckpoint(session, file));
    return session;
  }
  static void AwaitTaken(const Session& session, const Iterator& iterator, int64_t count) {
    while (Unwrap(session.GetPosition(iterator)).data<int64_t>()[2] < count)
      std::this_thread::yield();
  }

  ScratchFolder folder;
  std::filesystem::path file = folder / "saved.safetensors";
  Graph graph;
};

TEST_F(SavedQueuesTest, ElementsOfAnyShapeComeBackAndAClosedQueueIsClosed) {
  const Queue queue = Queue::Fifo(graph, 9, {{"row", kF32, {-1}}, {"flag", kBool, {}}});
  const Value row = graph.Placeholder("row", kF32, {-1});
  const Effect put = queue.Enqueue({row, true});
  const Features next = queue.Dequeue();
  const Session session = NewSession();
  for (const int64_t size : {2, 0, 3}) Unwrap(session.Run({{row, Counting({size})}}, {}, {put}));
  Unwrap(session.Run({}, {}, {queue.Close()}));
  Save(session);

  const Session restored = Restored();
  for (const int64_t size : {2, 0, 3}) {
    const Fetched element = Unwrap(restored.Run({}, {next[0], next[1]}));
    EXPECT_TRUE(Matches(element[0], Counting({size})));
    EXPECT_TRUE(Matches(element[1], true));
  }
  EXPECT_TRUE(IsEndOfData(restored.Run({}, {next[0]}).status()));
  EXPECT_TRUE(FailsWith(restored.Run({{row, Counting({1})}}, {}, {put}), "enqueue-after-close",
                        "when the checkpoint was saved"));

  Graph changed;
  Queue::Fifo(changed, 9, {{"row", kF32, {2}}, {"flag", kBool, {}}});
  EXPECT_TRUE(
      FailsWith(RestoreCheckpoint(Session(changed), file), "checkpoint-mismatch", "f32[0]"));
  Unwrap(RestoreCheckpoint(Session(changed), file, {.positions = false}));

  const Safetensors whole = {Unwrap(ReadSafetensors(file)).tensors};
  for (const Tensor& shapes : {Longs({1, 2, 1, 0, 1, 4}), Longs({1, 5}), Longs({9}), Ints({0})}) {
    Safetensors edited = whole;
    edited.tensors.at("sluice:shapes:0:queue_1") = shapes;
    ASSERT_TRUE(WriteSafetensors(file, edited).ok());
    EXPECT_TRUE(FailsWith(RestoreCheckpoint(restored, file), "invalid-file", "malformed"));
  }
}

TEST_F(SavedQueuesTest, AShufflingQueueGoesOnInTheSameOrder) {
  const Queue queue = Queue::Shuffling(graph, 30, {{"", kI64, {}}});
  const Value next = queue.Dequeue()[0];
  const Session session = NewSession();
  Unwrap(session.Run({}, {}, {queue.EnqueueMany({Counting({30}, kI64)})}));
  Take(session, next, 10);
  Save(session);
  EXPECT_EQ(Take(Restored(), next, 20), Take(session, next, 20));
}

TEST_F(SavedQueuesTest, WhatAProducerHasInHandIsNotLostWhetherItWaitsOrIsStopped) {
  const Dataset numbers = Dataset::Range(graph, 40).Prefetch(3);
  const Variable count = graph.Variable("count", 0);
  for (const int kind : {0, 1, 2, 3}) {
    const Queue queue = Fifo(5);
    const Iterator iterator(kind == 1 ? numbers.Batch(4) : numbers);
    const Value x = iterator.Next()[0];
    const auto in_a_branch = [&] { return queue.Enqueue({x}).value(); };
    const Effect put = [&]() -> Effect {
      if (kind == 0) return queue.Enqueue({x});
      if (kind == 1) return queue.EnqueueMany({x});
      if (kind == 2) return queue.Enqueue({After({AssignAdd(count, 1)}, x)});
      return Cond(x >= 0, in_a_branch, [&] { return x < 0; });
    }();
    const Value next = queue.Dequeue()[0];
    for (const bool stops : {false, true}) {
      SCOPED_TRACE(testing::Message() << kind << " " << stops);
      {
        const Session session = NewSession();
        QueueRunner runner(session, queue, {put});
        EXPECT_EQ(Take(session, next, 10), Span(0, 10));
        AwaitTaken(session, iterator, kind == 1 ? 4 : 16);
        if (stops) EXPECT_TRUE(runner.Stop().ok());
        Save(session);
        if (!stops) EXPECT_EQ(Take(session, next), Span(10, 40));
      }
      const Session restored = Restored();
      const QueueRunner runner(restored, queue, {put});
      EXPECT_EQ(Take(restored, next), Span(10, 40));
      if (kind == 2) EXPECT_TRUE(Matches(Unwrap(restored.Get(count)), 40));
    }
  }
}

TEST_F(SavedQueuesTest, ARestoreReplacesWhatARunningProducerHasInHand) {
  const Queue queue = Fifo(5);
  const Iterator iterator(Dataset::Range(graph, 40));
  const Value next = queue.Dequeue()[0];
  const Session session = NewSession();
  const QueueRunner runner(session, queue, {queue.Enqueue(iterator.Next())});
  Take(session, next, 3);
  Save(session);
  Take(session, next, 10);
  AwaitTaken(session, iterator, 19);
  Unwrap(RestoreCheckpoint(session, file));
  EXPECT_EQ(Take(session, next), Span(3, 40));
}

TEST_F(SavedQueuesTest, AFinishedRunnersQueueEndsUnlessANewRunnerHasMore) {
  const Queue queue = Fifo(9);
  const Value count = graph.Placeholder("count", kI64, {});
  const Iterator iterator(Dataset::Range(graph, count));
  const Effect put = queue.Enqueue(iterator.Next());
  const Value next = queue.Dequeue()[0];
  const Session session = NewSession();
  Unwrap(session.Run({{count, int64_t{3}}}, {}, {iterator.initializer()}));
  EXPECT_TRUE(QueueRunner(session, queue, {put}).Join().ok());
  Save(session);
  EXPECT_EQ(Take(Restored(), next), Span(0, 3));

  const Session restored = Restored();
  Unwrap(restored.Run({{count, int64_t{2}}}, {}, {iterator.initializer()}));
  const QueueRunner runner(restored, queue, {put});
  EXPECT_EQ(Take(restored, next), (Numbers{0, 1, 2, 0, 1}));
}

// Each number passes through two queues, in two copies, and is then counted by a training step.
TEST_F(SavedQueuesTest, AtAnyMomentEachElementIsInExactlyOnePlace) {
  constexpr int64_t kCount = 3000;
  const Queue first = Queue::Shuffling(graph, 7, {{"", kI64, {}}}, {.min_after_dequeue = 2});
  const Queue second = Fifo(3);
  const Value batch = Iterator(Dataset::Range(graph, kCount).Batch(5).Prefetch()).Next()[0];
  const Effect fill = Group({first.EnqueueMany({batch}), first.EnqueueMany({batch})});
  const Effect pass_on = second.EnqueueMany(first.DequeueMany(2));
  const Variable seen = graph.Variable("seen", Tensor::Zeros(kI32, {kCount}));
  const Effect step = AssignAdd(
      seen, Cast(Equal(graph.Constant(Counting({kCount}, kI64)), second.Dequeue()[0]), kI32));
  const auto run_to_the_end = [&](const Session& session) {
    const QueueRunner filling(session, first, {fill, fill});
    const QueueRunner passing(session, second, {pass_on, pass_on});
    absl::Status status;
    while (status.ok()) status = session.Run({}, {}, {step}).status();
    EXPECT_TRUE(IsEndOfData(status)) << status;
    EXPECT_THAT(Unwrap(session.Get(seen)).data<int32_t>(), testing::Each(2));
  };
  constexpr int kSaves = 12;
  const Session session = NewSession();
  {
    const std::jthread trainer([&] { run_to_the_end(session); });
    for (int64_t i = 0; i < kSaves; ++i) {
      while (Unwrap(session.Get(seen)).data<int32_t>()[i * kCount / kSaves] == 0)
        std::this_thread::yield();
      ASSERT_TRUE(SaveCheckpoint(session, folder / std::to_string(i)).ok());
    }
  }
  for (int i = 0; i < kSaves; ++i) {
    Unwrap(RestoreCheckpoint(session, folder / std::to_string(i)));
    run_to_the_end(session);
  }
}

TEST_F(SavedQueuesTest, AConsumerThatWaitsForMoreHasNotUsedWhatItTook) {
  const Queue left = Fifo(5);
  const Queue right = Fifo(5);
  const Iterator iterator(Dataset::Range(graph, 9));
  const Value from_left = left.Dequeue()[0];
  const Value counted = iterator.Next()[0];
  const Value sum = from_left + counted + right.Dequeue()[0];
  const Session session = NewSession();
  Unwrap(session.Run({}, {}, {left.EnqueueMany({Longs({10, 20})})}));
  {
    const std::jthread consumer([&](const std::stop_token& stop) {
      EXPECT_TRUE(FailsWith(session.Run({}, {sum}, {}, {.stop_token = stop}), "cancelled"));
    });
    AwaitTaken(session, iterator, 1);
    Save(session);
  }
  for (const Session& each : {session, Restored()}) {
    Unwrap(each.Run({}, {}, {right.EnqueueMany({Longs({100, 200})})}));
    EXPECT_EQ(Take(each, sum, 2), (Numbers{110, 221}));
  }
}

TEST_F(SavedQueuesTest, ALongLoopThatMeetsTheEndPutsBackAllThatItTook) {
  const Iterator iterator(Dataset::Range(graph, 100).Shuffle(10));
  const Value too_many = While(
      {graph.Constant(int64_t{0})}, [](Value total) { return total >= 0; },
      [&](Value total) { return total + iterator.Next()[0]; })[0];
  const Value next = iterator.Next()[0];
  const Session session(graph, {.engine = Engine::kReference});
  EXPECT_TRUE(IsEndOfData(session.Run({}, {too_many}).status()));
  EXPECT_EQ(Take(session, next), Take(NewSession(), next));
}

}  // namespace
}  // namespace sluice
