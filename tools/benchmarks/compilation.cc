// What compiling costs: sizes that are new to a session, and a model of ten times the layers.
//
//   ./dev build //tools/benchmarks:compilation && bazel-bin/tools/benchmarks/compilation
//
// A kernel that is in a cache costs next to nothing, so each case runs once, and none is on disk.

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdlib>

#include "core/diagnostics/error.h"
#include "sluice/sluice.h"

namespace sluice {
namespace {

Tensor Ramp(const Dims& dims, float scale) {
  Tensor tensor = Tensor::Uninitialized(kF32, dims);
  int position = 0;
  for (float& element : tensor.mutable_data<float>())
    element = static_cast<float>((position++ % 251) - 125) / 125 * scale;
  return tensor;
}

Value Affine(Value x, int64_t outputs) {
  return MatMul(x, Ramp({x.shape()[-1].size(), outputs}, 0.05F)) + Ramp({outputs}, 0.1F);
}

Value Encoder(Value x, int64_t layers) {
  constexpr int64_t kHead = 32;
  const int64_t steps = x.shape()[1].size();
  const int64_t width = x.shape()[2].size();
  const auto heads = [&](const Dims& order) {
    return Transpose(Reshape(Affine(x, width), {-1, steps, width / kHead, kHead}), order);
  };
  const auto normalized = [&](Value y) {
    return LayerNormalization(y, Ramp({width}, 1), Ramp({width}, 1));
  };
  for (int64_t layer = 0; layer < layers; ++layer) {
    const Value scores = Softmax(MatMul(heads({0, 2, 1, 3}), heads({0, 2, 3, 1})) * 0.18);
    const Value mixed = Transpose(MatMul(scores, heads({0, 2, 1, 3})), {0, 2, 1, 3});
    x = normalized(x + Affine(Reshape(mixed, {-1, steps, width}), width));
    x = normalized(x + Affine(Gelu(Affine(x, 4 * width)), width));
  }
  return x;
}

class Model {
 public:
  Model(Dims row, const std::function<Value(Value)>& layers) : dims_(std::move(row)) {
    dims_.insert(dims_.begin(), -1);
    x_ = graph_.Placeholder("x", kF32, dims_);
    y_ = layers(x_);
  }

  double SecondsFor(int64_t batch) {
    dims_[0] = batch;
    const Tensor input = Ramp(dims_, 1);
    const auto start = std::chrono::steady_clock::now();
    Require(session_.Run({{x_, input}}, {y_}));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  Dims dims_;
  Graph graph_;
  Session session_{graph_};
  Value x_;
  Value y_;
};

// Its time is that of twenty new lengths. `against_seen` divides that by their time when seen
// again.
void NewLengths(benchmark::State& state, bool trains) {
  Graph graph;
  const Value words = graph.Placeholder("words", kI32, {"batch", "time"});
  Value h = Embedding(words, 1000, 128);
  for (int layer = 0; layer < 2; ++layer) {
    h = LayerNorm(h + MultiHeadAttention(h, h, 4, 32, {.causal = true}));
    h = LayerNorm(h + Dense(Gelu(Dense(h, 512)), 128));
  }
  const Value loss = Mean(SoftmaxCrossEntropy(Dense(h, 1000), words));
  std::vector<Endpoint> targets;
  if (trains) targets.emplace_back(Adam(1e-3).Minimize(loss));
  const Session session(graph);
  const auto seconds_for = [&](int64_t first, int64_t count) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t length = first; length < first + (3 * count); length += 3)
      Require(session.Run({{words, Tensor::Zeros(kI32, {4, length})}}, {loss}, targets));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  seconds_for(30, 3);
  while (state.KeepRunning()) {
    const double fresh = seconds_for(20, 20);
    state.SetIterationTime(fresh);
    state.counters["against_seen"] = fresh / seconds_for(20, 20);
  }
}

// The kernels are compiled beforehand, so that they do not hide how the rest grows.
void Layers(benchmark::State& state) {
  const Dims row = {8, 64};
  Model(row, [](Value x) { return Encoder(x, 2); }).SecondsFor(1);
  Model model(row, [&](Value x) { return Encoder(x, state.range(0)); });
  while (state.KeepRunning()) state.SetIterationTime(model.SecondsFor(1));
}

void Once(benchmark::internal::Benchmark* benchmark) {
  benchmark->Iterations(1)->UseManualTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(NewLengths, inference, false)->Apply(Once);
BENCHMARK_CAPTURE(NewLengths, training, true)->Apply(Once);
BENCHMARK(Layers)->Arg(10)->Arg(100)->Arg(1000)->Apply(Once);

}  // namespace
}  // namespace sluice

int main(int argc, char** argv) {
  setenv("SLUICE_CACHE_DIR", "", /*replace=*/1);
  benchmark::Initialize(&argc, argv);
  return benchmark::RunSpecifiedBenchmarks() > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
