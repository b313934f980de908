
#include "tests/support/checks.h"
#include "tests/support/literals.h"

namespace sluice {
namespace {

testing::AssertionResult Reads(std::string_view text, const Tensor& expected) {
  return Matches(Unwrap(ReadLiteral(text, expected.dtype())), expected);
}

std::string Refusal(std::string_view text, DType dtype) {
  return std::string(ReadLiteral(text, dtype).status().message());
}

TEST(LiteralTest, TakesTheTypeOfWhatItFeeds) {
  EXPECT_TRUE(Reads("3", 3.0F));
  EXPECT_TRUE(Reads("+1e3", int64_t{1000}));
  EXPECT_TRUE(Reads("18446744073709551615", std::numeric_limits<uint64_t>::max()));
  EXPECT_TRUE(Reads("[True, false, 1]", Bools({1, 0, 1})));
  EXPECT_TRUE(Reads("[nan, -inf, .5]", Floats({kNan, -kInf, 0.5})));
  EXPECT_TRUE(Reads(" [[1,2],\r\n [3,4],] ", Ints({2, 2}, {1, 2, 3, 4})));
  EXPECT_TRUE(Reads("[[], []]", Floats({2, 0}, {})));
}

TEST(LiteralTest, WithoutATypeItIsAsWritten) {
  EXPECT_TRUE(Matches(Unwrap(ReadLiteral("true", DType::kUnknown)), true));
  EXPECT_TRUE(Matches(Unwrap(ReadLiteral("[1, 2]", DType::kUnknown)), Ints({1, 2})));
  EXPECT_TRUE(Matches(Unwrap(ReadLiteral("[1, 2.0]", DType::kUnknown)), Floats({1, 2})));
}

TEST(LiteralTest, RefusesToChangeAValue) {
  EXPECT_EQ(Refusal("0.5", kI32), "i32 cannot hold 0.5");
  EXPECT_EQ(Refusal("256", kU8), "u8 cannot hold 256");
  EXPECT_EQ(Refusal("-1", kU64), "u64 cannot hold -1");
  EXPECT_EQ(Refusal("1e5", kF16), "f16 cannot hold 1e5");
  EXPECT_EQ(Refusal("2", kBool), "bool cannot hold 2");
  EXPECT_EQ(Refusal("true", kF32), "f32 cannot hold true");
}

TEST(LiteralTest, SaysWhereItIsMalformed) {
  EXPECT_EQ(Refusal("[1; 2]", kF32),
            "expected a number, `true`, `false` or a string in quotes at `1; 2]`");
  EXPECT_EQ(Refusal("[1, 2", kF32), "expected `,` or `]` at the end");
  EXPECT_EQ(Refusal("[1]]", kF32), "expected the end at `]`");
  EXPECT_EQ(Refusal(std::string(10'000, '['), kF32),
            "its lists are nested too deeply; the limit is 32");
  for (const char* ragged : {"[[1], [2, 3]]", "[[1], 2]", "[1, [2]]", "[[], 1]"}) {
    EXPECT_EQ(Refusal(ragged, kF32), "its lists differ in shape") << ragged;
  }
}

}  // namespace
}  // namespace sluice
