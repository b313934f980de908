// Steps with so many kernels in a row that they are launched from tables.

#include <numeric>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using testing::HasSubstr;

constexpr int64_t kWidth = 96;

// Rotates the columns, so a product with it is exact.
Tensor Rotation() {
  Tensor matrix = Tensor::Zeros(kF32, {kWidth, kWidth});
  for (int64_t i = 0; i < kWidth; ++i)
    matrix.mutable_data<float>()[(i * kWidth) + ((i + 1) % kWidth)] = 1;
  return matrix;
}

Value Turn(Value x, int turns) {
  for (int i = 0; i < turns; ++i) x = MatMul(x, Rotation()) + 1;
  return x;
}

TEST(LaunchTableTest, RunsKernelsInOrderAroundABranchAndACheck) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"rows", kWidth});
  const Value more = graph.Placeholder("more", kBool, {});
  const Value start = Turn(x, 20);
  const Value middle = Cond(more, [&] { return Turn(start, 30); }, [&] { return start; });
  const Effect check = Assert(Min(middle) > 40, "too few turns");
  const Value end = Turn(middle, 15);

  // One row's kernels stay on the caller's thread, and those of many are shared.
  for (const int64_t rows : {1, 200}) {
    Tensor input = Tensor::Zeros(kF32, {rows, kWidth});
    std::iota(input.mutable_data<float>().begin(), input.mutable_data<float>().end(), 0.F);
    const Session session(graph, {.threads = 2});
    const Tensor found = Unwrap(session.Run({{x, input}, {more, true}}, {end}, {check}))[0];
    for (int64_t i = 0; i < input.size(); ++i) {
      const int64_t turned = i - (i % kWidth) + ((i + 65) % kWidth);
      ASSERT_EQ(found.data<float>()[turned], i + 65) << rows << " rows";
    }
    EXPECT_THAT(session.Run({{x, input}, {more, false}}, {end}, {check}).status().message(),
                HasSubstr("too few turns"));
  }
  EXPECT_THAT(Unwrap(Session(graph).Emit("kernels", {{x, Dims{1, kWidth}}, {more}}, {end})),
              HasSubstr("@launches3"));
}

}  // namespace
}  // namespace sluice
