// Each of the GAN's two steps trains all of its own side, and leaves the other as it was.

#include <gtest/gtest.h>

#include <map>

#include "examples/domain_adaptation/images.h"
#include "examples/domain_adaptation/networks.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

Tensor NoisyImages(std::mt19937& random) {
  Tensor images = Tensor::Uninitialized(
      kF32, {example::kBatch, example::kSide, example::kSide, example::kColours});
  for (float& level : images.mutable_data<float>())
    level = std::uniform_real_distribution<float>()(random);
  return images;
}

TEST(GanStepsTest, EachChangesItsOwnWeightsAndMovingAveragesAndNoOthers) {
  Graph graph;
  const example::Inputs inputs(graph);
  const example::AdaptedModel model = BuildAdaptedModel(inputs, /*steps=*/10);
  std::seed_seq seed = {1};
  std::mt19937 random(seed);
  const std::vector<Feed> feeds = {{inputs.source, NoisyImages(random)},
                                   {inputs.target, NoisyImages(random)},
                                   {inputs.labels, Tensor::Zeros(kI32, {example::kBatch})},
                                   {"training", true}};
  const Session session(graph);
  // The count of the noise's draws is no float, and rightly moves in both steps.
  std::vector<Endpoint> state;
  std::map<std::string, int> averages;
  for (const char* side : {"generator", "critic"}) {
    for (const Variable& variable : graph.Variables(side)) {
      if (IsFloat(variable.dtype())) state.emplace_back(variable);
      averages[side] += static_cast<int>(variable.name().ends_with("moving_mean"));
    }
  }
  EXPECT_EQ(averages["generator"], 2);
  EXPECT_EQ(averages["critic"], 4);

  for (const auto& [side, step] :
       {std::pair{"generator/", model.generator_step}, std::pair{"critic/", model.critic_step}}) {
    const Fetched before = Unwrap(session.Run({}, state));
    Unwrap(session.Run(feeds, {}, {step}));
    const Fetched after = Unwrap(session.Run({}, state));
    for (size_t i = 0; i < state.size(); ++i) {
      const std::string name = state[i].value().name();
      EXPECT_EQ(!after[i].IdenticalTo(before[i]), name.starts_with(side))
          << name << ", in the step of " << side;
    }
  }
}

}  // namespace
}  // namespace sluice
