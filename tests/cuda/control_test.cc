#include <gmock/gmock.h>

#include <latch>
#include <thread>

#include "tests/cuda/gpu_test.h"

namespace sluice {
namespace {

class GpuControl : public GpuTest {
 protected:
  // A recurrent network, and the gradient of its weights.
  std::vector<Value> Recur(const Operand& steps) {
    const Value inputs = In({40, 3, 16}, kF64);
    const Value weights = In({16, 16}, kF64) / 16;
    const Value last = While(
        {Fed(Tensor::Zeros(kF64, {3, 16})), 0}, [&](Value, Value i) { return i < steps; },
        [&](Value state, Value i) {
          return std::tuple(Tanh(MatMul(state, weights) + Gather(inputs, i)), i + 1);
        })[0];
    return {last, Gradient(Sum(last), weights)};
  }
};

TEST_F(GpuControl, ACountedLoopAndItsGradientAreOneGraph) {
  const std::vector<Value> values = Recur(37);
  ExpectAsTheReference(values, 1e-12);
  const Session session = OnGpu();
  for (int run = 0; run < 2; ++run) Unwrap(session.Run(feeds, {values[1]}));
  const auto before = cuda_sim::ReadCounters();
  Unwrap(session.Run(feeds, {values[1]}));
  if (const auto after = cuda_sim::ReadCounters()) {
    EXPECT_EQ(after->graph_launches - before.value().graph_launches, 1);
    EXPECT_EQ(after->synchronizations - before.value().synchronizations, 1);
  }
}

TEST_F(GpuControl, ALoopThatDataEndsHasATapeThatGrows) {
  for (const int steps : {0, 1, 37})
    ExpectAsTheReference(Recur(Sum(Fed(Ints({steps, 0, 0})))), 1e-12);
}

TEST_F(GpuControl, ACountedLoopThatRunsOffItsInputNamesTheIteration) {
  const Value last = Recur(43)[0];
  const absl::Status expected = Session(graph).Run(feeds, {last}).status();
  EXPECT_TRUE(FailsWith(expected, "index-out-of-range"));
  const Session session = OnGpu();
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(session.Run(feeds, {last}).status().message(), expected.message());
}

TEST_F(GpuControl, LoopsAndBranchesNest) {
  const auto halve_if_large = [](Value x) {
    return Cond(Sum(x) > 100, [&] { return x / 2; }, [&] { return x + 3; });
  };
  const auto repeat = [](Value start, int count, const std::function<Value(Value)>& body) {
    return While(
        {start, 0}, [&](Value, Value i) { return i < count; },
        [&](Value x, Value i) { return std::tuple(body(x) + Cast(i, kF32), i + 1); })[0];
  };
  const Value x = In({9});
  const auto counted = [&](Value y) { return repeat(y, 3, [](Value z) { return -z; }); };
  ExpectAsTheReference(
      {repeat(x, 4, counted), repeat(x, 5, [&](Value y) { return halve_if_large(counted(y)); })});
}

// Both loops have the same table of counts, and each iteration swaps what it carries.
TEST_F(GpuControl, CountedLoopsOfOneLengthKeepTheirOwnCounts) {
  const Value rows = In({9, 5}, kF64);
  const auto inner = [&](Value start, Value i) {
    return While(
        {start, start * 2, 0}, [](Value, Value, Value j) { return j < 3; },
        [&](Value a, Value b, Value j) {
          return std::tuple(b, Tanh(a * Gather(rows, (i * 3) + j)) + Cast(i - j, kF64), j + 1);
        })[0];
  };
  const Value last = While(
      {In({5}, kF64), 0}, [](Value, Value i) { return i < 3; },
      [&](Value x, Value i) { return std::tuple(inner(x, i), i + 1); })[0];
  ExpectAsTheReference({last, Gradient(Sum(last), rows)}, 1e-12);
}

TEST_F(GpuControl, ALoopWithNoEndMeetsItsDeadline) {
  const Value x =
      While({In({4})}, [](Value y) { return Max(y) < 100; }, [](Value y) { return -y; })[0];
  const Session session = OnGpu();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  EXPECT_TRUE(FailsWith(session.Run(feeds, {x}, {}, {.deadline = deadline}), "deadline-exceeded"));
  EXPECT_TRUE(session.Run(feeds, {feeds[0].endpoint}).ok());
}

TEST_F(GpuControl, ARunThatWaitsForItsTurnMeetsItsDeadline) {
  using namespace std::chrono_literals;
  const Value x = In({4});
  const Value endless = While(
      {Print(x, "start")}, [](Value y) { return Max(y) < 100; }, [](Value y) { return -y; })[0];
  const Value sum = Sum(x);
  std::latch has_started(1);
  const Session session(
      graph, {.print = [&](auto) { has_started.count_down(); }, .device = Device::kCuda});
  Unwrap(session.Run(feeds, {sum}));
  const std::jthread holder([&](const std::stop_token& stop) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    EXPECT_TRUE(
        FailsWith(session.Run(feeds, {endless}, {}, {.deadline = deadline, .stop_token = stop}),
                  "cancelled"));
  });
  has_started.wait();
  const auto deadline = std::chrono::steady_clock::now() + 100ms;
  EXPECT_TRUE(
      FailsWith(session.Run(feeds, {sum}, {}, {.deadline = deadline}), "deadline-exceeded"));
}

TEST_F(GpuControl, LinesArePrintedInOrder) {
  const Value x =
      While({Fed(0)}, [](Value i) { return i < 3; }, [](Value i) { return Print(i, "at") + 1; })[0];
  std::vector<std::string> expected;
  Unwrap(
      Session(graph, {.print = [&](auto line) { expected.emplace_back(line); }}).Run(feeds, {x}));
  std::vector<std::string> lines;
  Unwrap(Session(graph,
                 {.print = [&](auto line) { lines.emplace_back(line); }, .device = Device::kCuda})
             .Run(feeds, {x}));
  EXPECT_THAT(lines, testing::AllOf(testing::SizeIs(3), testing::Eq(expected)));
}

TEST_F(GpuControl, AFailedCheckChangesNoVariableHoweverLargeItsData) {
  for (const int64_t count : {5, 30'000}) {
    const Variable total = graph.Variable("total", Tensor(0.0F));
    const Value indices = graph.Placeholder("indices", kI32, {count});
    const Value step = AssignAdd(total, Sum(Gather(Floats({1, 1, 1}), indices)));
    const Tensor good = Integers({count}, kI32, 0, 2);
    Tensor bad = good;
    bad.mutable_data<int32_t>()[count - 2] = 3;
    const absl::Status expected = Session(graph).Run({{indices, bad}}, {step}).status();
    EXPECT_TRUE(FailsWith(expected, "index-out-of-range"));
    const Session session = OnGpu();
    for (int run = 1; run <= 3; ++run) {
      EXPECT_EQ(session.Run({{indices, bad}}, {step}).status().message(), expected.message());
      Unwrap(session.Run({{indices, good}}, {step}));
      EXPECT_TRUE(Matches(Unwrap(session.Get(total)), static_cast<float>(run * count)));
    }
  }
}

}  // namespace
}  // namespace sluice
