#include <atomic>

#include "tests/support/engine_test.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

std::atomic<int> type_checks = 0;

absl::StatusOr<TensorType> OfFloats(absl::Span<const TensorType> inputs) {
  ++type_checks;
  if (inputs[0].dtype != kF32) return absl::InvalidArgumentError("it takes f32");
  return inputs[0];
}

absl::Status Cube(absl::Span<const Tensor> inputs, Tensor& result) {
  auto cube = result.mutable_data<float>().begin();
  for (const float x : inputs[0].data<float>()) {
    if (x == 13) return absl::InvalidArgumentError("thirteen is unlucky");
    if (x == 14) throw std::runtime_error("so is fourteen");
    *cube++ = x * x * x;
  }
  return absl::OkStatus();
}

const CustomOp kCube("test.Cube",
                     {OfFloats, Cube, [](const std::vector<Value>& inputs, Value, Value gradient) {
                        return std::vector{3 * Square(inputs[0]) * gradient};
                      }});
const CustomOp kCubeWithoutGradient("test.PlainCube", {OfFloats, Cube});

using CustomOpTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(CustomOpTest);

TEST_P(CustomOpTest, RunsInLoopsAndHasAGradient) {
  const Value x = In(Floats({1, -0.5}));
  const Value y = While(
      {0, x}, [](Value i, Value) { return i < 2; },
      [](Value i, Value h) { return std::tuple{i + 1, kCube({h * 2})}; })[1];
  EXPECT_TRUE(Gives(y, Floats({4096, -8})));
  EXPECT_TRUE(Gives(Gradient(Sum(y), x), Floats({9 * 4096, 9 * 16})));
}

TEST(CustomOpSizesTest, OneProgramServesAllSizes) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"length"});
  const Value y = Sum(kCube({x / 100}));
  const Session session(graph);
  for (const int length : {5, 6, 7}) Unwrap(session.Run({{x, Counting({length})}}, {y}));
  const int before = type_checks;
  for (int length = 8; length < 30; ++length) {
    const float sum = static_cast<float>(length * (length - 1)) / 2;
    EXPECT_NEAR(Unwrap(session.Run({{x, Counting({length})}}, {y}))[0].item<float>(),
                sum * sum / 1e6, 1e-6);
  }
  EXPECT_EQ(type_checks, before);
}

TEST_P(CustomOpTest, ItsErrorsAreDiagnosticsAndChangeNothing) {
  const Variable total = graph.Variable("total", 1.0F);
  const Value x = graph.Placeholder("x", kF32, {});
  const Effect add = AssignAdd(total, kCube({x}));
  const Session session = NewSession();
  EXPECT_TRUE(
      FailsWith(session.Run({{x, 13.0F}}, {}, {add}), "custom-op-failed", "thirteen is unlucky"));
  EXPECT_TRUE(
      FailsWith(session.Run({{x, 14.0F}}, {}, {add}), "custom-op-failed", "so is fourteen"));
  Unwrap(session.Run({{x, 2.0F}}, {}, {add}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(total)), 9.0F));

  EXPECT_TRUE(FailsWith(Fetch(kCube({In(Ints({1}))})), "invalid-argument", "it takes f32"));
  const Value fed = In(Floats({1}));
  EXPECT_TRUE(FailsWith(Fetch(Gradient(Sum(kCubeWithoutGradient({fed})), fed)), "no-gradient"));
  EXPECT_TRUE(FailsWith(Fetch(CustomOp("test.Cube", {OfFloats, Cube})({fed})), "invalid-argument",
                        "test.Cube"));
}

TEST_P(CustomOpTest, ASavedGraphRefersToItByName) {
  kCube({graph.Placeholder("x", kF32, {})}).Named("y");
  const ScratchFolder folder;
  ASSERT_TRUE(Save(graph, folder / "cube.sluice").ok());
  EXPECT_TRUE(Matches(
      Unwrap(Session(Unwrap(Load(folder / "cube.sluice"))).Run({{"x", 2.0F}}, {"y"}))[0], 8.0F));
}

}  // namespace
}  // namespace sluice
