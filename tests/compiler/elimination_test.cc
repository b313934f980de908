// Matrices of several panels, against the equations that define the results.

#include <cmath>

#include "tests/importers/text_graph.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

TEST(Elimination, SolvesAndFactorsMatricesOfAnySize) {
  for (const auto& [n, is_open] :
       {std::pair{16, false}, {37, false}, {37, true}, {5, true}, {131, false}}) {
    Tensor elements = Counting({2, n, n}, kF64);
    for (double& x : elements.mutable_data<double>()) x = std::sin(x * x);
    Graph graph;
    const Dim size = is_open ? Dim("n") : Dim(n);
    const Value a = graph.Placeholder("a", kF64, {2, size, size});
    const Value right = Slice(a * a, 2, {0, 3});
    const Value square = MatMul(a, SwapAxes(a));
    const Value factor = Cholesky(square);
    const Fetched errors = Unwrap(Session(graph).Run(
        {{a, elements}},
        {Max(Abs(MatMul(a, Solve(a, right)) - right)),
         Max(Abs(MatMul(factor, SwapAxes(factor)) - square)),
         Max(Abs(MatMul(factor,
                        TriangularSolve(factor + UpperTriangle(a, 1), right, Triangle::kLower)) -
                 right)),
         Max(Abs(MatMul(SwapAxes(factor), TriangularSolve(SwapAxes(factor) + LowerTriangle(a, -1),
                                                          right, Triangle::kUpper)) -
                 right)),
         Max(Abs(Cholesky(LowerTriangle(square)) - factor)),
         Max(Abs((Determinant(a) * Determinant(Tanh(a)) / Determinant(MatMul(a, Tanh(a)))) - 1))}));
    for (const Tensor& error : errors) EXPECT_LT(error.item<double>(), 1e-8) << n;
  }
}

TEST(Elimination, ThreadsShareABatchOfDecompositions) {
  const Graph graph = Unwrap(LoadContents(NodeText("x", "Placeholder", {}, "dtype=DT_DOUBLE") +
                                          NodeText("lu", "Lu", {"x"})));
  Tensor matrices = Counting({500, 7, 7}, kF64);
  for (double& x : matrices.mutable_data<double>()) x = std::sin(x * x);
  const auto run = [&](int threads) {
    return Session(graph, {.threads = threads}).Run({{"x", matrices}}, {"lu"});
  };
  EXPECT_TRUE(Unwrap(run(3))[0].IdenticalTo(Unwrap(run(1))[0]));
  std::ranges::fill(matrices.mutable_data<double>().last(49), 0);
  EXPECT_TRUE(FailsWith(run(3), "invalid-argument"));
}

}  // namespace
}  // namespace sluice
