// Forecasts the next window of a time series with convolutions, a stateful bidirectional LSTM (or
// `--cell gru`) and attention. The series are synthetic: three waves, and noise.

#include <array>
#include <cmath>
#include <iostream>
#include <numbers>
#include <random>

#include "examples/support.h"
#include "sluice/sluice.h"

namespace {

using example::Must;
using sluice::Tensor;
using sluice::Value;

constexpr int64_t kSeries = 32;  // In a batch. Each keeps its row, and so its state.
constexpr int64_t kWindow = 48;
constexpr int kWindowsPerSeries = 8;
constexpr std::array kPeriods = {11.0, 29.0, 67.0};
constexpr double kNoise = 0.1;

// Consecutive windows, each [series, time, 1], of series with new amplitudes and phases.
std::vector<Tensor> NewWindows(std::mt19937& random) {
  std::uniform_real_distribution<double> unit;
  std::normal_distribution<double> noise(0, kNoise);
  std::vector windows(kWindowsPerSeries + 1, Tensor::Zeros(sluice::kF32, {kSeries, kWindow, 1}));
  for (int64_t row = 0; row < kSeries; ++row) {
    std::vector<double> series(windows.size() * kWindow);
    for (const double period : kPeriods) {
      const double amplitude = 0.4 + (0.6 * unit(random));
      const double phase = unit(random);
      for (int64_t t = 0; t < std::ssize(series); ++t)
        series[t] += amplitude * std::sin(2 * std::numbers::pi * (phase + (t / period)));
    }
    for (int64_t t = 0; t < std::ssize(series); ++t) {
      windows[t / kWindow].mutable_data<float>()[(row * kWindow) + (t % kWindow)] =
          series[t] + noise(random);
    }
  }
  return windows;
}

// First weights can come from anywhere on the host. These filters are cosines of rising frequency.
Tensor CosineFilters(int64_t taps, int64_t filters) {
  std::vector<float> weights;
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t filter = 0; filter < filters; ++filter)
      weights.push_back(2 * std::cos(filter * (1 + (0.04 * tap))) / taps);
  }
  return Tensor::Of({taps, 1, filters}, weights);
}

Value Forecast(Value x, const sluice::RecurrentLayer& cell) {
  constexpr sluice::Padding kSame = sluice::Padding::kSame;
  x = Conv1D(x, 32, 5,
             {.padding = kSame, .activation = sluice::Relu, .kernel = CosineFilters(5, 32)});
  x = Conv1D(x, 32, 5, {.padding = kSame, .activation = sluice::Relu});
  x = Bidirectional(cell, x, 48, {.stateful = true}).sequence;
  x += MultiHeadAttention(x, x, /*heads=*/2, /*head_size=*/16);
  x = Dense(x, 64, {.activation = sluice::Relu});
  x = Dense(x, 32, {.activation = sluice::Relu});
  x = Conv1D(x, 16, 3, {.padding = kSame, .activation = sluice::Relu});
  return Conv1D(x, 1, 3, {.padding = kSame});
}

}  // namespace

int main(int argc, char** argv) {
  const example::Flags flags(argc, argv, {{"--cell", "lstm"}});
  if (flags["--cell"] != "lstm" && flags["--cell"] != "gru") flags.Refuse("--cell is lstm or gru");
  const int rounds = flags.quick() ? 20 : 400;
  const int steps = rounds * kWindowsPerSeries;

  sluice::Graph graph;
  graph.set_seed(flags.seed());
  const Value past = graph.Placeholder("past", sluice::kF32, {kSeries, kWindow, 1});
  const Value future = graph.Placeholder("future", sluice::kF32, {kSeries, kWindow, 1});
  const Value forecast = Forecast(past, flags["--cell"] == "gru" ? sluice::GRU : sluice::LSTM);
  const Value loss = MeanSquaredError(forecast, future);
  const sluice::Effect train =
      sluice::Adam(sluice::CosineDecay(3e-3, steps)).Minimize(loss, {.clip_norm = 1});
  const sluice::Effect reset = ResetStates(graph);
  const sluice::Metric squared_error = StreamingMean(SquaredError(forecast, future));
  const sluice::Metric spread = StreamingMean(SquaredError(future, Mean(future)));

  const sluice::Session session(graph);
  std::mt19937 random(flags.seed());
  // Each round starts new series, so the state that the last ones left must go.
  const auto for_each_window = [&](const auto& run) {
    Must(session.Run({}, {}, {reset}));
    const std::vector<Tensor> windows = NewWindows(random);
    for (int i = 0; i < kWindowsPerSeries; ++i)
      run(std::vector<sluice::Feed>{{past, windows[i]}, {future, windows[i + 1]}});
  };

  std::cout << "Training a bidirectional " << flags["--cell"] << " on synthetic series.\n";
  example::Progress progress("loss", steps);
  for (int round = 0; round < rounds; ++round)
    for_each_window(
        [&](const auto& feeds) { progress.Add(Must(session.Run(feeds, {loss}, {train}))[0]); });

  for (int round = 0; round < 4; ++round) {
    for_each_window([&](const auto& feeds) {
      Must(session.Run(feeds, {}, {squared_error.update, spread.update}));
    });
  }
  const sluice::Fetched errors = Must(session.Run({}, {squared_error.value, spread.value}));
  const float error = std::sqrt(errors[0].item<float>());
  const float baseline = std::sqrt(errors[1].item<float>());
  std::cout << "root mean squared error on unseen windows: " << error
            << "; of predicting the mean: " << baseline << "\n";

  const Tensor window = NewWindows(random)[0];
  const auto predict = [&] { return Must(session.Run({{past, window}}, {forecast}))[0]; };
  Must(session.Run({}, {}, {reset}));
  const Tensor fresh = predict();
  const Tensor carried = predict();
  Must(session.Run({}, {}, {reset}));

  example::Checks checks;
  checks.Expect(progress.LossFell(), "the loss fell");
  checks.Expect(!carried.IdenticalTo(fresh),
                "state carries over: the same window gives another forecast");
  checks.Expect(predict().IdenticalTo(fresh), "after a reset, it gives the first one again");
  if (!flags.quick())
    checks.Expect(error < baseline / 2, "the error is below half that of the mean");
  return checks.exit_status();
}
