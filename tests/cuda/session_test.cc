#include <gmock/gmock.h>

#include <cstdlib>
#include <thread>

#include "tests/cuda/gpu_test.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using GpuSession = GpuTest;

// It is older than the driver and the libraries, and so is destroyed after them.
std::optional<Session> lasting_session;

TEST_F(GpuSession, AWarmStepIsOneGraphAndMovesOnlyItsFeedsAndFetches) {
  const Value loss = Mean(Square(Dense(Relu(Dense(In({64, 300}), 400)), 10)));
  const Effect train = Adam(1e-3).Minimize(loss);
  const Session session = OnGpu();
  const Session cpu(graph);
  for (int run = 0; run < 3; ++run) {
    const auto before = cuda_sim::ReadCounters();
    EXPECT_TRUE(IsNear(Unwrap(session.Run(feeds, {loss}, {train}))[0],
                       Unwrap(cpu.Run(feeds, {loss}, {train}))[0], 1e-4));
    const auto after = cuda_sim::ReadCounters();
    if (!before || !after || run < 2) continue;
    EXPECT_EQ(after->graph_launches - before->graph_launches, 1);
    EXPECT_EQ(after->graph_instantiations, before->graph_instantiations);
    EXPECT_EQ(after->kernel_launches + after->library_calls,
              before->kernel_launches + before->library_calls);
    EXPECT_EQ(after->allocations, before->allocations);
    EXPECT_EQ(after->bytes_to_device - before->bytes_to_device, 64 * 300 * 4);
    EXPECT_LE(after->bytes_to_host - before->bytes_to_host, 256);
  }
}

TEST_F(GpuSession, TheHostAndTheDeviceSeeEachOthersWrites) {
  const Variable weights = graph.Variable("weights", Floats({1, 2}));
  const Value doubled = Exp(weights * 0) * weights * 2;  // It is derived once for each version.
  const Value x = Fed(Floats({1, 1}));
  const Value step = AssignAdd(weights, x);
  const Session session = OnGpu();
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {doubled + x}))[0], Floats({3, 5})));
  for (int run = 0; run < 3; ++run) Unwrap(session.Run(feeds, {step}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(weights)), Floats({4, 5})));
  ASSERT_TRUE(session.Set(weights, Floats({10, 20})).ok());
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {doubled}))[0], Floats({20, 40})));
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {step}))[0], Floats({11, 21})));
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {doubled}))[0], Floats({22, 42})));
}

TEST_F(GpuSession, GraphsAreCapturedAgainWhenTheArenaMoves) {
  const Value x = graph.Placeholder("x", kF32, {"n"});
  const Value y = x - Max(x);
  const Session session = OnGpu();
  for (const int64_t size : {10, 10, 10, 2'500'000, 10, 10}) {
    const Tensor result = Unwrap(session.Run({{x, Counting({size})}}, {y}))[0];
    EXPECT_EQ(result.data<float>().front(), static_cast<float>(1 - size));
    const int64_t middle = size / 2;
    EXPECT_EQ(result.data<float>()[middle], static_cast<float>(middle + 1 - size));
  }
}

TEST_F(GpuSession, ThreadsShareASessionAndOpenTheirOwn) {
  const Variable count = graph.Variable("count", Tensor(0));
  const Value step = AssignAdd(count, Fed(1));
  const Value sum = Sum(In({100, 100}));
  const Tensor expected = Unwrap(Session(graph).Run(feeds, {sum}))[0];
  const Session shared = OnGpu();
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&] {
        for (int run = 0; run < 10; ++run) {
          EXPECT_TRUE(shared.Run(feeds, {step}).ok());
          const Session own = OnGpu();
          for (const Session* session : {&shared, &own, &own})
            EXPECT_TRUE(Matches(Unwrap(session->Run(feeds, {sum}))[0], expected));
        }
      });
    }
  }
  EXPECT_TRUE(Matches(Unwrap(shared.Get(count)), 40));
}

TEST_F(GpuSession, ASpoiledCaptureFailsNoRunAndIsMadeAgain) {
  const Value step = AssignAdd(graph.Variable("count", Tensor(0)), Fed(1));
  const Session session = OnGpu();
  setenv("CUDA_SIM_SPOIL_CAPTURES", "1", /*overwrite=*/1);
  for (int run = 1; run <= 3; ++run)
    EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {step}))[0], run));
  unsetenv("CUDA_SIM_SPOIL_CAPTURES");
  const auto before = cuda_sim::ReadCounters();
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {step}))[0], 4));
  if (const auto after = cuda_sim::ReadCounters())
    EXPECT_EQ(after->graph_launches - before.value().graph_launches, 1);
}

// If it cannot, this program crashes after its last test.
TEST_F(GpuSession, ASessionMayLastUntilTheProgramExits) {
  const Value product = MatMul(In({170, 170}, kF64), In({170, 170}, kF64));
  const Value image = Convolution(In({2, 9, 9, 8}, kF16), In({3, 3, 8, 8}, kF16));
  EXPECT_TRUE(lasting_session.emplace(OnGpu()).Run(feeds, {product, image}).ok());
}

TEST_F(GpuSession, TooLittleMemoryIsAStatusAndAClosedSessionKeepsNone) {
  const auto before = cuda_sim::ReadCounters();
  {
    const Value x = In({1 << 19});
    const Value table = Sin(ExpandDims(x, 0) * ExpandDims(x, 1));
    const Session session = OnGpu();
    EXPECT_TRUE(FailsWith(session.Run(feeds, {Max(MatMul(table, table))}), "out-of-memory",
                          "the GPU has too little"));
    EXPECT_TRUE(session.Run(feeds, {Sum(x)}).ok());
  }
  if (const auto after = cuda_sim::ReadCounters())
    EXPECT_EQ(after->live_allocations, before.value().live_allocations);
}

TEST_F(GpuSession, ANanIsTracedAndTheStepUndone) {
  const Variable weights = graph.Variable("weights", Floats({1, 2}));
  const Value step = AssignAdd(weights, Log(Fed(Floats({1, -1}))));
  const Session session(graph, {.check_numerics = true, .device = Device::kCuda});
  EXPECT_EQ(session.Run(feeds, {step}).status().message(),
            Session(graph, {.check_numerics = true}).Run(feeds, {step}).status().message());
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {weights * 1}))[0], Floats({1, 2})));
}

TEST_F(GpuSession, ACheckpointHoldsWhatIsOnTheDevice) {
  const Value loss = Mean(Square(Dense(In({8, 30}), 20)));
  const Effect train = Adam(0.01).Minimize(loss);
  const auto after_steps = [&](const Session& session) {
    for (int step = 0; step < 3; ++step) Unwrap(session.Run(feeds, {}, {train}));
    return Unwrap(session.Run(feeds, {loss}))[0];
  };
  const ScratchFolder folder;
  const Session session = OnGpu();
  after_steps(session);
  ASSERT_TRUE(SaveCheckpoint(session, folder / "saved").ok());
  const Tensor expected = after_steps(session);
  for (const Session& other : {session, OnGpu(), Session(graph)}) {
    Unwrap(RestoreCheckpoint(other, folder / "saved"));
    EXPECT_TRUE(IsNear(after_steps(other), expected, 1e-5));
  }
}

TEST_F(GpuSession, AProfileMarksWhatRanOnTheHost) {
  const auto on_host = [&](Value value) {
    std::vector<std::string> nodes;
    const std::vector<KernelProfile> rows = Unwrap(OnGpu().Profile(2, feeds, {value}));
    for (const KernelProfile& row : rows) {
      EXPECT_EQ(row.location.file, __FILE__) << row.kind;
      if (row.kind == "host") nodes.insert(nodes.end(), row.nodes.begin(), row.nodes.end());
    }
    EXPECT_GT(rows.size(), nodes.size());
    return nodes;
  };
  const Value x = In({20});
  EXPECT_THAT(on_host(Exp(x)), testing::IsEmpty());
  const Value next = Iterator(Dataset::Range(graph, 5)).Next()[0];
  EXPECT_THAT(on_host(Exp(x) * Cast(next, kF32)), testing::ElementsAre(next.name()));
  const Value either = Cond(Sum(x) > 0, [&] { return x; }, [&] { return Tile(x, {2}); });
  EXPECT_THAT(on_host(Gradients(Exp(either), {x})[0]), testing::ElementsAre(either.name()));
}

TEST_F(GpuSession, AGpuThatIsNotThereIsNeverIgnored) {
  const Value x = In({2});
  EXPECT_TRUE(FailsWith(Session(graph, {.device = Device::kCuda, .gpu = 99}).Run(feeds, {x}),
                        "no-device", "no GPU 99"));
  EXPECT_TRUE(FailsWith(
      Session(graph, {.engine = Engine::kReference, .device = Device::kCuda}).Run(feeds, {x}),
      "invalid-argument"));
}

}  // namespace
}  // namespace sluice
