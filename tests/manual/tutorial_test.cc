#include "tests/manual/manual.h"

#define TUTORIAL_1
#include "tests/manual/blocks.inc"

namespace {

int Main() {
#define TUTORIAL_2
#include "tests/manual/blocks.inc"
#define TUTORIAL_3
#include "tests/manual/blocks.inc"
#define TUTORIAL_4
#include "tests/manual/blocks.inc"
  const Fetched last = Unwrap(session.Run({{points, all_points}, {labels, all_labels}}, {loss}));
  EXPECT_LT(last[0].item<float>(), 0.1);
#define TUTORIAL_5
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(FailsWith(mistake, "missing-feed", "`labels`"));
#define TUTORIAL_6
#include "tests/manual/blocks.inc"
  EXPECT_TRUE(Matches(Unwrap(verdicts)[0], Longs({1, 0})));
#define TUTORIAL_7
#include "tests/manual/blocks.inc"
  const Session loaded(Unwrap(Load("circle.sluice")));
  EXPECT_TRUE(Matches(Unwrap(loaded.Run({{"points", two_points}}, {"inside"}))[0], Longs({1, 0})));
  return 0;
}

TEST_F(Manual, Tutorial) { EXPECT_EQ(Main(), 0); }

}  // namespace
