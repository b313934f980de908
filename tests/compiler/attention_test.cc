// Attention as one kernel, on each kind of processor that this one can stand for.

#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_split.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class FusedAttentionTest : public testing::Test {
 protected:
  Tensor Numbers(const Dims& dims) {
    Tensor tensor = Tensor::Uninitialized(kF32, dims);
    for (float& x : tensor.mutable_data<float>())
      x = std::uniform_real_distribution(-1.0F, 1.0F)(random_);
    return tensor;
  }
  Value Fed(const Tensor& tensor, const std::optional<Shape>& shape = {}) {
    const Value input = graph_.Placeholder("x", kF32, shape.value_or(tensor.dims()));
    feeds_.push_back({input, tensor});
    inputs_.push_back(input);
    return input;
  }
  Value Heads(int64_t length, int64_t size, bool is_open = false) {
    return SwapAxes(Fed(Numbers({2, length, 2, size}),
                        Shape{is_open ? Dim() : 2, is_open ? Dim() : length, 2, size}),
                    1, 2);
  }
  Value Scores(int64_t queries, int64_t keys, int64_t size, bool is_open = false) {
    return MatMul(Heads(queries, size, is_open), SwapAxes(Heads(keys, size, is_open)));
  }

  void ExpectFusedAndRight(Value value) {
    const Tensor expected =
        Unwrap(Session(graph_, {.engine = Engine::kReference}).Run(feeds_, {value}))[0];
    for (const char* cpu : {"", "x86-64-v3", "x86-64"}) {
      const Session session(graph_, {.threads = 2, .cpu = cpu});
      const absl::StatusOr<Fetched> found = session.Run(feeds_, {value});
      if (FailsWith(found, "unsupported-cpu")) continue;
      EXPECT_THAT(Unwrap(found)[0].data<float>(),
                  testing::Pointwise(testing::NanSensitiveFloatNear(1e-5), expected.data<float>()))
          << value << " on " << cpu;
      EXPECT_EQ(std::ranges::count(Unwrap(session.Profile(1, feeds_, {value})), "attention",
                                   &KernelProfile::kind),
                1)
          << value;
    }
  }

  // For every feed. `loops` is how many the program must have.
  void ExpectRightGradients(Value value, int loops) {
    const Value loss = Sum(Tanh(value));
    std::vector<Endpoint> fetches = {value};
    for (const Value gradient : Gradients(loss, inputs_)) fetches.emplace_back(gradient);
    const Fetched expected =
        Unwrap(Session(graph_, {.engine = Engine::kReference}).Run(feeds_, fetches));
    const Session session(graph_, {.threads = 2});
    const Fetched found = Unwrap(session.Run(feeds_, fetches));
    for (size_t i = 0; i < fetches.size(); ++i) {
      EXPECT_THAT(found[i].data<float>(),
                  testing::Pointwise(testing::FloatNear(2e-5), expected[i].data<float>()))
          << "fetch " << i;
    }
    std::vector<FeedShape> shapes;
    for (const Feed& feed : feeds_) shapes.push_back({feed.endpoint, feed.tensor.dims()});
    const std::vector<std::string> parts =
        absl::StrSplit(Unwrap(session.Emit("lowered", shapes, fetches)), "sluice.loop");
    EXPECT_EQ(parts.size() - 1, loops);
  }

 private:
  std::vector<Value> inputs_;
  std::mt19937 random_{9};  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  Graph graph_;
  std::vector<Feed> feeds_;
};

TEST_F(FusedAttentionTest, TakesPyTorchsExportWithItsScaledKeysAndDroppedNans) {
  Tensor bias = Tensor::Zeros(kF32, {20, 150});
  std::ranges::fill(bias.mutable_data<float>().subspan(150, 150), -kInf);
  bias.mutable_data<float>()[600] = kNan;
  bias.mutable_data<float>()[1040] = kInf;
  const Value weights =
      Softmax(MatMul(Heads(20, 32) * 0.4, SwapAxes(Heads(150, 32)) * 0.4) + Fed(bias));
  ExpectFusedAndRight(MatMul(Where(IsNan(weights), 0, weights), Heads(150, 32)));
}

TEST_F(FusedAttentionTest, TakesAnySizes) {
  for (const auto& [queries, keys, size, width] : {std::array<int64_t, 4>{16, 128, 32, 32},
                                                   {75, 261, 16, 48},
                                                   {17, 3, 64, 64},
                                                   {50, 40, 128, 128},
                                                   {260, 300, 32, 16},
                                                   {256, 5, 128, 32}}) {
    for (const bool is_open : {false, true})
      ExpectFusedAndRight(SwapAxes(
          MatMul(Softmax(Scores(queries, keys, size, is_open)), Heads(keys, width, is_open)), 1,
          2));
  }
}

TEST_F(FusedAttentionTest, ManyQueriesShareTransposedKeysOfAnOpenLength) {
  for (const int64_t keys : {3, 64, 275}) {
    const Value queries = SwapAxes(Fed(Numbers({2, 257, 2, 16})), 1, 2);
    const Value scores = MatMul(queries, SwapAxes(Heads(keys, 16, /*is_open=*/true)));
    ExpectFusedAndRight(MatMul(Softmax(scores), Heads(keys, 16, /*is_open=*/true)));
  }
}

TEST_F(FusedAttentionTest, TakesBiasesAndMasks) {
  ExpectFusedAndRight(
      MatMul(Softmax((Scores(40, 150, 16) / 4) + Fed(Numbers({2, 1, 1, 150}))), Heads(150, 16)));
  ExpectFusedAndRight(
      MatMul(Softmax(Where(Fed(Numbers({40, 150})) > 0, Tanh(Scores(40, 150, 16)), -kInf)),
             Heads(150, 16)));
  const Value x = Fed(Numbers({1, 300, 32}), Shape{1, "time", 32});
  ExpectFusedAndRight(MultiHeadAttention(x, x, 2, 16, {.causal = true}));
  ExpectFusedAndRight(
      MultiHeadAttention(x, x, 2, 16,
                         {.pair_mask = Fed(Numbers({300, 300})) + Fed(Numbers({300, 1})) > 1.5,
                          .key_value_heads = 1}));
}

TEST_F(FusedAttentionTest, RowsWithNoFiniteScoreAreAsWritten) {
  Tensor bias = Tensor::Zeros(kF32, {40, 300});
  const auto row = [&](int64_t number) {
    return bias.mutable_data<float>().subspan(number * 300, 300);
  };
  for (int64_t i = 0; i < 40; ++i)
    std::ranges::fill(i < 16 ? row(i).first(260) : row(i).last(200), -kInf);
  std::ranges::fill(row(1), -kInf);
  row(2)[270] = kInf;
  row(3)[299] = 1e30F;
  row(39)[290] = kNan;
  ExpectFusedAndRight(MatMul(Softmax(Scores(40, 300, 16) + Fed(bias)), Heads(300, 16)));
}

TEST_F(FusedAttentionTest, ScoresWithTooMuchCodeComeFromMemory) {
  Value bias = Fed(Numbers({2, 2, 20, 30}));
  const Value scores = Scores(20, 30, 16);
  for (int i = 0; i < 60; ++i) bias = (bias + bias) * 0.5;
  ExpectFusedAndRight(MatMul(Softmax(scores + bias), Heads(30, 16)));
}

TEST_F(FusedAttentionTest, TheGradientOfLongScoresGoesThroughBlocks) {
  ExpectRightGradients(MatMul(Softmax(Scores(512, 530, 16)), Heads(530, 32)), 2);
}

TEST_F(FusedAttentionTest, TheLastBlockOfAnOpenLengthMayBeShort) {
  ExpectRightGradients(
      MatMul(Softmax(Scores(517, 600, 16, /*is_open=*/true)), Heads(600, 16, /*is_open=*/true)), 2);
}

TEST_F(FusedAttentionTest, BlocksTakeMasksAndGroupedHeads) {
  const Value values = Fed(Numbers({2, 1, 523, 16}));
  ExpectRightGradients(
      Attention(Heads(523, 16), Fed(Numbers({2, 1, 523, 16})), values, {.causal = true}), 2);
}

TEST_F(FusedAttentionTest, WeightsThatNoKernelFusesGoThroughBlocksBothWays) {
  const Value weights = Softmax(Scores(520, 512, 8));
  ExpectRightGradients(MatMul(weights * weights * 100, Heads(512, 8)), 4);
}

TEST_F(FusedAttentionTest, ALearntBiasKeepsTheScoresWhole) {
  ExpectRightGradients(
      MatMul(Softmax(Scores(512, 512, 16) + Fed(Numbers({512, 512}))), Heads(512, 16)), 0);
}

}  // namespace
}  // namespace sluice
