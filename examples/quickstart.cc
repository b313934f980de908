// Builds a small classifier, runs it, and then shows what happens when feeds are left out.

#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <random>

#include "sluice/sluice.h"

namespace {

using sluice::Graph;
using sluice::Tensor;
using sluice::Value;

constexpr int64_t kFeatures = 4;
constexpr int64_t kClasses = 3;

Tensor RandomWeights(int64_t inputs, int64_t outputs) {
  std::mt19937 random(inputs * outputs);
  std::normal_distribution<float> normal(0, 1 / std::sqrt(static_cast<float>(inputs)));
  Tensor weights = Tensor::Uninitialized(sluice::kF32, {inputs, outputs});
  for (float& weight : weights.mutable_data<float>()) weight = normal(random);
  return weights;
}

// A layer is an ordinary function. Host tensors and numbers mix freely with values.
Value Dense(Value x, int64_t outputs, std::string_view name) {
  const sluice::Scope scope(x, name);
  return MatMul(x, RandomWeights(x.shape()[-1].size(), outputs)) + 0.1;
}

// A placeholder deep inside a helper is the kind that is easy to forget.
Value Soften(Graph& graph, Value logits) {
  return logits / graph.Placeholder("temperature", sluice::kF32, {});
}

Value Classifier(Graph& graph, Value features) {
  const Value hidden = Relu(Dense(features, 16, "hidden"));
  return Soften(graph, Dense(hidden, kClasses, "output"));
}

void Show(const absl::Status& failure) {
  const bool color = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  std::cout << ToText(sluice::Diagnostics(failure), color);
}

}  // namespace

int main() {
  // Nothing is computed here: the graph records each op, and the line that made it.
  Graph graph;
  const Value features = graph.Placeholder("features", sluice::kF32, {"batch", kFeatures});
  const Value labels = graph.Placeholder("labels", sluice::kI32, {"batch"});
  const Value logits = Classifier(graph, features);
  const Value probabilities = Softmax(logits);
  const Value loss = Mean(SoftmaxCrossEntropy(logits, labels)).Named("loss");

  // A run compiles just what its fetches need, so this one can do without the labels.
  const sluice::Session session(graph);
  const Tensor rows = Tensor::Of<float>({2, kFeatures}, {5.1, 3.5, 1.4, 0.2, 6.7, 3.0, 5.2, 2.3});
  const auto results = session.Run({{features, rows}, {"temperature", 2.0F}}, {probabilities});
  if (!results.ok()) {
    Show(results.status());
    return EXIT_FAILURE;
  }
  std::cout << "probabilities: " << results->front() << "\n\n";

  std::cout << "Now the loss, with two feeds left out on purpose:\n\n";
  const auto mistake = session.Run({{features, rows}}, {loss});
  Show(mistake.status());
  return mistake.ok() ? EXIT_FAILURE : EXIT_SUCCESS;
}
