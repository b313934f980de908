// Long chains, many threads and too little memory. tools/benchmarks/load.cc has what they cost.

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <functional>
#include <latch>
#include <thread>

#include "tests/support/engine_test.h"
#include "tests/support/scratch.h"

// The sanitizers' allocators end the process when they fail, unless they are told not to.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are theirs.
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1"; }
extern "C" const char* __tsan_default_options() { return "allocator_may_return_null=1"; }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace sluice {
namespace {

constexpr int64_t kMebibyte = int64_t{1} << 20;

// Even 32 bytes of stack for each link would be too many.
constexpr int kLinks = 40'000;
void OnASmallStack(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{32} * kLinks);
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(LongChainTest, NothingRecursesAlongIt) {
  OnASmallStack([] {
    const ScratchFolder folder;
    Graph graph;
    const Value x = graph.Placeholder("x", kF64, {});
    Value total = x;
    for (int link = 0; link < kLinks; ++link) total += x;
    Gradient(total.Named("total"), x).Named("slope");
    ASSERT_TRUE(Save(graph, folder / "chain.sluice").ok());

    const Session session(Unwrap(Load(folder / "chain.sluice")), {.engine = Engine::kReference});
    EXPECT_TRUE(FailsWith(session.Check({}, {"total"}), "missing-feed", "`x`"));
    const Fetched results = Unwrap(session.Run({{"x", 2.0}}, {"total", "slope"}));
    EXPECT_EQ(results[0].item<double>(), 2 * (kLinks + 1));
    EXPECT_EQ(results[1].item<double>(), kLinks + 1);
  });
}

using LoadTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(LoadTest);

TEST_P(LoadTest, EightThreadsRunWhileAnotherExtendsTheGraph) {
  constexpr int kThreads = 8;
  constexpr int kRuns = 30;
  constexpr int kStages = 6;
  const Value x = graph.Placeholder("x", kF32, {"size"});
  const Variable count = graph.Variable("count", 0);
  const Variable gain = graph.Variable("gain", 2.0F);
  const Effect step = AssignAdd(count, 1);
  Sum(x * gain).Named("stage_0");
  const Session session(
      graph, {.threads = 2, .engine = GetParam(), .warnings = {.others = WarningLevel::kAllow}});
  const ScratchFolder folder;

  std::atomic<int> stages = 1;
  std::atomic<int> runs = 0;
  std::latch start(kThreads + 1);
  const auto extend = [&] {
    start.arrive_and_wait();
    for (int stage = 1; stage < kStages; ++stage) {
      const Value before = Unwrap(graph.Find("stage_" + std::to_string(stage - 1)));
      const Variable one = graph.Variable("one", 1.0F);
      const auto add_one = [&] {
        const Value after = before + one;
        // The branch stays unfinished while some runs come and go.
        for (int seen = runs; seen < stage * kRuns; seen = runs) runs.wait(seen);
        return after;
      };
      Cond(before >= 0, add_one, [&] { return before; }).Named("stage_" + std::to_string(stage));
      ++stages;
    }
  };
  const auto run = [&](int thread) {
    start.arrive_and_wait();
    for (int i = 0; i < kRuns; ++i) {
      const int size = 1 + ((thread + i) % 2 * 300);
      const int stage = stages - 1;
      const absl::StatusOr<Fetched> results =
          session.Run({{x, Counting({size})}}, {"stage_" + std::to_string(stage)}, {step});
      EXPECT_TRUE(results.ok()) << results.status();
      if (results.ok()) EXPECT_EQ(results->at(0).item<float>(), (size * (size - 1)) + stage);
      // These look at every node.
      if (i % 10 == thread) {
        const std::string name = std::to_string(thread);
        EXPECT_TRUE(FailsWith(session.Run({}, {"stag"}), "unknown-name"));
        EXPECT_TRUE(Save(graph, folder / (name + ".sluice")).ok());
        EXPECT_TRUE(SaveCheckpoint(session, folder / (name + ".safetensors")).ok());
      }
      ++runs;
      runs.notify_all();
    }
  };
  std::vector<std::jthread> threads;
  threads.emplace_back(extend);
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(run, thread);
  threads.clear();

  EXPECT_TRUE(Matches(Unwrap(session.Get(count)), kThreads * kRuns));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, Floats({4})}}, {"stage_5"}))[0], 13.0F));
}

// Lets the address space grow by so much, which holds however freely the kernel promises memory.
class MemoryCap {
 public:
  explicit MemoryCap(int64_t room) {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit cap = {static_cast<rlim_t>((pages * getpagesize()) + room), before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_AS, &cap), 0);
  }
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;

 private:
  rlimit before_ = {};
};

TEST_P(LoadTest, RunningOutOfMemoryIsAStatusAndChangesNothing) {
  const Value x = graph.Placeholder("x", kF32, {"size"});
  const Value table = ExpandDims(x, 1) * x;
  const Value largest = Max(CumSum(table, 0));
  const Variable count = graph.Variable("count", 0);
  const Effect step = AssignAdd(count, 1);
  const Variable huge = graph.Variable("huge", kF32, {1 << 16, 1 << 16}, GlorotUniform());
  const Session session = NewSession(/*threads=*/1);
  const auto runs_small = [&] {
    return Matches(Unwrap(session.Run({{x, Floats({1, 2})}}, {largest}, {step}))[0], 6.0F);
  };
  EXPECT_TRUE(runs_small());

  const MemoryCap cap(1024 * kMebibyte);
  const Tensor many = Tensor::Zeros(kF32, {1 << 16});
  // A result, a value on the way to one, and a variable.
  for (const Value fetch : {table, largest, huge.at_start()}) {
    const absl::Status status = session.Run({{x, many}}, {fetch}, {step}).status();
    EXPECT_TRUE(FailsWith(status, "out-of-memory")) << fetch.name();
    EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
    EXPECT_TRUE(runs_small());
  }
  EXPECT_TRUE(Matches(Unwrap(session.Get(count)), 4));
}

TEST(TapeTest, ALoopThatOutgrowsMemoryFailsAndRunsAgain) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {1 << 20});
  const Value trips = graph.Placeholder("trips", kI32, {});
  const auto [count, power] = While(
      {0, x}, [&](Value i, Value) { return i < trips; },
      [&](Value i, Value y) { return std::tuple{i + 1, y * x}; });
  const Value slope = Max(Gradient(Sum(power), x));
  const Session session(graph, {.threads = 1});
  Tensor ones = Tensor::Zeros(kF32, {1 << 20});
  std::ranges::fill(ones.mutable_data<float>(), 1);
  const auto run = [&](int times) { return session.Run({{x, ones}, {trips, times}}, {slope}); };
  EXPECT_TRUE(Matches(Unwrap(run(2))[0], 3.0F));

  const MemoryCap cap(128 * kMebibyte);
  EXPECT_TRUE(FailsWith(run(1000), "out-of-memory"));
  EXPECT_TRUE(Matches(Unwrap(run(3))[0], 4.0F));
}

TEST(TapeTest, ALoopThatWritesARowTapesOnlyThatRow) {
  constexpr int kRows = 3000;
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {kRows, 64});
  const Value filled = While(
      {0, x}, [](Value i, Value) { return i < kRows - 1; },
      [](Value i, Value rows) {
        const Value at = ExpandDims(i, 0);
        return std::tuple{i + 1, Scatter(rows, at + 1, Tanh(Gather(rows, at)))};
      })[1];
  const Value slope = Max(Gradient(Sum(filled), x));
  const Session session(graph, {.threads = 1});
  ASSERT_TRUE(session.Prepare({{x}}, {slope}).ok());
  const MemoryCap cap(128 * kMebibyte);
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, Tensor::Zeros(kF32, {kRows, 64})}}, {slope}))[0],
                      float{kRows}));
}

TEST(MemoryTest, AnArenaIsGivenBackAfterABurst) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"size"});
  const Value largest = Max(CumSum(ExpandDims(x, 1) * x, 0));
  const Session session(graph, {.threads = 1});
  const auto run = [&](int64_t size) {
    return session.Run({{x, Tensor::Zeros(kF32, {size})}}, {largest}).ok();
  };
  for (const int64_t size : {8, 9, 10}) ASSERT_TRUE(run(size));
  // There is room for the burst or for the tensor, but not for both.
  const MemoryCap cap(768 * kMebibyte);
  ASSERT_TRUE(run(8000));
  for (int i = 0; i < 5000; ++i) ASSERT_TRUE(run(8));
  EXPECT_NO_THROW(Tensor::Uninitialized(kU8, {640 * kMebibyte}));
}

TEST(MemoryTest, ALargeResultThatWasDroppedServesTheNextRunAndOneThatIsHeldDoesNot) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {});
  const Value y = BroadcastTo(x, {1 << 20});
  const Session session(graph);
  const auto run = [&](float fill) { return Unwrap(session.Run({{x, fill}}, {y}))[0]; };
  const float* first = run(1).data<float>().data();
  const Tensor held = run(2);
  EXPECT_EQ(held.data<float>().data(), first);
  EXPECT_EQ(run(3).data<float>().back(), 3);
  EXPECT_EQ(held.data<float>().back(), 2);
}

TEST(MemoryTest, SavingCopiesNoVariableAndRestoringHoldsEachOnce) {
  Graph graph;
  for (int i = 0; i < 8; ++i) graph.Variable("w", kF32, {1 << 22}, UniformInitializer(0, 1));
  const ScratchFolder folder;
  const Session session(graph, {.threads = 1});
  const Session fresh(graph, {.threads = 1});
  ASSERT_TRUE(SaveCheckpoint(session, folder / "w.safetensors").ok());
  {
    const MemoryCap cap(64 * kMebibyte);
    EXPECT_TRUE(SaveCheckpoint(session, folder / "w.safetensors").ok());
  }
  const MemoryCap cap((128 + 64) * kMebibyte);
  EXPECT_TRUE(RestoreCheckpoint(fresh, folder / "w.safetensors").ok());
}

TEST(MemoryTest, AShuffleBufferTakesLittleMoreThanItsNumbers) {
  constexpr int64_t kCount = 2'000'000;
  const Graph graph;
  const Value small = Iterator(Dataset::Range(graph, 5).Shuffle(5)).Next()[0];
  const Value next = Iterator(Dataset::Range(graph, kCount).Shuffle(kCount)).Next()[0];
  const Session session(graph, {.threads = 1, .engine = Engine::kReference});
  ASSERT_TRUE(session.Run({}, {small}).ok());
  const MemoryCap cap(128 * kMebibyte);
  EXPECT_TRUE(session.Run({}, {next}).ok());
}

TEST(MemoryTest, CompilingWithTooLittleIsAStatus) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {3, 8});
  const Value y = Softmax(Erf(MatMul(SwapAxes(x), x)));
  const Session session(graph, {.threads = 1});
  const auto run = [&] { return session.Run({{x, Counting({3, 8})}}, {y}).status(); };
  for (const int64_t room : {0, 1, 4, 16}) {
    const MemoryCap cap(room * kMebibyte);
    const absl::Status status = run();
    EXPECT_TRUE(status.ok() || FailsWith(status, "out-of-memory")) << status;
  }
  EXPECT_TRUE(run().ok());
}

}  // namespace
}  // namespace sluice
