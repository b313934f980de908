// What each op makes of shapes that are only partly known, and what it refuses when it is recorded.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class TypeRulesTest : public testing::Test {
 protected:
  Value Of(DType dtype, const Shape& shape) { return graph_.Placeholder("x", dtype, shape); }
  Value F32(const Shape& shape) { return Of(kF32, shape); }

  static std::string Type(Value value) { return ToString(value.type()); }

  // The value is poisoned, and its node has the graph's latest error.
  testing::AssertionResult Refused(Value value, std::string_view code, std::string_view text) {
    const std::vector<Diagnostic> errors = Diagnostics(graph_.status());
    if (value.dtype() != DType::kUnknown || errors.empty()) {
      return testing::AssertionFailure() << "accepted as " << value.type();
    }
    return FailsWith(ToStatus({errors.back()}), code, text);
  }

 private:
  Graph graph_;
};

TEST_F(TypeRulesTest, Broadcasting) {
  const Value x = F32({"batch", 1, 3});
  EXPECT_EQ(Type(x + F32({"time", 1})), "f32[batch, time, 3]");
  EXPECT_EQ(Type(x < x), "bool[batch, 1, 3]");
  EXPECT_EQ(Type(F32({"batch"}) + F32({5})), "f32[5]");
  // Either may be fed with one element.
  EXPECT_EQ(Type(F32({"a"}) + F32({"b"})), "f32[?]");
  EXPECT_EQ(Type(x + F32(Shape::UnknownRank())), "f32[...]");
  EXPECT_TRUE(Refused(x + F32({4}), "shape-mismatch", "3 is not 4"));
}

TEST_F(TypeRulesTest, ElementTypesNeverConvertByThemselves) {
  const Value integers = Of(kI32, {2});
  EXPECT_EQ(Type(integers * 2.0), "i32[2]");
  EXPECT_EQ(Type(Of(kF16, {}) * 0.1), "f16[]");
  EXPECT_EQ(Type(Cast(integers, kF64)), "f64[2]");
  EXPECT_TRUE(Refused(integers + F32({2}), "type-mismatch", "i32[2] and f32[2]"));
  EXPECT_TRUE(Refused(integers + Floats({1, 2}), "type-mismatch", "use `Cast`"));
  EXPECT_TRUE(Refused(integers * 0.5, "type-mismatch", "0.5 is used with i32"));
  EXPECT_TRUE(Refused(Of(kU8, {}) + 256, "type-mismatch", "256 is used with u8"));
  EXPECT_TRUE(Refused(Of(kU64, {}) + -1, "type-mismatch", "-1 is used with u64"));
  EXPECT_TRUE(Refused(Exp(integers), "type-mismatch", "must hold floats"));
  EXPECT_TRUE(Refused(Of(kBool, {}) + true, "type-mismatch", "must hold numbers"));
  EXPECT_TRUE(Refused(F32({}) & 1, "type-mismatch", "bools or integers"));
  EXPECT_TRUE(Refused(Where(integers, 1, 2), "type-mismatch", "the condition must hold bools"));
  EXPECT_TRUE(Refused(Cast(integers, DType::kUnknown), "type-mismatch", "no element type"));
}

TEST_F(TypeRulesTest, Reshaping) {
  const Value x = F32({"batch", "time", 12});
  EXPECT_EQ(Type(Reshape(x, {"batch", "time", 4, -1})), "f32[batch, time, 4, 3]");
  EXPECT_EQ(Type(Reshape(x, {"batch", -1, 12})), "f32[batch, time, 12]");
  EXPECT_EQ(Type(Reshape(x, {-1, 12})), "f32[?, 12]");
  EXPECT_EQ(Type(Flatten(F32({"batch", 2, 3}))), "f32[batch, 6]");
  EXPECT_EQ(Type(ExpandDims(x, 1)), "f32[batch, 1, time, 12]");
  EXPECT_EQ(Type(Squeeze(x, {0})), "f32[time, 12]");
  EXPECT_EQ(Type(Transpose(x, {1, 2, 0})), "f32[time, 12, batch]");
  EXPECT_EQ(Type(Tile(x, {1, 2, 2})), "f32[batch, ?, 24]");
  EXPECT_EQ(Type(ShapeOf(x)), "i64[3]");
  EXPECT_TRUE(Refused(Reshape(x, {"batch", "time", 5}), "shape-mismatch", "elements differ"));
  EXPECT_TRUE(Refused(Reshape(x, {"rows", -1}), "shape-mismatch", "no dimension called `rows`"));
  EXPECT_TRUE(Refused(Reshape(x, {-1, -1}), "shape-mismatch", "only one dimension"));
  EXPECT_TRUE(Refused(Reshape(x, {-2, 3}), "invalid-shape", "negative"));
  EXPECT_TRUE(Refused(Squeeze(x, {2}), "shape-mismatch", "its size is not 1"));
  EXPECT_TRUE(Refused(ExpandDims(x, 4), "invalid-argument", "no axis 4"));
  EXPECT_TRUE(Refused(Transpose(x, {0, 1}), "shape-mismatch", "does not fit 3 dimensions"));
  EXPECT_TRUE(Refused(Transpose(x, {0, 1, -2}), "invalid-argument", "axis 1 twice"));
  EXPECT_TRUE(Refused(BroadcastTo(x, {12}), "shape-mismatch", "cannot broadcast"));
  EXPECT_TRUE(Refused(Tile(F32({1 << 30}), {1 << 30}), "invalid-shape", "too large"));
}

TEST_F(TypeRulesTest, Slicing) {
  const Value x = F32({"batch", 6});
  EXPECT_EQ(Type(Slice(x, 1, {.step = 4})), "f32[batch, 2]");
  EXPECT_EQ(Type(Slice(x, 0, {1, 3})), "f32[?, 6]");
  EXPECT_EQ(Type(Reverse(x, 0)), "f32[batch, 6]");
  EXPECT_EQ(Type(Split(x, 1, 3)[2]), "f32[batch, 2]");
  EXPECT_EQ(Type(Concat({x, F32({Dim(), 1})}, 1)), "f32[batch, 7]");
  EXPECT_EQ(Type(Stack({x, x}, 1)), "f32[batch, 2, 6]");
  EXPECT_EQ(Type(Pad(x, {0, 1}, {0, 2})), "f32[batch, 9]");
  EXPECT_TRUE(Refused(Slice(x, 1, {.step = 0}), "invalid-argument", "step cannot be zero"));
  EXPECT_TRUE(Refused(Split(x, 1, 4)[3], "shape-mismatch", "into 4 equal parts"));
  EXPECT_TRUE(Refused(Split(x, 1, 0)[0], "shape-mismatch", "into 0 equal parts"));
  EXPECT_TRUE(Refused(Concat({x, F32({2, 5})}, 0), "shape-mismatch", "do not line up"));
  EXPECT_TRUE(Refused(Stack({x, F32({6})}), "shape-mismatch", "do not line up"));
  EXPECT_TRUE(Refused(Pad(x, {0, -1}, {0, 0}), "invalid-argument", "zero or more"));
  EXPECT_TRUE(Refused(Pad(x, {0, 1}, {0, 0}, x), "shape-mismatch", "must be a scalar"));
}

TEST_F(TypeRulesTest, IndexingAndSorting) {
  const Value ids = Of(kI32, {"batch", "time"});
  const Value table = F32({100, 8});
  EXPECT_EQ(Type(Gather(table, ids)), "f32[batch, time, 8]");
  EXPECT_EQ(Type(Gather(F32({"batch", 9}), ids, {1, 1})), "f32[batch, time]");
  EXPECT_EQ(Type(OneHot(ids, 5)), "f32[batch, time, 5]");
  EXPECT_EQ(Type(Positions(ids, -1)), "i64[time]");
  EXPECT_EQ(Type(TopK(ids, 3).indices), "i64[batch, 3]");
  EXPECT_TRUE(Refused(Gather(table, table), "type-mismatch", "the indices must hold integers"));
  EXPECT_TRUE(Refused(Gather(table, ids, {0, 1}), "shape-mismatch", "cannot share"));
  EXPECT_TRUE(Refused(Scatter(table, ids, table), "shape-mismatch", "[batch, time, 8]"));
  EXPECT_TRUE(Refused(OneHot(ids, -1), "invalid-argument", "negative"));
  EXPECT_TRUE(Refused(TopK(table, 9).values, "shape-mismatch", "the top 9"));
  EXPECT_TRUE(Refused(Sort(F32({})).values, "shape-mismatch", "at least 1 dimension"));
}

TEST_F(TypeRulesTest, ReductionsAndProducts) {
  const Value x = F32({"batch", "time", 8});
  EXPECT_EQ(Type(Mean(x, 1)), "f32[batch, 8]");
  EXPECT_EQ(Type(Max(x, {0, -1}, kKeepDims)), "f32[1, time, 1]");
  EXPECT_EQ(Type(Sum(F32(Shape::UnknownRank()))), "f32[]");
  EXPECT_EQ(Type(ArgMax(x)), "i64[batch, time]");
  EXPECT_EQ(Type(MatMul(x, F32({8, 3}))), "f32[batch, time, 3]");
  EXPECT_EQ(Type(MatMul(x, SwapAxes(x))), "f32[batch, time, time]");
  EXPECT_EQ(Type(SoftmaxCrossEntropy(x, Of(kI64, {"batch", "time"}))), "f32[batch, time]");
  EXPECT_TRUE(Refused(Sum(x, 3), "invalid-argument", "no axis 3 among 3"));
  EXPECT_TRUE(Refused(Softmax(x, -4), "invalid-argument", "no axis -4"));
  EXPECT_TRUE(Refused(CumSum(x, 3), "invalid-argument", "no axis 3"));
  EXPECT_TRUE(Refused(All(x), "type-mismatch", "must hold bools"));
  EXPECT_TRUE(Refused(MatMul(x, F32({7, 3})), "shape-mismatch", "8 columns against 7 rows"));
  EXPECT_TRUE(Refused(MatMul(x, F32({8})), "shape-mismatch", "the right operand"));
  EXPECT_TRUE(Refused(SoftmaxCrossEntropy(x, Of(kI32, {"batch", "time", 1})), "shape-mismatch",
                      "labels of shape [batch, time]"));
}

TEST_F(TypeRulesTest, Windows) {
  const Value x = F32({"batch", "height", 9, 6});
  const Value filter = F32({3, 3, 6, 4});
  const WindowOptions same = {.padding = Padding::kSame};
  EXPECT_EQ(Type(Convolution(x, filter, same)), "f32[batch, height, 9, 4]");
  EXPECT_EQ(Type(Convolution(x, filter, {.strides = {2}})), "f32[batch, ?, 4, 4]");
  EXPECT_EQ(Type(DepthwiseConvolution(x, filter, same)), "f32[batch, height, 9, 24]");
  EXPECT_EQ(Type(TransposedConvolution(x, F32({3, 3, 2, 6}), {.strides = {2}})),
            "f32[batch, ?, 19, 2]");
  EXPECT_EQ(Type(MaxPool(x, {1, 3}, {.strides = {3}})), "f32[batch, ?, 3, 6]");
  EXPECT_TRUE(Refused(Convolution(x, F32({3, 3, 5, 4})), "shape-mismatch", "has 6 channels"));
  EXPECT_TRUE(Refused(Convolution(x, F32({3, 6, 4})), "shape-mismatch", "differ in rank"));
  EXPECT_TRUE(Refused(Convolution(x, filter, {}, 3), "shape-mismatch", "into 3 groups"));
  EXPECT_TRUE(Refused(Convolution(x, filter, {.strides = {0}}), "invalid-argument", "strides"));
  EXPECT_TRUE(Refused(Convolution(x, filter, {.padding = Padding::kSame, .low = {1}}),
                      "invalid-argument", "explicit padding"));
  EXPECT_TRUE(Refused(TransposedConvolution(x, F32({3, 3, 2, 6}), {}, {5, 5}), "shape-mismatch",
                      "from 9 elements to 5"));
  EXPECT_TRUE(Refused(MaxPool(x, {1, 20}), "shape-mismatch", "does not fit in 9"));
  EXPECT_TRUE(Refused(MaxPool(x, {2, 2, 2}), "invalid-argument", "2 spatial axes"));
  EXPECT_TRUE(Refused(AveragePool(Cast(x, kI32), {2}), "type-mismatch", "must hold floats"));
}

}  // namespace
}  // namespace sluice
