// What a server does to a session: writers among readers, deadlines, forks, small stacks, and
// exits.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>

#include "core/support/processors.h"
#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using namespace std::chrono_literals;

RunOptions Soon() { return {.deadline = std::chrono::steady_clock::now() + 20ms}; }

// While it is shut, a thread that comes to it waits.
class Gate {
 public:
  void Shut() { state_ = kShut; }
  void Pass() {
    int shut = kShut;
    if (!state_.compare_exchange_strong(shut, kHolding)) return;
    state_.notify_all();
    state_.wait(kHolding);
  }
  void AwaitArrival() const { state_.wait(kShut); }
  void Open() {
    state_ = kOpen;
    state_.notify_all();
  }

 private:
  enum : uint8_t { kOpen, kShut, kHolding };
  std::atomic<int> state_ = kOpen;
};

Gate in_compiler;
Gate in_kernel;
const CustomOp kGated("test.Gated", {.type_rule =
                                         [](absl::Span<const TensorType> inputs) {
                                           in_compiler.Pass();
                                           return inputs[0];
                                         },
                                     .kernel =
                                         [](absl::Span<const Tensor> inputs, Tensor& result) {
                                           in_kernel.Pass();
                                           std::ranges::copy(inputs[0].data<float>(),
                                                             result.mutable_data<float>().begin());
                                           return absl::OkStatus();
                                         }});

class ServerTest : public testing::Test {
 public:
  // Large enough for the thread pool.
  bool Serves(const Session& on, int64_t rows) const {
    const auto results = on.Run({{x, Counting({rows, 256})}}, {y});
    return results.ok() && results->at(0).item<float>() == static_cast<float>((rows * 256) - 1) * 2;
  }

  Graph graph;
  Value x = graph.Placeholder("x", kF32, {"rows", 256});
  Variable w = graph.Variable("w", 2.0F);
  Value y = Max(Softmax(x) * 0 + x * w);
  std::unique_ptr<Session> session = std::make_unique<Session>(graph, SessionOptions{.threads = 2});
};

TEST_F(ServerTest, AWriterGetsItsTurnAmongReadersThatNeverPause) {
  const ScratchFolder folder;
  ASSERT_TRUE(SaveCheckpoint(*session, folder / "w.safetensors").ok());
  const Effect keep = Assign(w, w * 1);
  std::latch busy(4);
  std::vector<std::jthread> readers;
  for (int i = 0; i < 4; ++i) {
    readers.emplace_back([&](const std::stop_token& stop) {
      EXPECT_TRUE(Serves(*session, 512));
      busy.count_down();
      while (!stop.stop_requested()) EXPECT_TRUE(Serves(*session, 512));
    });
  }
  busy.wait();
  for (int i = 0; i < 20; ++i) {
    EXPECT_TRUE(session->Set(w, 2.0F).ok());
    EXPECT_TRUE(RestoreCheckpoint(*session, folder / "w.safetensors").ok());
    EXPECT_TRUE(session->Run({}, {}, {keep}).ok());
  }
}

TEST_F(ServerTest, TheWaitForAVariableEndsAtTheDeadline) {
  const Value held = kGated({w * 1});
  const Effect grow = AssignAdd(w, 1);
  ASSERT_TRUE(session->Prepare({}, {}, {grow}).ok());
  in_kernel.Shut();
  const std::jthread reader([&] { EXPECT_TRUE(session->Run({}, {held}).ok()); });
  in_kernel.AwaitArrival();
  EXPECT_EQ(session->Run({}, {}, {grow}, Soon()).status().code(),
            absl::StatusCode::kDeadlineExceeded);
  EXPECT_TRUE(Serves(*session, 2));
  in_kernel.Open();
}

TEST_F(ServerTest, OneCompilationHoldsUpNeitherAnotherNorADeadline) {
  const Value slow = kGated({x});
  const auto run = [&](const RunOptions& options) {
    return session->Run({{x, Counting({3, 256})}}, {slow}, {}, options).status();
  };
  in_compiler.Shut();
  std::stop_source cancel;
  std::jthread first([&] {
    EXPECT_EQ(run({.stop_token = cancel.get_token()}).code(), absl::StatusCode::kCancelled);
  });
  in_compiler.AwaitArrival();
  EXPECT_TRUE(Serves(*session, 5));
  EXPECT_EQ(run(Soon()).code(), absl::StatusCode::kDeadlineExceeded);
  cancel.request_stop();
  first.join();
  in_compiler.Open();
  EXPECT_TRUE(run({}).ok());
}

// The status that a forked child ends with, if it does not hang.
int InChild(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

using ForkTest = ServerTest;

TEST_F(ForkTest, AChildUsesAndDestroysWhatItInherits) {
  const Value next = Iterator(Dataset::Range(graph, 100).Prefetch()).Next()[0];
  ASSERT_TRUE(Serves(*session, 512));
  ASSERT_TRUE(session->Run({}, {next}).ok());
  const auto goes_on = [&] {
    for (int64_t i = 1; i < 10; ++i) {
      if (Unwrap(session->Run({}, {next}))[0].item<int64_t>() != i) return false;
    }
    const bool serves = Serves(*session, 512) && Serves(*session, 300) && Serves(Session(graph), 7);
    session.reset();
    return serves;
  };
  EXPECT_EQ(InChild(goes_on), 0);
  EXPECT_TRUE(goes_on());
}

TEST_F(ForkTest, AChildWorksThoughOtherThreadsWereRunningAndCompiling) {
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(Serves(*session, 400) && Serves(Session(graph), 3));
  });
  for (int i = 0; i < 5; ++i)
    EXPECT_EQ(InChild([&] { return session->Set(w, 2.0F).ok() && Serves(*session, 200 + i); }), 0);
}

TEST_F(ForkTest, AllIsDoneOnTheCallersThreadIfNoOtherCanStart) {
  const Value next = Iterator(Dataset::Range(graph, 100).Prefetch()).Next()[0];
  const auto without_threads = [&] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{1} << 46);
    pthread_setattr_default_np(&attributes);
    const RunOptions patient = {.deadline = std::chrono::steady_clock::now() + 100s};
    return Serves(*session, 512) && session->Run({}, {next}, {}, patient).ok();
  };
  EXPECT_EQ(InChild(without_threads), 0);
}

TEST_F(ForkTest, AProcessMayExitWhileAThreadCompilesOrRuns) {
  for (const auto delay : {2ms, 10ms, 30ms, 100ms}) {
    const auto exits = [&]() -> bool {
      std::thread([&] {
        for (int64_t rows = 1;; ++rows) Serves(Session(graph), rows);
      }).detach();
      std::this_thread::sleep_for(delay);
      std::exit(0);  // NOLINT(concurrency-mt-unsafe): that is the point.
    };
    EXPECT_EQ(InChild(exits), 0);
  }
}

TEST(SmallStackTest, CompilesAndRuns) {
  const auto serve = [](void*) -> void* {
    Graph graph;
    const Value x = graph.Placeholder("x", kF32, {1, 16000});
    const Fetched results =
        Unwrap(Session(graph).Run({{x, Tensor::Zeros(kF32, {1, 16000})}}, {Max(Softmax(x))}));
    EXPECT_TRUE(Matches(results[0], 1.0F / 16000));
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::max<size_t>(64 << 10, PTHREAD_STACK_MIN));
  pthread_t thread = {};
  ASSERT_EQ(pthread_create(&thread, &attributes, serve, nullptr), 0);
  pthread_join(thread, nullptr);
}

TEST(QuotaTest, IsTheLeastOfAGroupAndThoseAboveIt) {
  const ScratchFolder root;
  for (const char* name : {"proc/self", "sys/fs/cgroup/pods/mine", "sys/fs/cgroup/cpu,cpuacct"})
    std::filesystem::create_directories(root / name);
  EXPECT_EQ(ProcessorQuota(root.path().c_str()), 0);
  root.Write("proc/self/cgroup", "0::/pods/mine\n");
  root.Write("sys/fs/cgroup/pods/mine/cpu.max", "max 100000\n");
  EXPECT_EQ(ProcessorQuota(root.path().c_str()), 0);
  root.Write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(ProcessorQuota(root.path().c_str()), 3);

  root.Write("proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  EXPECT_EQ(ProcessorQuota(root.path().c_str()), 2);
}

}  // namespace
}  // namespace sluice
