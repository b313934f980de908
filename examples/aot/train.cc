// Trains a network to tell whether a point is inside the unit circle, and saves it.

#include <cstdlib>
#include <iostream>

#include "sluice/sluice.h"

namespace {

using sluice::Value;

constexpr int kSteps = 400;

Value Logits(Value points) {
  const sluice::Scope scope(points, "network", sluice::kShareVariables);
  return Dense(Tanh(Dense(points, 32)), 2);
}

absl::Status TrainAndSave(const char* path) {
  sluice::Graph graph;
  const Value samples = RandomUniform(sluice::Like(graph, sluice::kF32, {256, 2}), -2, 2);
  const Value labels = Cast(Sum(samples * samples, {1}) < 1, sluice::kI32);
  const sluice::Effect train =
      sluice::Adam(0.03).Minimize(Mean(SoftmaxCrossEntropy(Logits(samples), labels)));

  // A signature becomes a C function, and its keys name the parameters.
  const Value points = graph.Placeholder("points", sluice::kF32, {"batch", 2});
  absl::Status status = graph.AddSignature({.name = "classify",
                                            .inputs = {{"points", points}},
                                            .outputs = {{"chances", Softmax(Logits(points))}}});

  const sluice::Session session(graph);
  for (int step = 0; step < kSteps && status.ok(); ++step)
    status = session.Run({}, {}, {train}).status();
  return status.ok() ? Save(session, path) : status;
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = TrainAndSave(argc > 1 ? argv[1] : "circle.sluice");
  std::cerr << status.message();
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
