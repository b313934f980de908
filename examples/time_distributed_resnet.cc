// A ResNet-18 looks at each frame of a clip, and an LSTM tells from its features which way a shape
// moves. The clips are synthetic. `--forget-training` leaves the phase unfed, to show the
// diagnostic.

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <random>

#include "examples/support.h"
#include "sluice/sluice.h"

namespace {

using example::Must;
using sluice::Tensor;
using sluice::Value;

constexpr int64_t kClips = 16;  // In a batch.
constexpr int64_t kFrames = 4;
constexpr int64_t kSide = 32;
constexpr int64_t kColours = 3;
constexpr std::array<std::array<float, 2>, 4> kDirections = {{{1, 0}, {-1, 0}, {0, 1}, {0, -1}}};

Value NormalizedConv(Value x, int64_t filters, int64_t window, int64_t stride) {
  x = Conv2D(x, filters, window,
             {.strides = stride,
              .padding = sluice::Padding::kSame,
              .use_bias = false,
              .kernel = sluice::HeUniform()});
  return BatchNorm(x, {.momentum = 0.9});
}

Value Stem(Value frames, int64_t filters) {
  const Value features = Relu(NormalizedConv(frames, filters, 7, 2));
  return MaxPool2D(features, 3, {.strides = 2, .padding = sluice::Padding::kSame});
}

Value ResidualBlock(Value x, int64_t filters, int64_t stride) {
  const Value change = NormalizedConv(Relu(NormalizedConv(x, filters, 3, stride)), filters, 3, 1);
  return Relu(change + (stride == 1 ? x : NormalizedConv(x, filters, 1, stride)));
}

Value ResNet18(Value frames, int64_t filters) {
  const sluice::Scope scope(frames, "frames");
  Value x = Stem(frames, filters);
  for (int stage = 0; stage < 4; ++stage, filters *= 2)
    x = ResidualBlock(ResidualBlock(x, filters, stage == 0 ? 1 : 2), filters, 1);
  return GlobalAveragePool(x);
}

Value DirectionLogits(Value clips, int64_t filters) {
  const Value features =
      TimeDistributed(clips, [&](Value frames) { return ResNet18(frames, filters); });
  return Dense(LSTM(features, 64).last, kDirections.size());
}

// A disc of any colour, size, place and speed, on noise. Played backwards, a clip shows the
// opposite direction, so the order of the frames is what tells.
void DrawClip(std::span<float> pixels, int direction, std::mt19937& random) {
  const auto between = [&](float low, float high) {
    return std::uniform_real_distribution<float>(low, high)(random);
  };
  const std::array colour = {between(0.3, 1), between(0.3, 1), between(0.3, 1)};
  const std::array middle = {between(9, kSide - 9), between(9, kSide - 9)};
  const float radius = between(2.5, 5);
  const float speed = between(2, 4);
  auto pixel = pixels.begin();
  for (int frame = 0; frame < kFrames; ++frame) {
    const float travelled = speed * (frame - ((kFrames - 1) / 2.0F));
    const float x = middle[0] + (travelled * kDirections.at(direction)[0]);
    const float y = middle[1] + (travelled * kDirections.at(direction)[1]);
    for (int row = 0; row < kSide; ++row) {
      for (int column = 0; column < kSide; ++column) {
        const float covered = std::clamp(radius - std::hypot(column - x, row - y), 0.0F, 1.0F);
        for (const float level : colour) *pixel++ = (covered * level) + between(-0.1, 0.1);
      }
    }
  }
}

std::vector<sluice::Feed> NewBatch(std::mt19937& random) {
  Tensor clips = Tensor::Uninitialized(sluice::kF32, {kClips, kFrames, kSide, kSide, kColours});
  const int64_t size = clips.size() / kClips;
  std::vector<int32_t> directions;
  for (int64_t i = 0; i < kClips; ++i) {
    directions.push_back(random() % kDirections.size());
    DrawClip(clips.mutable_data<float>().subspan(i * size, size), directions.back(), random);
  }
  return {{"clips", clips}, {"directions", Tensor::Vector(directions)}};
}

std::vector<sluice::Feed> InPhase(bool training, std::vector<sluice::Feed> feeds) {
  feeds.push_back({"training", training});
  return feeds;
}

int ExplainFailure(const absl::Status& status) {
  example::Show(status);
  const std::vector<sluice::Diagnostic> problems = sluice::Diagnostics(status);
  example::Checks checks;
  checks.Expect(problems.size() == 1 && problems[0].subjects.size() == 1 &&
                    problems[0].subjects[0].node == "training",
                "the run was refused, and the phase is named once for all 20 batch norms");
  return checks.exit_status();
}

}  // namespace

int main(int argc, char** argv) {
  const example::Flags flags(argc, argv, {{"--forget-training", ""}});
  const int steps = flags.quick() ? 100 : 400;
  const int64_t filters = flags.quick() ? 16 : 64;

  sluice::Graph graph;
  graph.set_seed(flags.seed());
  const Value clips =
      graph.Placeholder("clips", sluice::kF32, {"batch", "time", kSide, kSide, kColours});
  const Value directions = graph.Placeholder("directions", sluice::kI32, {"batch"});
  const Value logits = DirectionLogits(clips, filters);
  const Value loss = Mean(SoftmaxCrossEntropy(logits, directions)).Named("loss");
  const sluice::Adam optimizer(sluice::CosineDecay(1e-3, steps, {.warmup_steps = 10}));
  const sluice::Effect train = optimizer.Minimize(loss);
  const sluice::Metric accuracy = StreamingAccuracy(logits, directions);

  const sluice::Session session(graph);
  std::mt19937 random(flags.seed());
  if (flags.Has("--forget-training"))
    return ExplainFailure(session.Run(NewBatch(random), {loss}).status());

  std::cout << "Training on synthetic clips, each seen once.\n";
  example::Progress progress("loss", steps);
  for (int step = 0; step < steps; ++step)
    progress.Add(Must(session.Run(InPhase(true, NewBatch(random)), {loss}, {train}))[0]);

  const int test_batches = flags.quick() ? 8 : 64;
  for (int i = 0; i < test_batches; ++i)
    Must(session.Run(InPhase(false, NewBatch(random)), {}, {accuracy.update}));
  const auto share = Must(session.Run({}, {accuracy.value}))[0].item<float>();
  std::cout << "accuracy on " << test_batches * kClips
            << " unseen clips, in the inference phase: " << share << "\n";

  example::Checks checks;
  checks.Expect(progress.LossFell(), "the loss fell");
  if (!flags.quick()) checks.Expect(share >= 0.9, "the accuracy is at least 0.9");
  return checks.exit_status();
}
