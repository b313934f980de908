// The kernels for long rows that sort and search.

#include <random>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

// With many ties, both zeros, the extremes of the type, and in the last row, NaNs of either sign.
Tensor Rows(DType dtype, int64_t length) {
  std::mt19937 random(length);
  const std::vector<double> odd = {0.0, -0.0, 1e300, -1e300, 3e9, -3e9, 1e-40, 0.5};
  Tensor rows = Tensor::Uninitialized(kF64, {3, length});
  for (int64_t i = 0; double& x : rows.mutable_data<double>()) {
    x = random() % 4 == 0 ? odd[random() % odd.size()] : static_cast<double>(random() % 600) - 300;
    if (i++ >= 2 * length && random() % 9 == 0) x = std::copysign(kNan, x);
  }
  return rows.Cast(dtype);
}

TEST(Ordering, LongRowsOfEveryTypeGiveTheReferencesPositions) {
  for (const DType dtype : {kF32, kF64, kF16, kI8, kU8, kI32, kU32, kI64, kU64}) {
    for (const Dim& length : {Dim(301), Dim()}) {
      Graph graph;
      const Value x = graph.Placeholder("x", dtype, {3, length});
      const std::vector<Endpoint> fetches = {Sort(x).indices, Sort(x, Order::kDescending).indices,
                                             TopK(Reverse(x, 1), 100).indices, ArgMax(x),
                                             ArgMin(x)};
      const std::vector<Feed> feeds = {{x, Rows(dtype, 301)}};
      const Fetched expected =
          Unwrap(Session(graph, {.engine = Engine::kReference}).Run(feeds, fetches));
      const Fetched found = Unwrap(Session(graph).Run(feeds, fetches));
      for (size_t i = 0; i < found.size(); ++i)
        EXPECT_TRUE(Matches(found[i], expected[i])) << ToString(x.type()) << " " << i;
    }
  }
}

}  // namespace
}  // namespace sluice
