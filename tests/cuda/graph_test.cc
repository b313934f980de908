// CUDA graphs, and what crosses the bus.

#include <set>

#include "runtime/session/resolver.h"
#include "runtime/session/session_state.h"
#include "tests/cuda/gpu_test.h"

namespace sluice {
namespace {

class GpuGraph : public GpuTest {
 protected:
  // Each edge in turn is left out of the step's graphs, and the simulator must find a race.
  void ExpectEveryEdgeToBeNeeded(Value fetch, const std::vector<Endpoint>& targets = {}) {
    const auto replay = [&] {
      const Session session = OnGpu();
      Unwrap(session.Run(feeds, {fetch}, targets));
      return session.Run(feeds, {fetch}, targets).status();
    };
    const cuda_sim::Counters before = cuda_sim::ReadCounters().value();
    ASSERT_TRUE(replay().ok());
    const cuda_sim::Counters after = cuda_sim::ReadCounters().value();
    ASSERT_EQ(after.graph_instantiations - before.graph_instantiations, 1);
    ASSERT_GT(after.graph_edges - before.graph_edges, 3);
    for (int64_t edge = 1; edge <= after.graph_edges - before.graph_edges; ++edge) {
      const Simulating loss("CUDA_SIM_DROP_EDGE", edge);
      EXPECT_TRUE(FailsWith(replay(), "device-failure")) << "without edge " << edge;
    }
  }
};

TEST_F(GpuGraph, AnyEdgeThatIsMissingFailsTheRun) {
  if (!cuda_sim::ReadCounters()) GTEST_SKIP() << "only the simulator can leave an edge out";
  const Value loss = Mean(Square(Dense(Relu(Dense(In({160, 170}), 180)), 10)));
  ExpectEveryEdgeToBeNeeded(loss, {Adam(1e-3).Minimize(loss)});
  const Value image = Conv2D(Relu(Conv2D(In({2, 8, 8, 8}), 8, {3})), 8, {3});
  ExpectEveryEdgeToBeNeeded(image, {Momentum(1e-3).Minimize(Mean(Square(image)))});
  const Value x = In({2, 20, 32});
  ExpectEveryEdgeToBeNeeded(LayerNorm(x + MultiHeadAttention(x, x, 2, 16)));
}

// Independent calls of a library run side by side in a graph, with one handle.
TEST_F(GpuGraph, GivesTheBitsOfPlainLaunches) {
  options.allow_tf32 = true;
  std::vector<Endpoint> fetches;
  for (int i = 0; i < 6; ++i) {
    fetches.emplace_back(MatMul(In({40, 3000}) / 7, In({3000, 40 + (8 * i)})));
    const Value filter = In({3, 3, 16, 16});
    fetches.emplace_back(
        Gradients(Square(Convolution(In({4, 12, 12, 16}) / 7, filter)), {filter})[0]);
  }
  const Session graphed = OnGpu();
  options.cuda_graphs = false;
  const Session plain = OnGpu();
  const auto before = cuda_sim::ReadCounters();
  Unwrap(plain.Run(feeds, fetches));
  const Fetched expected = Unwrap(plain.Run(feeds, fetches));
  if (const auto after = cuda_sim::ReadCounters())
    EXPECT_EQ(after->graph_launches, before.value().graph_launches);
  for (int run = 0; run < (before ? 2 : 200); ++run)
    ASSERT_TRUE(
        std::ranges::equal(Unwrap(graphed.Run(feeds, fetches)), expected, &Tensor::IdenticalTo));
}

TEST_F(GpuGraph, ADecodingStepReplaysOneGraphAndMovesOnlyItsTokenAndLogits) {
  constexpr int64_t kWords = 50;
  const Value token = graph.Placeholder("token", kI32, {1});
  Value x = Embedding(token, kWords, 32);
  std::vector<Feed> on_host = {{token, Tensor::Vector<int32_t>({0})}};
  std::vector<Endpoint> fetches = {x};
  for (int layer = 0; layer < 3; ++layer) {
    const auto heads = [&] { return Reshape(Dense(x, 32), {2, 1, 16}); };
    const auto cached = [&] {
      const Value past = graph.Placeholder("past", kF32, {2, "past", 16});
      const Value present = Concat({past, heads()}, 1);
      on_host.push_back({past, Integers({2, 2, 16})});
      fetches.push_back(KeptOnDevice(present));
      return present;
    };
    const Value weights = Softmax(MatMul(heads(), SwapAxes(cached())));
    x = LayerNorm(x + Reshape(MatMul(weights, cached()), {1, 32}));
  }
  fetches[0] = Dense(x, kWords);

  const Session session = OnGpu();
  const Session cpu(graph);
  SessionState& state = SessionState::Of(session);
  std::vector<Feed> on_gpu = on_host;
  std::set<const Plan*> programs;
  int replayed_steps = 0;
  for (int32_t step = 0; step < 120; ++step) {
    on_gpu[0].tensor = on_host[0].tensor = Tensor::Vector<int32_t>({step * step % 50});
    const auto before = cuda_sim::ReadCounters();
    const Fetched found = Unwrap(session.Run(on_gpu, fetches));
    const auto after = cuda_sim::ReadCounters();
    const Fetched expected = Unwrap(cpu.Run(on_host, fetches));
    ASSERT_TRUE(IsNear(found[0], expected[0], 1e-4)) << step;
    programs.insert(&state.PlanFor(Resolve(state.graph(), {on_gpu, {}, fetches, {}}))->compiled());
    for (size_t i = 1; i < found.size(); ++i) {
      on_gpu[i].tensor = found[i];
      on_host[i].tensor = expected[i];
    }
    if (!before || !after || step == 0) continue;
    EXPECT_EQ(after->modules_loaded, before->modules_loaded);
    // With the token go the open sizes and the caches' addresses, and with the logits, its check.
    EXPECT_LE(after->bytes_to_device - before->bytes_to_device, 1024);
    EXPECT_LE(after->bytes_to_host - before->bytes_to_host, (kWords * 4) + 16);
    // The two launches copy the caches in and out.
    if (after->graph_launches - before->graph_launches == 1 &&
        after->graph_instantiations == before->graph_instantiations &&
        after->kernel_launches - before->kernel_launches == 2)
      ++replayed_steps;
  }
  EXPECT_EQ(programs.size(), 1);
  EXPECT_TRUE(IsNear(on_gpu[1].tensor, on_host[1].tensor, 1e-4));
  // A graph is captured anew each time that the cache has doubled.
  if (cuda_sim::ReadCounters()) EXPECT_GE(replayed_steps, 119 - (2 * 6));
}

TEST_F(GpuGraph, FeedsAndFetchesMayLieAnywhere) {
  const Session session = OnGpu();
  std::vector<Endpoint> fetches;
  std::vector<Feed> placed;
  for (const int64_t size : {3, 64, 5000, 70'000, 600'001}) {
    for (int place = 0; place < 3; ++place) {
      const Value doubled = In({size}) * 2;
      fetches.push_back(place == 1 ? KeptOnDevice(doubled) : doubled);
      Tensor& tensor = placed.emplace_back(feeds.back()).tensor;
      if (place > 0) tensor = Unwrap(place == 1 ? session.Pin(tensor) : session.ToDevice(tensor));
    }
  }
  const Fetched expected = Unwrap(Session(graph).Run(placed, fetches));
  const Fetched first = Unwrap(session.Run(placed, fetches));
  for (Feed& feed : placed) feed.tensor = Tensor::Zeros(kF32, feed.tensor.dims());
  Unwrap(session.Run(placed, fetches));
  for (size_t i = 0; i < first.size(); ++i) {
    EXPECT_EQ(first[i].device_memory() != nullptr, i % 3 == 1);
    EXPECT_TRUE(first[i].IdenticalTo(expected[i])) << i;
  }
}

TEST_F(GpuGraph, ATensorOnTheDeviceOutlivesItsSessionAndCanBeBorrowed) {
  const Value x = In({8});
  const Tensor kept = Unwrap(OnGpu().Run(feeds, {KeptOnDevice(x + 1)}))[0];
  const Session session = OnGpu();
  const auto borrow = [&](const void* address, int64_t size) {
    return session.Borrow({address, [](const void*) {}}, kF32, {size});
  };
  const Tensor borrowed = Unwrap(borrow(kept.device_memory()->address(), 8));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, borrowed}}, {x - 1}))[0], feeds[0].tensor));
  EXPECT_TRUE(
      FailsWith(borrow(kept.device_memory()->address(), 1 << 28), "bad-buffer", "ends after"));
  EXPECT_TRUE(FailsWith(borrow(kept.bytes().data(), 8), "bad-buffer", "not in a GPU's memory"));
  EXPECT_TRUE(FailsWith(borrow(nullptr, 8), "bad-buffer"));

  Tensor changed = kept;
  changed.mutable_data<float>()[0] += 1;
  EXPECT_EQ(changed.device_memory(), nullptr);
  EXPECT_EQ(changed.data<float>()[0], kept.data<float>()[0] + 1);
}

TEST_F(GpuGraph, AFeedOnAnotherGpuIsNamed) {
  if (!cuda_sim::ReadCounters()) GTEST_SKIP() << "there may be only one GPU";
  const Simulating two("CUDA_SIM_DEVICE_COUNT", 2);
  const Value x = In({8});
  const Tensor elsewhere =
      Unwrap(Session(graph, {.device = Device::kCuda, .gpu = 1}).ToDevice(feeds[0].tensor));
  const Session session = OnGpu();
  EXPECT_TRUE(
      FailsWith(session.Run({{x, elsewhere}}, {x * 2}), "bad-buffer", "`x`, f32[8], is on GPU 1"));
  EXPECT_TRUE(session.Run({{x, Unwrap(session.ToDevice(elsewhere))}}, {x * 2}).ok());
}

TEST_F(GpuGraph, AShapeThatDependsOnDataLeavesTheVariablesOnTheDevice) {
  const Value x = In({4, 200});
  const Value rows = Cond(Sum(x) > 0, [&] { return x; }, [&] { return Tile(x, {2, 1}); });
  const Value loss = Mean(Square(Dense(rows, 300)));
  const std::vector<Endpoint> train = {Momentum(1e-3).Minimize(loss)};
  const Session session = OnGpu();
  const Session cpu(graph);
  for (int step = 0; step < 6; ++step) {
    const std::span<const Endpoint> targets = std::span(train).first(step / 3);
    const auto before = cuda_sim::ReadCounters();
    EXPECT_TRUE(IsNear(Unwrap(session.Run(feeds, {loss}, targets))[0],
                       Unwrap(cpu.Run(feeds, {loss}, targets))[0], 1e-4));
    const auto after = cuda_sim::ReadCounters();
    if (!before || !after || step % 3 == 0) continue;
    EXPECT_LT(after->bytes_to_device - before->bytes_to_device, 200 * 300);
    EXPECT_LT(after->bytes_to_host - before->bytes_to_host, 200 * 300);
  }
}

TEST_F(GpuGraph, LongOpenAxesAreReducedSortedAndScattered) {
  const Value x = graph.Placeholder("x", kF32, {"n", 3});
  const Value bins = Cast(Abs(Sum(x, 1)), kI32);
  const Value table = Weight({10, 3});
  const std::vector<Endpoint> fetches = {Sum(x), Max(x, 0), CumSum(x, 0), Sort(Sum(x, 1)).indices,
                                         Gradients(Square(Gather(table, bins) - x), {table})[0]};
  const Session session = OnGpu();
  const Session cpu(graph);
  for (const int64_t length : {5, 300, 9001, 2, 20'000, 1500}) {
    const std::vector<Feed> given = {{x, Integers({length, 3})}};
    const Fetched expected = Unwrap(cpu.Run(given, fetches));
    const Fetched found = Unwrap(session.Run(given, fetches));
    for (size_t i = 0; i < found.size(); ++i)
      EXPECT_TRUE(IsNear(found[i], expected[i], 0)) << length;
  }
}

}  // namespace
}  // namespace sluice
