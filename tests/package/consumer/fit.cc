// A user's program: it fits a line, and then forgets a feed.

#include <sluice/sluice.h>

#include <cmath>
#include <iostream>

#include "core/shape.h"

namespace {

sluice::Value Loss(sluice::Graph& graph, sluice::Value guess) {
  const sluice::Value truth = graph.Placeholder("truth", sluice::kF32, {kRows, 1});
  return Mean(Square(guess - truth));
}

}  // namespace

int main() {
  sluice::Graph graph;
  const sluice::Value x = graph.Placeholder("x", sluice::kF32, {"batch", 1});
  const sluice::Value guess = Dense(x, 1);
  const sluice::Value loss = Loss(graph, guess);
  const sluice::Effect train = sluice::Adam(0.1).Minimize(loss);

  const sluice::Session session(graph);
  const auto xs = sluice::Tensor::Of<float>({kRows, 1}, {0, 1, 2, 3});
  const auto ys = sluice::Tensor::Of<float>({kRows, 1}, {1, 3, 5, 7});
  for (int step = 0; step < 500; ++step) session.Run({{x, xs}, {"truth", ys}}, {}, {train}).value();
  const sluice::Fetched ten =
      session.Run({{x, sluice::Tensor::Of<float>({1, 1}, {10})}}, {guess}).value();
  std::cout << "at 10: " << std::lround(ten[0].data<float>()[0]) << "\n";

  std::cout << session.Run({{x, xs}}, {loss}).status().message();
}
