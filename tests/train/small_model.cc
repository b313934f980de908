#include "tests/train/small_model.h"

#include <cmath>

namespace sluice {

Dataset Examples(Graph& graph) {
  std::vector<float> rows;
  std::vector<int32_t> classes;
  for (int i = 0; i < kExamples; ++i) {
    classes.push_back(i % 3);
    for (int j = 0; j < 4; ++j)
      rows.push_back(static_cast<float>(std::sin((i * 4) + j) + (j == i % 3 ? 2 : 0)));
  }
  const Value x = graph.Placeholder("x", kF32, {"examples", 4});
  const Value y = graph.Placeholder("y", kI32, {"examples"});
  return Dataset::FromSlices(graph, {{"x", x}, {"y", y}})
      .WithFeeds({{x, Tensor::Of({kExamples, 4}, rows)}, {y, Tensor::Vector(classes)}});
}

InputFunction ShuffledBatches(int64_t size) {
  return [=](Graph& graph) { return Examples(graph).Shuffle(20).Repeat().Batch(size).Prefetch(); };
}

InputFunction OnePass(int64_t batch_size) {
  return [=](Graph& graph) { return Examples(graph).Batch(batch_size); };
}

ModelFunction SmallModel(double dropout) {
  return [=](const Features& batch, Mode mode) -> ModelSpec {
    const Value hidden =
        Tanh(BatchNorm(Dense(batch["x"], 8, {.use_bias = false}), {.momentum = 0.5}));
    const Value logits = Dense(Dropout(hidden, dropout), 3);
    if (mode == Mode::kPredict) return {.predictions = {{"logits", logits}}};
    const Value loss = Mean(SoftmaxCrossEntropy(logits, batch["y"]));
    if (mode == Mode::kEvaluate)
      return {.loss = loss, .metrics = {{"accuracy", StreamingAccuracy(logits, batch["y"])}}};
    return {.loss = loss, .train = Adam(ExponentialDecay(0.05, 100, 0.5)).Minimize(loss)};
  };
}

std::shared_ptr<Hook> AfterEachRun(HookBody body) {
  struct Lambda : Hook {
    absl::Status AfterRun(TrainingRun& run) override { return body(run); }
    HookBody body;
  };
  const auto hook = std::make_shared<Lambda>();
  hook->body = std::move(body);
  return hook;
}

}  // namespace sluice
