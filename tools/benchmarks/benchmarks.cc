// What a run and an iteration cost, and the speed of the kernels that training spends its time in.
//
//   ./dev build //tools/benchmarks && bazel-bin/tools/benchmarks/benchmarks

#include <benchmark/benchmark.h>

#include <vector>

#include "core/diagnostics/error.h"
#include "sluice/sluice.h"

namespace sluice {
namespace {

enum Pass : uint8_t { kForward, kToInput, kToWeights };

// Times prepared runs of one fetch.
class Timed {
 public:
  Value Input(const Tensor& tensor) {
    tensors_.push_back(tensor);
    const Value input = graph_.Placeholder("input", tensor.dtype(), tensor.dims());
    shapes_.push_back({input});
    return input;
  }

  Value Input(const Dims& dims) {
    Tensor tensor = Tensor::Uninitialized(kF32, dims);
    int position = 0;
    for (float& element : tensor.mutable_data<float>())
      element = static_cast<float>(position++ % 251) / 251;
    return Input(tensor);
  }

  // `y` itself, or the gradient of one of its operands.
  Value Select(int64_t pass, Value y, Value input, Value weights) {
    return pass == kForward
               ? y
               : Gradient(y * Input(y.shape().sizes()), pass == kToInput ? input : weights);
  }

  void Run(benchmark::State& state, Value fetch) {
    const Callable callable = Require(Session(graph_).Prepare(shapes_, {fetch}));
    const std::vector<InputBuffer> inputs(tensors_.begin(), tensors_.end());
    Tensor result = Tensor::Zeros(fetch.dtype(), fetch.shape().sizes());
    const OutputBuffer output = result;
    while (state.KeepRunning()) {
      if (!callable.Run(inputs, {output}).ok()) state.SkipWithError("the run failed");
    }
  }

 private:
  Graph graph_;
  std::vector<Tensor> tensors_;
  std::vector<FeedShape> shapes_;
};

void ReportFlops(benchmark::State& state, int64_t multiply_adds) {
  state.counters["FLOP"] = {2 * static_cast<double>(multiply_adds),
                            benchmark::Counter::kIsIterationInvariantRate};
}

void OneOp(benchmark::State& state) {
  Timed timed;
  timed.Run(state, timed.Input(Dims{4}) + 1);
}
BENCHMARK(OneOp)->UseRealTime();

void ScalarLoop(benchmark::State& state) {
  constexpr int kIterations = 100'000;
  Timed timed;
  const Value limit = timed.Input(Tensor(kIterations));
  const auto [count, x] = While(
      {0, timed.Input(Tensor(0.5F))}, [&](Value i, Value) { return i < limit; },
      [](Value i, Value x) { return std::tuple{i + 1, (x * 0.999) + Cast(i, kF32)}; });
  timed.Run(state, x);
  state.counters["iteration"] = {
      kIterations, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}
BENCHMARK(ScalarLoop)->UseRealTime();

void DensePass(benchmark::State& state) {
  const auto [m, k, n] = std::array{state.range(1), state.range(2), state.range(3)};
  Timed timed;
  const Value x = timed.Input(Dims{m, k});
  const Value weights = timed.Input(Dims{k, n});
  timed.Run(state, timed.Select(state.range(0), MatMul(x, weights), x, weights));
  ReportFlops(state, m * k * n);
}

void ConvolutionPass(benchmark::State& state) {
  const auto [batch, side, inputs, outputs, window] =
      std::array{state.range(1), state.range(2), state.range(3), state.range(4), state.range(5)};
  Timed timed;
  const Value x = timed.Input(Dims{batch, side, side, inputs});
  const Value filter = timed.Input(Dims{window, window, inputs, outputs});
  const Value y = Convolution(x, filter, {.strides = {state.range(6)}, .padding = Padding::kSame});
  timed.Run(state, timed.Select(state.range(0), y, x, filter));
  ReportFlops(state, ElementCount(y.shape().sizes()) * window * window * inputs);
}

void MaxPoolPass(benchmark::State& state) {
  Timed timed;
  const Value x = timed.Input(Dims{16, 32, 32, 64});
  const Value y = MaxPool(x, {state.range(1)}, {.strides = {2}, .padding = Padding::kSame});
  timed.Run(state, timed.Select(state.range(0), y, x, x));
  state.SetBytesProcessed(state.iterations() * ElementCount(x.shape().sizes()) * SizeOf(kF32));
}

// Each set of sizes is run in each pass.
void AddPasses(benchmark::internal::Benchmark* benchmark, Pass last,
               const std::vector<Dims>& sizes) {
  for (Dims arguments : sizes) {
    for (arguments.insert(arguments.begin(), kForward); arguments[0] <= last; ++arguments[0])
      benchmark->Args(arguments);
  }
  benchmark->UseRealTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK(DensePass)->ArgNames({"pass", "m", "k", "n"})->Apply([](auto* benchmark) {
  AddPasses(benchmark, kToWeights, {{128, 640, 256}, {1024, 1024, 1024}, {8192, 256, 256}});
});
BENCHMARK(ConvolutionPass)
    ->ArgNames({"pass", "batch", "side", "in", "out", "window", "stride"})
    ->Apply([](auto* benchmark) {
      AddPasses(benchmark, kToWeights,
                {{32, 32, 64, 64, 3, 1},
                 {32, 32, 64, 128, 3, 2},
                 {32, 4, 512, 512, 3, 1},
                 {64, 14, 20, 40, 5, 1}});
    });
BENCHMARK(MaxPoolPass)->ArgNames({"pass", "window"})->Apply([](auto* benchmark) {
  AddPasses(benchmark, kToInput, {{2}, {3}});
});

}  // namespace
}  // namespace sluice

BENCHMARK_MAIN();
