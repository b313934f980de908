// What an input pipeline costs.
//
//   ./dev build //tools/benchmarks:input && bazel-bin/tools/benchmarks/input

#include <benchmark/benchmark.h>

#include <array>
#include <chrono>

#include "core/diagnostics/error.h"
#include "sluice/sluice.h"

namespace sluice {
namespace {

constexpr int64_t kImages = 60000;
constexpr int64_t kBatch = 128;

Tensor Bytes(const Dims& dims, int limit) {
  Tensor tensor = Tensor::Uninitialized(kU8, dims);
  int position = 0;
  for (uint8_t& element : tensor.mutable_data<uint8_t>()) element = position++ % limit;
  return tensor;
}

// Of the size of MNIST's training set, and from placeholders.
Dataset Images(Graph& graph) {
  const Value images = graph.Placeholder("images", kU8, {"rows", 28, 28, 1});
  const Value labels = graph.Placeholder("labels", kU8, {"rows"});
  return Dataset::FromSlices(graph, {images, labels})
      .WithFeeds({{images, Bytes({kImages, 28, 28, 1}, 251)}, {labels, Bytes({kImages}, 10)}})
      .Shuffle(kImages)
      .Repeat();
}

std::tuple<Value, Value> Scale(Value images, Value labels) {
  return {Cast(images, kF32) / 255, Cast(labels, kI32)};
}

// A training step of the MNIST example's model, with a pipeline and with one batch fed again and
// again. The two take turns, so that a change in the machine's speed reaches both.
void PrefetchedTrainingStep(benchmark::State& state) {
  Graph graph;
  const auto [x, y] =
      Iterator(Images(graph).Batch(kBatch).Map(Scale).Prefetch()).Next().Unpack<2>();
  Value h = x;
  for (const int64_t channels : {20, 40})
    h = MaxPool2D(Conv2D(h, channels, 5, {.activation = Relu}), 2);
  h = Flatten(h);
  for (int layer = 0; layer < 2; ++layer) h = Dropout(Dense(h, 256, {.activation = Relu}), 0.5);
  const Value loss = Mean(SoftmaxCrossEntropy(Dense(h, 10), y));
  const Effect train = Adam(0.002).Minimize(loss);

  const Session session(graph);
  const Fetched batch = Require(session.Run({}, {x, y}));
  const std::array<std::vector<Feed>, 2> feeds = {
      {{{"training", true}, {x, batch[0]}, {y, batch[1]}}, {{"training", true}}}};
  const auto time = [&](size_t kind) {
    const auto start = std::chrono::steady_clock::now();
    Require(session.Run(feeds[kind], {loss}, {train}));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  time(0);
  time(1);
  std::array<double, 2> seconds = {};
  while (state.KeepRunning()) {
    for (const size_t kind : {0, 1, 1, 0}) seconds[kind] += time(kind);
  }
  const double steps = 2 * static_cast<double>(state.iterations());
  state.counters["fed_ms"] = 1e3 * seconds[0] / steps;
  state.counters["pipeline_ms"] = 1e3 * seconds[1] / steps;
  state.counters["added_percent"] = 100 * ((seconds[1] / seconds[0]) - 1);
}

void TimeRuns(benchmark::State& state, Value fetch, int64_t elements) {
  const Session session(Graph::Of(fetch));
  Require(session.Run({}, {fetch}));
  while (state.KeepRunning()) Require(session.Run({}, {fetch}));
  state.SetItemsProcessed(state.iterations() * elements);
}

// An element, and one compiled op on it.
void SmallestStep(benchmark::State& state) {
  const Graph graph;
  TimeRuns(state, Iterator(Dataset::Range(graph, 1000).Repeat()).Next()[0] + 1, 1);
}

void ShuffledBatches(benchmark::State& state) {
  Graph graph;
  TimeRuns(state, Iterator(Images(graph).Batch(kBatch)).Next()[0], kBatch);
}

void MapOfEachImage(benchmark::State& state) {
  Graph graph;
  TimeRuns(state, Iterator(Images(graph).Map(Scale).Batch(kBatch)).Next()[0], kBatch);
}

// Up to the first batch, 5,000 steps in.
void RestoringAPosition(benchmark::State& state) {
  Graph graph;
  const Iterator iterator(Images(graph).Batch(kBatch));
  const Value next = iterator.Next()[0];
  const Session session(graph);
  for (int step = 0; step < 5000; ++step) Require(session.Run({}, {next}));
  const Tensor position = session.GetPosition(iterator).value();
  while (state.KeepRunning()) {
    if (!session.SetPosition(iterator, position).ok()) state.SkipWithError("it was refused");
    Require(session.Run({}, {next}));
  }
}

// Each iteration takes two batches, so this covers an epoch and the start of the next.
BENCHMARK(PrefetchedTrainingStep)->Iterations(250)->UseRealTime()->Unit(benchmark::kMillisecond);
BENCHMARK(SmallestStep)->Unit(benchmark::kMicrosecond);
BENCHMARK(ShuffledBatches)->Unit(benchmark::kMicrosecond);
BENCHMARK(MapOfEachImage)->Unit(benchmark::kMicrosecond);
BENCHMARK(RestoringAPosition)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace sluice

BENCHMARK_MAIN();
