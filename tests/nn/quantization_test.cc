#include <gmock/gmock.h>

#include "tests/support/engine_test.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using QuantizationTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(QuantizationTest);

TEST_P(QuantizationTest, ATrainedModelShrinksAndStaysNear) {
  const Value x = graph.Placeholder("x", kF32, {"batch", 96});
  const Value y = Dense(Tanh(Dense(Tanh(Dense(x, 256)), 100)), 3).Named("y");
  const Effect train = Adam(1e-3).Minimize(Mean(Square(y - 1)));
  ASSERT_TRUE(graph.AddSignature({.name = "train", .inputs = {{"x", x}}, .targets = {train}}).ok());
  ASSERT_TRUE(
      graph.AddSignature({.name = "predict", .inputs = {{"x", x}}, .outputs = {{"y", y}}}).ok());
  const Tensor rows = Unwrap(Fetch(Sin(In(Counting({20, 96})))))[0];
  const Session session = NewSession();
  for (int step = 0; step < 10; ++step) Unwrap(session.Run({{x, rows}}, {}, {train}));
  const Tensor exact = Unwrap(session.Run({{x, rows}}, {y}))[0];

  const ScratchFolder folder;
  for (const auto& [type, tolerance, ratio] :
       {std::tuple(WeightType::kInt8, 0.01, 3.8), {WeightType::kInt4, 0.15, 6}}) {
    const QuantizedModel small = Unwrap(Quantize(session, type));
    EXPECT_EQ(small.matrices, 2);
    EXPECT_GT(small.bytes_before, ratio * small.bytes_after);
    ASSERT_TRUE(Save(small.graph, folder / "small.sluice").ok());
    EXPECT_LT(std::filesystem::file_size(folder / "small.sluice"), small.bytes_after + 30000);
    graph = Unwrap(Load(folder / "small.sluice"));
    EXPECT_EQ(graph.signatures().size(), 1);
    const Tensor rounded = Unwrap(NewSession().Run({{"x", rows}}, {"y"}))[0];
    EXPECT_THAT(rounded.data<float>(),
                testing::Pointwise(testing::FloatNear(tolerance), exact.data<float>()));
    EXPECT_FALSE(rounded.IdenticalTo(exact));
  }
}

TEST_P(QuantizationTest, SaysSoIfThereIsNothingToQuantize) {
  const Value x = graph.Placeholder("x", kF32, {1, 64});
  Tensor weights = Counting({64, 64});
  weights.mutable_data<float>()[5] = kInf;
  const Value y = MatMul(x, weights);
  EXPECT_TRUE(
      FailsWith(Quantize(NewSession(), WeightType::kInt8), "invalid-argument", "give it outputs"));
  graph.set_outputs({y});
  EXPECT_TRUE(
      FailsWith(Quantize(NewSession(), WeightType::kInt8), "invalid-argument", "no matmul"));
}

}  // namespace
}  // namespace sluice
