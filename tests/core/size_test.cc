#include <gtest/gtest.h>

#include "core/sizes/names.h"
#include "core/sizes/size_program_builder.h"

namespace sluice {
namespace {

class SizeTest : public testing::Test {
 public:
  // The value of `size` with these in place of the examples, if the guards so far allow them.
  std::optional<int64_t> At(std::vector<int64_t> inputs, Size size = 0) {
    symbolic::SizeProgramBuilder builder(space);
    const int64_t entry = builder.EntryOf(size);
    if (!std::move(builder).Finish().Run(inputs)) return std::nullopt;
    return inputs[entry];
  }

  symbolic::SizeSpace space;
  Size n = space.AddInput("n", 6, /*is_open=*/true);
  Size m = space.AddInput("m", 6, /*is_open=*/true);
  Size total = space.AddInput("total", 12, /*is_open=*/true);
};

TEST_F(SizeTest, ArithmeticGivesExpressionsAndNoGuards) {
  EXPECT_EQ(ExpressionText(((n + m) * (n + 1) * 4 / (n + 1)) - m), "3 * m + 4 * n");
  EXPECT_TRUE(Same(((n - 1) / 4) + 1, CeilDiv(n, 4)));
  EXPECT_TRUE(Same(CommonFactor(n * m * 6, n * 4), n * 2));
  EXPECT_FALSE(Same(n, m));
  EXPECT_FALSE(ExactQuotient(n * 2, m));
  EXPECT_EQ(At({100, 7, 3}, (n % m) + Larger(total, m)), 9);
}

TEST_F(SizeTest, WhatAlwaysHoldsNeedsNoGuard) {
  EXPECT_TRUE(n > 1 && n * m >= n + 2 && n / 16 * 16 <= n && CeilDiv(n, 8) * 8 >= n);
  EXPECT_TRUE(n < INT64_MAX && n != 1);
  EXPECT_FALSE(AlwaysLess(n, total));
  EXPECT_TRUE(At({2, 1000, 2}));
  EXPECT_FALSE(At({1, 6, 12}));
}

TEST_F(SizeTest, TheSmallerOfASizeAndANumberIsAtMostThatNumber) {
  const Size flag = Smaller(n / 4, 1) * (1 - Smaller(m % 4, 1));
  EXPECT_TRUE(AlwaysLess(100 * flag, 101));
  EXPECT_FALSE(AlwaysLess(100 * flag, 100));
  EXPECT_FALSE(AlwaysLess(m * flag, 101));
}

TEST_F(SizeTest, AComparisonIsAGuard) {
  EXPECT_TRUE(n <= 512 && n != total);
  EXPECT_TRUE(At({512, 6, 12}));
  EXPECT_FALSE(At({513, 6, 12}));
  EXPECT_FALSE(At({12, 6, 12}));
}

TEST_F(SizeTest, SizesThatAreFoundEqualBecomeOne) {
  const Size before = total * 2;
  EXPECT_TRUE(total == n + m);
  EXPECT_TRUE(Same(before, (n * 2) + (m * 2)));
  EXPECT_TRUE(At({3, 4, 7}));
  EXPECT_FALSE(At({3, 4, 8}));
}

TEST_F(SizeTest, AnEquationWithAQuotientFixesOnlyARemainder) {
  EXPECT_TRUE(total == total / 2 * 2);
  EXPECT_TRUE(total / 2 == (total + 2) / 4 * 2);
  EXPECT_EQ(space.first_to_pin(), nullptr);
  EXPECT_TRUE(Same(total, total / 4 * 4));
  EXPECT_EQ(At({6, 6, 40}, total / 4), 10);
  for (const int64_t other : {4, 41, 42, 43}) EXPECT_FALSE(At({6, 6, other})) << other;
}

TEST_F(SizeTest, EqualQuotientsAreWrittenAlike) {
  EXPECT_TRUE(Same(((n / 2) + 1) / 3, (n + 2) / 6));
  EXPECT_TRUE(Same(3 * n * m / (6 * m), n / 2));
}

TEST_F(SizeTest, ReadingOnePinsItsSymbolsAlone) {
  space.set_reader(this);
  EXPECT_EQ(int64_t{n * 2}, 12);
  EXPECT_TRUE(n.is_constant() && space.is_open());
  EXPECT_EQ(space.first_to_pin(), this);
  EXPECT_EQ(At({6, 9, 5}, n * m), 54);
  EXPECT_FALSE(At({7, 6, 12}));
}

TEST_F(SizeTest, NoRunIsServedWhoseSizesWouldOverflow) {
  EXPECT_FALSE(At({int64_t{1} << 32, int64_t{1} << 32, 2}, n * m));
  EXPECT_TRUE((n * INT64_MAX).is_constant());
}

}  // namespace
}  // namespace sluice
