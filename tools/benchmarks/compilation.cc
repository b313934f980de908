// What compiling costs: a third batch size after two others, and a model of ten times the layers.
//
//   ./dev build //tools/benchmarks:compilation && bazel-bin/tools/benchmarks/compilation
//
// A kernel that is in a cache costs next to nothing, so each case runs once, and none is on disk.

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdlib>

#include "sluice/sluice.h"
#include "tools/benchmarks/require.h"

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

Value ResNet18(Value x) {
  const auto unit = [](Value input, int64_t outputs, int64_t window, int64_t stride) {
    const Tensor filter = Ramp({window, window, input.shape()[-1].size(), outputs}, 0.03F);
    return Convolution(input, filter, {.strides = {stride}, .padding = Padding::kSame}) +
           Ramp({outputs}, 0.1F);
  };
  x = MaxPool(Relu(unit(x, 64, 7, 2)), {3, 3}, {.strides = {2}, .padding = Padding::kSame});
  for (const int64_t outputs : {64, 64, 128, 128, 256, 256, 512, 512}) {
    const int64_t stride = outputs / x.shape()[-1].size();
    x = Relu(unit(Relu(unit(x, outputs, 3, stride)), outputs, 3, 1) +
             (stride == 1 ? x : unit(x, outputs, 1, stride)));
  }
  return Affine(Mean(x, {1, 2}), 1000);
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

// Its time is what the first step takes more than the second.
void ThirdBatchSize(benchmark::State& state, const Dims& row, Value (*layers)(Value)) {
  Model model(row, layers);
  model.SecondsFor(1);
  model.SecondsFor(2);
  while (state.KeepRunning()) {
    const double first = model.SecondsFor(3);
    const double plain = model.SecondsFor(3);
    state.SetIterationTime(first - plain);
    state.counters["step_ms"] = plain * 1e3;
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

BENCHMARK_CAPTURE(ThirdBatchSize, resnet18, {224, 224, 3}, ResNet18)->Apply(Once);
BENCHMARK_CAPTURE(ThirdBatchSize, encoder, {128, 384}, [](Value x) {
  return Encoder(x, 6);
})->Apply(Once);
BENCHMARK(Layers)->Arg(10)->Arg(100)->Arg(1000)->Apply(Once);

}  // namespace
}  // namespace sluice

int main(int argc, char** argv) {
  setenv("SLUICE_CACHE_DIR", "", /*replace=*/1);
  benchmark::Initialize(&argc, argv);
  return benchmark::RunSpecifiedBenchmarks() > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
