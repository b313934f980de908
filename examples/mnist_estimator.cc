// A convolutional classifier for MNIST-format images, by default those of Fashion-MNIST.
//
//   mnist_estimator --model-dir model
//   mpirun -n 2 mnist_estimator --model-dir model
//   tensorboard --logdir model
//
// Stop it at any moment, with Ctrl-C or with `kill -9`: run again, it goes on to the same weights.

#include <cstdio>
#include <filesystem>

#include "examples/support.h"
#include "sluice/sluice.h"

namespace {

using namespace sluice;  // NOLINT(google-build-using-namespace)
using example::Must;

constexpr int64_t kBatch = 128;
constexpr int64_t kStepsBetweenEvaluations = 500;
constexpr int kInterruptedStatus = 130;

ModelSpec Classifier(const Features& batch, Mode mode) {
  const Value images = ExpandDims(Cast(batch["image"], kF32) / 255, -1);
  Value h = images;
  for (const int64_t channels : {20, 40})
    h = MaxPool2D(Conv2D(h, channels, 5, {.activation = Relu}), 2);
  h = Flatten(h);
  for (int layer = 0; layer < 2; ++layer) h = Dropout(Dense(h, 256, {.activation = Relu}), 0.5);
  const Value logits = Dense(h, 10);
  if (mode == Mode::kPredict) return {.predictions = {{"class", ArgMax(logits, -1)}}};

  const Value loss = Mean(SoftmaxCrossEntropy(logits, batch["label"]));
  if (mode == Mode::kEvaluate)
    return {.loss = loss, .metrics = {{"accuracy", StreamingAccuracy(logits, batch["label"])}}};

  const Effect train = Adam(0.002).Minimize(loss);
  std::vector<Summary> summaries = GradientNormSummaries(train);
  summaries.push_back(HistogramSummary("logits", logits));
  summaries.push_back(ImageSummary("images", images));
  return {.loss = loss, .train = train, .summaries = summaries};
}

struct LabelledImages {
  Tensor images;
  Tensor labels;

  // The feeds are bound to the dataset, so every iterator over it has them, in every replica.
  Dataset In(Graph& graph) const {
    const Dims& dims = images.dims();
    const Value x = graph.Placeholder("images", kU8, {"examples", dims[1], dims[2]});
    const Value y = graph.Placeholder("labels", kU8, {"examples"});
    return Dataset::FromSlices(graph, {{"image", x}, {"label", y}})
        .WithFeeds({{x, images}, {y, labels}});
  }
};

LabelledImages Read(const example::Flags& flags, const std::string& part) {
  const auto read = [&](const std::string& name, int rank) {
    std::filesystem::path path = std::filesystem::path(flags["--data"]) / name;
    if (!exists(path)) path += ".gz";
    if (!exists(path))
      flags.Refuse(path.string() +
                   " is missing; install Debian's dataset-fashion-mnist, or give --data");
    Tensor array = Must(ReadIdx(path));
    if (array.rank() != rank) flags.Refuse(path.string() + " holds " + ToString(array.type()));
    return array;
  };
  return {read(part + "-images-idx3-ubyte", 3), read(part + "-labels-idx1-ubyte", 1)};
}

}  // namespace

int main(int argc, char** argv) {
  const example::Flags flags(argc, argv,
                             {{"--data", "/usr/share/datasets/fashion-mnist"},
                              {"--model-dir", "mnist_model"},
                              {"--steps", "5000"}});
  const int64_t steps = flags.quick() ? 30 : flags.Count("--steps");
  const LabelledImages training = Read(flags, "train");
  const LabelledImages test = Read(flags, "t10k");

  // The replicas take batches in turn, so together they see `kBatch` images in a step.
  const Replica replica = ThisReplica();
  const int64_t share = (kBatch + replica.count - 1) / replica.count;
  const auto training_input = [&](Graph& graph) {
    return training.In(graph).Shuffle(training.labels.size()).Repeat().Batch(share).Prefetch();
  };
  const auto test_input = [&](Graph& graph) {
    return test.In(graph).Take(flags.quick() ? 1000 : test.labels.size()).Batch(250).Prefetch();
  };

  const Estimator estimator(Classifier, flags["--model-dir"],
                            {.seed = flags.seed(), .checkpoint_every = kStepsBetweenEvaluations});
  const absl::StatusOr<Scores> scores =
      estimator.TrainAndEvaluate(training_input, test_input,
                                 {.until_step = steps, .evaluate_every = kStepsBetweenEvaluations});
  if (!scores.ok()) {
    example::Show(scores.status());
    return absl::IsCancelled(scores.status()) ? kInterruptedStatus : EXIT_FAILURE;
  }
  if (replica.is_chief()) std::printf("test accuracy: %.4f\n", (*scores)["accuracy"]);
}
