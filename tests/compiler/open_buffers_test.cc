#include "compiler/passes/open_buffers.h"

#include <gtest/gtest.h>

#include <random>

namespace sluice::ir {
namespace {

// Plans tensors, and then lays them out for other sizes than those that it planned with.
class OpenBuffersTest : public ::testing::Test {
 protected:
  struct Placed {
    int64_t start;
    int64_t end;
  };

  size_t Allocate(Size bytes) {
    tensors_.emplace_back(buffers_.Allocate(bytes), bytes);
    return tensors_.size() - 1;
  }
  void Free(size_t tensor) { buffers_.Free(tensors_[tensor].first, tensors_[tensor].second); }

  // Each tensor's place, and last the whole arena's.
  std::vector<Placed> LayOut(int64_t height, int64_t width) {
    const OpenBuffers::Plan plan = buffers_.Finish();
    symbolic::SizeProgramBuilder builder(space_);
    const std::vector<int64_t> distances = plan.layout.EmitDistances(builder);
    std::vector<int64_t> bytes;
    for (const auto& tensor : tensors_) bytes.push_back(builder.EntryOf(tensor.second));
    std::vector<int64_t> table = {height, width};
    EXPECT_TRUE(std::move(builder).Finish().Run(table));

    std::vector<int64_t> starts = {0};
    for (const int64_t entry : distances) {
      EXPECT_GE(table[entry], 0);
      starts.push_back(starts.back() + table[entry]);
    }
    std::vector<Placed> places;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const int64_t start = starts[plan.places.at(tensors_[i].first)];
      places.push_back({start, start + table[bytes[i]]});
    }
    places.push_back({0, starts.back()});
    return places;
  }

  Size FeatureMap(int64_t stride, int64_t padding, int64_t channels) const {
    return (CeilDiv(height, stride) + padding) * (CeilDiv(width, stride) + padding) * channels;
  }

 private:
  symbolic::SizeSpace space_;
  OpenBuffers buffers_{/*may_overlap=*/true};
  std::vector<std::pair<int64_t, Size>> tensors_;

 public:
  const Size height = space_.AddInput("height", 3, /*is_open=*/true);
  const Size width = space_.AddInput("width", 5, /*is_open=*/true);
};

TEST_F(OpenBuffersTest, TheLevelsOfAnImageShareTheirRoom) {
  size_t last = Allocate(FeatureMap(1, 0, 16));
  for (int64_t stride = 2; stride <= 32; stride *= 2) {
    for (const int64_t padding : {0, 2, 0})
      Free(std::exchange(last, Allocate(FeatureMap(stride, padding, 16 * stride))));
  }
  // The first two, which are live together, and a little padding.
  EXPECT_LE(LayOut(301, 417).back().end, 301 * 417 * 25);
}

TEST_F(OpenBuffersTest, SquaresDoNotPileUpAmongRows) {
  for (int layer = 1; layer <= 10; ++layer) {
    Allocate(height * layer);
    Free(Allocate(height * height));
  }
  EXPECT_EQ(LayOut(1000, 2).back().end, (1000 * 1000) + (1000 * 55));
}

TEST_F(OpenBuffersTest, ATensorOfBoundedSizeDoesNotGrow) {
  Allocate(Smaller(height, 8) * 4096);
  EXPECT_EQ(LayOut(5000, 2).back().end, 8 * 4096);
}

TEST_F(OpenBuffersTest, LiveTensorsNeverMeet) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  const auto below = [&](size_t limit) { return static_cast<int64_t>(random() % limit); };
  std::vector<size_t> live;
  std::vector<std::pair<size_t, size_t>> together;
  for (int step = 0; step < 400; ++step) {
    const Sizes kinds = {FeatureMap(1 + below(8), below(7), 1 + below(64)), height % 7 * 100,
                         (height + width) * (1 + below(9)), (height * height) + below(50)};
    const size_t tensor = Allocate(kinds[below(kinds.size())]);
    for (const size_t other : live) together.emplace_back(tensor, other);
    live.push_back(tensor);
    while (below(24) < std::ssize(live) - 4) {
      const auto ended = live.begin() + below(live.size());
      Free(*ended);
      live.erase(ended);
    }
  }
  for (const auto& [down, across] : {std::pair(2, 2), {7, 3}, {2, 900}, {1013, 64}}) {
    const std::vector<Placed> places = LayOut(down, across);
    for (const auto& [a, b] : together) {
      ASSERT_TRUE(places[a].end <= places[b].start || places[b].end <= places[a].start)
          << a << " and " << b << " at " << down << " by " << across;
      ASSERT_LE(places[a].end, places.back().end);
    }
  }
}

}  // namespace
}  // namespace sluice::ir
