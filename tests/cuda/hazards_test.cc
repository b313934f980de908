#include "executor/cuda/hazards.h"

#include <gmock/gmock.h>

namespace sluice::cuda {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class HazardsTest : public ::testing::Test {
 protected:
  std::vector<size_t> Add(const std::vector<Hazards::Access>& accesses) {
    return hazards.Add(accesses);
  }

 public:
  Hazards hazards;
};

TEST_F(HazardsTest, ReadersFollowTheWriterAndTheNextWriterFollowsThem) {
  EXPECT_THAT(Add({{0, 100, true}}), IsEmpty());
  EXPECT_THAT(Add({{0, 10, false}}), ElementsAre(0));
  EXPECT_THAT(Add({{5, 50, false}}), ElementsAre(0));
  EXPECT_THAT(Add({{9, 10, true}}), ElementsAre(1, 2));
  EXPECT_THAT(Add({{50, 200, true}}), ElementsAre(0));
  EXPECT_THAT(hazards.Last(), ElementsAre(3, 4));
}

TEST_F(HazardsTest, WhatIsImpliedIsLeftOutHoweverMuchItIs) {
  for (uint64_t i = 0; i < 5; ++i) Add({{i, i + 1, true}});
  EXPECT_THAT(Add({{1, 5, false}, {10, 11, true}}), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(Add({{0, 2, false}, {10, 11, false}}), ElementsAre(0, 5));
  EXPECT_THAT(Add({{0, 11, false}}), ElementsAre(0, 5));
}

TEST_F(HazardsTest, NeighboursAndEmptyRangesDoNotMeet) {
  Add({{0, 100, true}});
  EXPECT_THAT(Add({{100, 200, true}, {50, 50, true}}), IsEmpty());
}

TEST_F(HazardsTest, WorkInPlaceDoesNotFollowItself) {
  EXPECT_THAT(Add({{0, 8, false}, {0, 8, true}}), IsEmpty());
  EXPECT_THAT(Add({{0, 8, false}, {0, 8, true}}), ElementsAre(0));
}

}  // namespace
}  // namespace sluice::cuda
