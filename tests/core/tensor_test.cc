#include "core/tensor.h"

#include "core/diagnostics/error.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

TEST(TensorTest, CopiesShareMemoryUntilOneIsWritten) {
  const Tensor original = Floats({1, 2});
  Tensor copy = original;
  EXPECT_EQ(copy.bytes().data(), original.bytes().data());
  copy.mutable_data<float>()[0] = 9;
  EXPECT_TRUE(Matches(original, Floats({1, 2})));
  EXPECT_TRUE(Matches(copy, Floats({9, 2})));
}

TEST(TensorTest, MisuseThrows) {
  EXPECT_THROW(Floats({2, 2}, {1, 2, 3}), Error);
  EXPECT_THROW(Floats({1}).data<int32_t>(), Error);
  EXPECT_THROW(Floats({1, 2}).item<float>(), Error);
  EXPECT_THROW(Counting({2, 3}).Reshaped({4}), Error);
  EXPECT_THROW(Tensor::Zeros(kF32, {-1}), Error);
  EXPECT_THROW(Tensor::Zeros(kF32, {kMaxElements, kMaxElements}), Error);
  EXPECT_THROW(Tensor::Zeros(kF32, Dims(kMaxRank + 1, 1)), Error);
}

TEST(TensorTest, CastsSaturateFloatsAndWrapIntegers) {
  EXPECT_TRUE(Matches(Floats({-1.9, 300, -kInf, kNan}).Cast(kI8),
                      Tensor::Vector<int8_t>({-1, 127, -128, 0})));
  EXPECT_TRUE(Matches(Ints({-1, 256}).Cast(kU8), Tensor::Vector<uint8_t>({255, 0})));
  EXPECT_TRUE(
      Matches(Floats({0, 0.5, kNan}).Cast(kBool), Tensor::Vector<bool>({false, true, true})));
}

TEST(TensorTest, HalvesRoundToEvenAndKeepSubnormals) {
  const Tensor rounded = Floats({2049, 2051, 65519, 65520, 0x1p-24, 0x1p-25}).Cast(kF16).Cast(kF32);
  EXPECT_TRUE(rounded.IdenticalTo(Floats({2048, 2052, 65504, kInf, 0x1p-24, 0}))) << rounded;
}

TEST(TensorTest, IdentityIsOfTypeSizesAndBits) {
  EXPECT_TRUE(Floats({kNan}).IdenticalTo(Floats({kNan})));
  EXPECT_FALSE(Floats({0.0F}).IdenticalTo(Floats({-0.0F})));
  EXPECT_FALSE(Floats({0}).IdenticalTo(Ints({0})));
  EXPECT_FALSE(Floats({0}).IdenticalTo(0.0F));
}

TEST(TensorTest, PrintsTheShortestDigitsAndTheEndsOfALargeTensor) {
  EXPECT_EQ(ToString(Floats({2, 2}, {0.1, -kInf, kNan, 3})), "f32[2, 2] [[0.1, -inf], [nan, 3]]");
  EXPECT_EQ(ToString(Tensor(true)), "bool[] true");
  EXPECT_EQ(ToString(Counting({2, 0})), "f32[2, 0] []");
  EXPECT_EQ(ToString(Counting({300}, kI32)), "i32[300] [0, 1, 2, ..., 297, 298, 299]");
}

TEST(ShapeTest, AdmitsWhatItsKnownSizesAllow) {
  const Shape shape = {"batch", 3, Dim()};
  EXPECT_EQ(ToString(shape), "[batch, 3, ?]");
  EXPECT_TRUE(shape.Admits(Dims{0, 3, 7}));
  EXPECT_FALSE(shape.Admits(Dims{1, 4, 7}));
  EXPECT_FALSE(shape.Admits(Dims{1, 3}));
  EXPECT_TRUE(Shape::UnknownRank().Admits(Dims{1, 3}));
  EXPECT_THROW(shape.sizes(), Error);
}

TEST(DiagnosticTest, SurvivesTheTripThroughAStatus) {
  const std::vector<Diagnostic> sent = {
      {.code = "one", .message = "first", .subjects = {{.node = "x", .needed_by = {"y", "x"}}}},
      {.code = "two", .message = "second", .help = "try again"}};
  const absl::Status status = ToStatus(sent);
  EXPECT_EQ(ToJson(Diagnostics(status)), ToJson(sent));
  EXPECT_EQ(status.message(), ToText(sent));
  EXPECT_TRUE(ToStatus({}).ok());
  EXPECT_EQ(CodesOf(absl::InternalError("from elsewhere")), "other");
}

TEST(DiagnosticTest, EscapesControlCharactersAndColoursOnlyWhenAsked) {
  const std::vector<Diagnostic> diagnostics = {{.code = "code", .message = "a name with \x1b[2J"}};
  EXPECT_EQ(ToText(diagnostics).find('\x1b'), std::string::npos);
  EXPECT_TRUE(ToText(diagnostics, /*color=*/true).starts_with('\x1b'));
}

}  // namespace
}  // namespace sluice
