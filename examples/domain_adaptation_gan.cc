// Adapts a Fashion-MNIST classifier to a recoloured copy of the images, of which it sees no label.
// The images are real and their colours synthetic. domain_adaptation/networks.cc has the model.

#include <iostream>
#include <numeric>
#include <random>

#include "examples/domain_adaptation/images.h"
#include "examples/domain_adaptation/networks.h"
#include "examples/support.h"
#include "sluice/sluice.h"

namespace {

using example::FashionMnist;
using example::Look;
using example::Must;
using sluice::Tensor;

constexpr int64_t kTestBatch = 250;
constexpr int64_t kSamples = 16;

std::vector<int64_t> Draw(int64_t first, int64_t end, std::mt19937& random) {
  std::vector<int64_t> which(example::kBatch);
  for (int64_t& image : which)
    image = std::uniform_int_distribution<int64_t>(first, end - 1)(random);
  return which;
}

// The two domains come from different halves, so that no garment is seen in both looks.
std::vector<sluice::Feed> NewBatch(const example::Inputs& inputs, const FashionMnist& data,
                                   std::mt19937& random) {
  const std::vector<int64_t> source = Draw(0, data.size() / 2, random);
  const std::vector<int64_t> target = Draw(data.size() / 2, data.size(), random);
  return {{inputs.source, data.Images(source, Look::kOriginal, random)},
          {inputs.target, data.Images(target, Look::kRecoloured, random)},
          {inputs.labels, data.Labels(source)},
          {"training", true}};
}

// In percent. Each call sees the same colours.
float Accuracy(const sluice::Session& session, const example::Inputs& inputs,
               const sluice::Metric& metric, const FashionMnist& data, int64_t count, Look look) {
  Must(session.Run({}, {}, {metric.reset}));
  std::mt19937 random(count);
  std::vector<int64_t> which(kTestBatch);
  for (int64_t first = 0; first + kTestBatch <= count; first += kTestBatch) {
    std::iota(which.begin(), which.end(), first);
    Must(session.Run({{inputs.test, data.Images(which, look, random)},
                      {inputs.test_labels, data.Labels(which)},
                      {"training", false}},
                     {}, {metric.update}));
  }
  return 100 * Must(session.Run({}, {metric.value}))[0].item<float>();
}

}  // namespace

int main(int argc, char** argv) {
  const example::Flags flags(
      argc, argv, {{"--data", "/usr/share/datasets/fashion-mnist"}, {"--samples", "samples.png"}});
  const FashionMnist train = Must(FashionMnist::Read(flags["--data"], "train"));
  const FashionMnist test = Must(FashionMnist::Read(flags["--data"], "t10k"));
  const int steps = flags.quick() ? 50 : 1500;
  const int64_t tested = flags.quick() ? 1000 : test.size();

  sluice::Graph graph;
  graph.set_seed(flags.seed());
  const example::Inputs inputs(graph);
  const example::AdaptedModel adapted = BuildAdaptedModel(inputs, steps);
  const example::SourceOnlyModel baseline = BuildSourceOnlyModel(inputs);

  std::cout << "Adapting Fashion-MNIST to a copy with synthetic colours.\n";
  const sluice::Session session(graph);
  std::mt19937 random(flags.seed());
  example::Progress progress("classifier's loss", steps);
  for (int step = 0; step < steps; ++step) {
    const std::vector<sluice::Feed> feeds = NewBatch(inputs, train, random);
    progress.Add(Must(session.Run(feeds, {adapted.classifier_loss}, {adapted.critic_step}))[0]);
    Must(session.Run(feeds, {}, {adapted.generator_step}));
    Must(session.Run(feeds, {}, {baseline.step}));
  }

  const auto accuracy = [&](const sluice::Metric& metric, Look look) {
    return Accuracy(session, inputs, metric, test, tested, look);
  };
  const float at_home = accuracy(baseline.accuracy, Look::kOriginal);
  const float before = accuracy(baseline.accuracy, Look::kRecoloured);
  const float after = accuracy(adapted.accuracy, Look::kRecoloured);
  std::cout << "accuracy on " << tested << " test images\n"
            << "  trained on the source alone, original:   " << at_home << "%\n"
            << "  trained on the source alone, recoloured: " << before << "%\n"
            << "  adapted, recoloured:                     " << after << "%\n";

  const std::vector<sluice::Feed> batch = NewBatch(inputs, train, random);
  const Tensor& source = batch[0].tensor;
  const Tensor repainted =
      Must(session.Run({{inputs.source, source}, {"training", false}}, {adapted.repainted}))[0];
  Must(example::WritePicture(flags["--samples"], std::vector{source, repainted, batch[1].tensor},
                             kSamples));
  std::cout << flags["--samples"]
            << " shows source images, the same repainted, and target images\n";

  example::Checks checks;
  checks.Expect(progress.LossFell(), "the loss fell");
  if (!flags.quick()) checks.Expect(after >= before + 10, "adapting gains at least 10 points");
  return checks.exit_status();
}
