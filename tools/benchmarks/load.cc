// How time and memory grow with the size of a graph, and with the age of a session.
//
//   ./dev build //tools/benchmarks:load && bazel-bin/tools/benchmarks/load
//
// A peak is over what the process held before, so the chains come first.

#include <benchmark/benchmark.h>
#include <malloc.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <optional>

#include "core/diagnostics/error.h"
#include "sluice/sluice.h"

namespace sluice {
namespace {

// "VmRSS:" is what the process holds, and "VmHWM:" the most that it has held.
double Megabytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field;) {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

// Without what has been freed.
double HeldMegabytes() {
  malloc_trim(0);
  return Megabytes("VmRSS:");
}

void Chain(benchmark::State& state) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("chain" + std::to_string(getpid()) + ".sluice");
  const double before = HeldMegabytes();
  std::ofstream("/proc/self/clear_refs") << "5";  // Forgets the peak.
  const auto stage = [&](const char* name, const auto& work) {
    const std::clock_t start = std::clock();
    work();
    state.counters[name] = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  };
  while (state.KeepRunning()) {
    std::optional<Graph> graph(std::in_place);
    stage("record_s", [&] {
      const Value x = graph->Placeholder("x", kF32, {"batch", 8});
      Value total = x;
      for (int64_t link = 0; link < state.range(); ++link) total += x;
      total.Named("total");
    });
    stage("check_s",
          [&] { Require(Session(*graph).Check({{"x", Tensor::Zeros(kF32, {1, 8})}}, {"total"})); });
    stage("save_s", [&] { Require(Save(*graph, path)); });
    stage("destroy_s", [&] { graph.reset(); });
    stage("load_s", [&] { Require(Load(path).status()); });
  }
  std::filesystem::remove(path);
  state.counters["peak_mb"] = Megabytes("VmHWM:") - before;
}

// Says what the process holds after each fifth of the runs.
void WatchMemory(benchmark::State& state, const std::function<absl::Status(int64_t)>& run) {
  const int64_t fifth = state.max_iterations / 5;
  for (int64_t done = 0; state.KeepRunning();) {
    Require(run(done));
    if (++done % fifth == 0) state.counters["mb_" + std::to_string(done / fifth)] = HeldMegabytes();
  }
}

void TrainingSteps(benchmark::State& state) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"batch", 8});
  const Value loss = Mean(Square(Dense(Dense(x, 8, {.activation = Tanh}), 1) - 1));
  const Effect train = SGD(0.001).Minimize(loss);
  const Session session(graph);
  const Tensor batch = Tensor::Zeros(kF32, {4, 8});
  WatchMemory(state, [&](int64_t) { return session.Run({{x, batch}}, {loss}, {train}).status(); });
}

// Both sizes change, so that there are new kernels as well as new plans. The largest comes first.
void FeedShapes(benchmark::State& state) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"rows", "columns"});
  const Value result = Sum(Relu(x - 1), 1);
  const Session session(graph, {.warnings = {.others = WarningLevel::kAllow}});
  WatchMemory(state, [&](int64_t done) {
    const Dims sizes = {2 + (done % 7), state.max_iterations + 1 - done};
    return session.Run({{x, Tensor::Zeros(kF32, sizes)}}, {result}).status();
  });
}

BENCHMARK(Chain)->Arg(100'000)->Arg(1'000'000)->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK(TrainingSteps)->Iterations(1'000'000)->Unit(benchmark::kMicrosecond);
BENCHMARK(FeedShapes)->Iterations(5000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace sluice

BENCHMARK_MAIN();
