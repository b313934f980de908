#include "examples/domain_adaptation/networks.h"

#include "examples/domain_adaptation/images.h"

namespace example {
namespace {

using sluice::Graph;
using sluice::Value;

constexpr int64_t kClasses = 10;
constexpr int64_t kNoise = 8;
constexpr double kClipNorm = 5;
// Of the classifier's loss in the generator's, which keeps a garment recognisable.
constexpr double kContentWeight = 0.1;

Value Conv(Value x, int64_t filters, int64_t window, int64_t stride) {
  return Conv2D(x, filters, window, {.strides = stride, .padding = sluice::Padding::kSame});
}

Value NormalizedConv(Value x, int64_t filters, int64_t window, int64_t stride) {
  x = Conv2D(x, filters, window,
             {.strides = stride, .padding = sluice::Padding::kSame, .use_bias = false});
  return BatchNorm(x, {.momentum = 0.9});
}

// It sees only a few pixels at a time, so it can change colours but not what is shown. The noise
// picks each image's palette.
Value Generator(Value images) {
  const Value noise =
      sluice::RandomNormal({Graph::Of(images), sluice::kF32, {kBatch, 1, 1, kNoise}});
  Value x = Relu(NormalizedConv(images, 16, 3, 1) + (0.3 * Dense(noise, 16)));
  x = Relu(NormalizedConv(x, 16, 1, 1));
  return Sigmoid(Conv(x, kColours, 1, 1));
}

Value Discriminator(Value images) {
  Value x = LeakyRelu(Conv((2 * images) - 1, 16, 4, 2));
  x = LeakyRelu(NormalizedConv(x, 32, 4, 2));
  return Dense(GlobalAveragePool(LeakyRelu(NormalizedConv(x, 32, 3, 2))), 1);
}

Value Classifier(Value images) {
  Value x = Relu(NormalizedConv(images, 32, 3, 2));
  x = Relu(NormalizedConv(x, 64, 3, 2));
  return Dense(Dense(Flatten(x), 64, {.activation = sluice::Relu}), kClasses);
}

}  // namespace

Inputs::Inputs(Graph& graph)
    : source(graph.Placeholder("source", sluice::kF32, {kBatch, kSide, kSide, kColours})),
      labels(graph.Placeholder("labels", sluice::kI32, {kBatch})),
      target(graph.Placeholder("target", sluice::kF32, {kBatch, kSide, kSide, kColours})),
      test(graph.Placeholder("test", sluice::kF32, {"count", kSide, kSide, kColours})),
      test_labels(graph.Placeholder("test_labels", sluice::kI32, {"count"})) {}

AdaptedModel BuildAdaptedModel(const Inputs& inputs, int steps) {
  const Graph graph = Graph::Of(inputs.source);
  const sluice::Shared generate(graph, "generator", Generator);
  const sluice::Shared discriminate(graph, "critic/discriminator", Discriminator);
  const sluice::Shared classify(graph, "critic/classifier", Classifier);

  const Value repainted = generate(inputs.source);
  // In one batch, or the batch norms would hide how the two kinds differ on average.
  const std::vector<Value> verdicts =
      Split(discriminate(sluice::Concat({inputs.target, repainted}, 0)), 0, 2);
  const Value on_real = verdicts[0];
  const Value on_repainted = verdicts[1];
  const Value classifier_loss = Mean(SoftmaxCrossEntropy(classify(repainted), inputs.labels));
  const Value critic_loss = Mean(SigmoidCrossEntropy(on_real, 1)) +
                            Mean(SigmoidCrossEntropy(on_repainted, 0)) + classifier_loss;
  const Value generator_loss = Mean(SigmoidCrossEntropy(on_repainted, 1)) +
                               Mean(SigmoidCrossEntropy(on_real, 0)) +
                               (kContentWeight * classifier_loss);

  // Each loss passes through all three networks, but a step moves only the weights that it is
  // given, and the averages of their batch norms.
  const sluice::Adam adam(sluice::CosineDecay(1e-3, steps), {.beta1 = 0.5});
  return {
      .repainted = repainted,
      .classifier_loss = classifier_loss,
      .generator_step = adam.Minimize(generator_loss, graph.TrainableVariables("generator"),
                                      {.clip_norm = kClipNorm}),
      .critic_step = adam.Minimize(critic_loss, graph.TrainableVariables("critic"),
                                   {.clip_norm = kClipNorm, .counts_step = false}),
      .accuracy = StreamingAccuracy(classify(inputs.test), inputs.test_labels),
  };
}

SourceOnlyModel BuildSourceOnlyModel(const Inputs& inputs) {
  const sluice::Shared classify(Graph::Of(inputs.source), "baseline", Classifier);
  const Value loss = Mean(SoftmaxCrossEntropy(classify(inputs.source), inputs.labels));
  return {.step = sluice::Adam(1e-3).Minimize(loss, {.counts_step = false}),
          .accuracy = StreamingAccuracy(classify(inputs.test), inputs.test_labels)};
}

}  // namespace example
