// Gives a frozen TensorFlow graph or an ONNX model a new task: load it, make its weights trainable,
// put a new head on an inner tensor, and train.
//
// The model that comes with it tells which way the stripes in an image run. The new task, on
// synthetic images, is to tell how wide they are. `--model`, `--input` and `--features` name
// another.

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

constexpr int64_t kBatch = 32;
constexpr int kWidths = 3;
constexpr int64_t kDefaultSide = 64;

// Noisy stripes in any direction, in the layout that a model's input declares.
class Stripes {
 public:
  Stripes(const sluice::Shape& input, uint64_t seed)
      : channels_last_(input[3].is_known() && input[3].size() <= 4), random_(seed) {
    for (int axis = 1; axis < 4; ++axis)
      dims_.push_back(input[axis].is_known() ? input[axis].size() : kDefaultSide);
  }

  // Images and their labels.
  std::pair<Tensor, Tensor> Next() {
    const int64_t height = dims_[channels_last_ ? 1 : 2];
    const int64_t width = dims_[channels_last_ ? 2 : 3];
    const int64_t run = channels_last_ ? dims_[3] : 1;  // Of elements that are one pixel.
    Tensor images = Tensor::Uninitialized(sluice::kF32, dims_);
    auto element = images.mutable_data<float>().begin();
    std::vector<int32_t> labels;
    for (int64_t image = 0; image < kBatch; ++image) {
      const int label = labels.emplace_back(std::uniform_int_distribution(0, kWidths - 1)(random_));
      const double frequency = 2 * std::numbers::pi / (4 * std::pow(1.5, label));
      const double angle = turn_(random_);
      const double phase = turn_(random_);
      for (int64_t i = 0; i < images.size() / kBatch; ++i) {
        const auto [y, x] = std::div((i / run) % (height * width), width);
        const double along =
            (static_cast<double>(x) * std::cos(angle)) + (static_cast<double>(y) * std::sin(angle));
        *element++ = static_cast<float>(std::sin((along * frequency) + phase) + noise_(random_));
      }
    }
    return {images, Tensor::Vector(labels)};
  }

 private:
  sluice::Dims dims_ = {kBatch};
  bool channels_last_;
  std::mt19937 random_;
  std::uniform_real_distribution<double> turn_{0, 2 * std::numbers::pi};
  std::normal_distribution<double> noise_{0, 0.3};
};

}  // namespace

int main(int argc, char** argv) {
  const example::Flags flags(
      argc, argv,
      {{"--model", "examples/models/stripes.pb"}, {"--input", "images"}, {"--features", "pooled"}});
  example::Checks checks;

  sluice::Graph graph = Must(Unfreeze(Must(sluice::Load(flags["--model"]))));
  graph.set_seed(flags.seed());
  const std::vector<sluice::Variable> loaded = graph.TrainableVariables();
  const Value images = Must(graph.Find(flags["--input"]));
  if (images.rank() != 4) flags.Refuse("--input must name a batch of images");
  const Value features = WithInferredShape(Must(graph.Find(flags["--features"])));
  std::cout << loaded.size() << " weights can be trained. The features are " << features.type()
            << ".\n";

  const Value labels = graph.Placeholder("widths", sluice::kI32, {kBatch});
  const Value logits = [&] {
    const sluice::Scope scope(graph, "head");
    return Dense(Flatten(features), kWidths);
  }();
  const Value loss = Mean(SoftmaxCrossEntropy(logits, labels));
  const Value accuracy =
      Mean(Cast(Equal(Cast(ArgMax(logits), sluice::kI32), labels), sluice::kF32));
  // A new head's first gradients are noise, so it trains alone before the rest joins in.
  const sluice::Effect train_head =
      sluice::Adam(1e-2).Minimize(loss, graph.TrainableVariables("head"));
  const sluice::Effect train_all = sluice::Adam(3e-3).Minimize(loss);

  const sluice::Session session(graph);
  Stripes stripes(images.shape(), flags.seed());
  const auto step = [&](Value fetch, const std::vector<sluice::Endpoint>& targets) {
    const auto [x, y] = stripes.Next();
    return Must(session.Run({{images, x}, {labels, y}}, {fetch}, targets))[0];
  };
  const auto evaluate = [&](const char* when) {
    constexpr int kBatches = 16;
    double mean = 0;
    for (int i = 0; i < kBatches; ++i) mean += step(accuracy, {}).item<float>() / kBatches;
    std::cout << "accuracy " << when << ": " << mean << "\n";
    return mean;
  };

  std::cout << "Training on synthetic stripes of " << kWidths << " widths.\n";
  const Tensor first_weights = Must(session.Get(loaded[0]));
  const int steps = flags.quick() ? 100 : 500;
  example::Progress progress("loss", 2 * steps);
  for (int i = 0; i < steps; ++i) progress.Add(step(loss, {train_head}));
  const double with_head = evaluate("with the new head");
  checks.Expect(Must(session.Get(loaded[0])).IdenticalTo(first_weights),
                "training the head left the loaded weights alone");

  for (int i = 0; i < steps; ++i) progress.Add(step(loss, {train_all}));
  const double tuned = evaluate("after fine-tuning");
  checks.Expect(progress.LossFell(), "the loss fell");
  checks.Expect(!Must(session.Get(loaded[0])).IdenticalTo(first_weights),
                "fine-tuning changed the loaded weights");
  checks.Expect(tuned > with_head, "fine-tuning beat the head alone");
  return checks.exit_status();
}
