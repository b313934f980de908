// Norms over groups of channels, in each way that models write them.

#include <gmock/gmock.h>

#include <random>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class GroupNormTest : public testing::Test {
 protected:
  static constexpr int64_t kChannels = 24;

  static Value Standardized(Value x, const std::vector<int64_t>& axes) {
    const Value centred = x - Mean(x, axes, kKeepDims);
    return centred * Rsqrt(Mean(Square(centred), axes, kKeepDims) + 1e-3);
  }

  // As PyTorch exports it. `norm` takes [batch, groups, elements].
  Value ChannelsFirst(int64_t groups, const std::function<Value(Value)>& norm) const {
    const Value turned = Transpose(images, {0, 3, 1, 2});
    const Value batch = SizeAlong(images, 0);
    const Value normed = norm(Reshape(turned, {batch, groups, -1}));
    return Transpose(
        Reshape(normed, {batch, kChannels, SizeAlong(images, 1), SizeAlong(images, 2)}),
        {0, 2, 3, 1});
  }

  // With its gradient. Gives the lowered program of the value alone.
  std::string ExpectRight(Value value) {
    const std::vector<Endpoint> fetches = {value, Gradient(Sin(value), images)};
    const Session session(graph, {.threads = 2});
    const Session reference(graph, {.engine = Engine::kReference});
    for (const Dims& dims :
         {Dims{2, 5, 7, kChannels}, {3, 11, 2, kChannels}, {1, 1, 9, kChannels}}) {
      Tensor pixels = Tensor::Uninitialized(kF32, dims);
      for (float& x : pixels.mutable_data<float>())
        x = std::uniform_real_distribution(1.0F, 3.0F)(random_);
      const Fetched found = Unwrap(session.Run({{images, pixels}}, fetches));
      const Fetched expected = Unwrap(reference.Run({{images, pixels}}, fetches));
      for (size_t i = 0; i < fetches.size(); ++i) {
        EXPECT_THAT(found[i].data<float>(),
                    testing::Pointwise(testing::FloatNear(2e-5), expected[i].data<float>()))
            << "fetch " << i << " of " << pixels.type();
      }
    }
    return Unwrap(session.Emit("lowered", {{images, Dims{2, 5, 7, kChannels}}}, {value}));
  }

 private:
  std::mt19937 random_{4};  // NOLINT(bugprone-random-generator-seed): failures must repeat.

 public:
  Graph graph;
  Value images = graph.Placeholder("images", kF32, {"batch", "height", "width", kChannels});
};

TEST_F(GroupNormTest, WithChannelsLastItReadsWholePixels) {
  EXPECT_THAT(ExpectRight(GroupNorm(images, 4)), testing::Not(testing::HasSubstr("2x35x4x6xf32")));
}

TEST_F(GroupNormTest, WithChannelsFirstNothingIsTransposed) {
  for (const int64_t groups : {1, 8, 24}) {
    EXPECT_THAT(ExpectRight(ChannelsFirst(groups, [](Value x) { return Standardized(x, {2}); })),
                testing::Not(testing::HasSubstr("sluice.transpose")));
  }
}

TEST_F(GroupNormTest, OtherOperandsKeepTheirPlacesInAGroup) {
  ExpectRight(ChannelsFirst(6, [](Value x) {
    const Value places = Cos(Cast(Positions(x, 2), kF32));
    return Standardized(x * places, {2}) + Reverse(x, 2) - Max(x, 2, kKeepDims);
  }));
}

}  // namespace
}  // namespace sluice
