// Solving and factoring batches of matrices.

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/matrices.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

bool IsAdjoint(const Expansion& op) { return op.attributes.GetOr("adjoint", false); }

Value MatricesOf(const Expansion& op) {
  RequireMinimumRank(op[0].type(), 2, "the matrices");
  return IsAdjoint(op) ? SwapAxes(op[0]) : op[0];
}

Value ExpandTriangularSolve(const Expansion& op) {
  const bool is_lower = op.attributes.GetOr("lower", true) != IsAdjoint(op);
  return TriangularSolve(MatricesOf(op), op[1], is_lower ? Triangle::kLower : Triangle::kUpper);
}

Values ExpandLogDeterminant(const Expansion& op) {
  const auto [sign, log] = LogDeterminant(op[0]);
  return std::vector{sign, log};
}

Value ExpandCross(const Expansion& op) {
  if (op[0].shape()[-1] != Dim(3))
    Fail("shape-mismatch", "a cross product needs vectors of 3, not %s", ToString(op[0].type()));
  const auto turned = [](Value x, int64_t by) {
    return Concat({Slice(x, -1, {.start = by}), Slice(x, -1, {0, by})}, -1);
  };
  const Value b = OfSizes(op[1], SizesOf(op[0]), "the second operand");
  return (turned(op[0], 1) * turned(b, 2)) - (turned(op[0], 2) * turned(b, 1));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"MatrixInverse", "T -> T", [](const Expansion& op) { return Inverse(MatricesOf(op)); }},
    {"MatrixSolve", "T, T -> T", [](const Expansion& op) { return Solve(MatricesOf(op), op[1]); }},
    {"MatrixTriangularSolve", "T, T -> T", ExpandTriangularSolve},
    {"MatrixDeterminant", "T -> T", [](const Expansion& op) { return Determinant(op[0]); }},
    {"LogMatrixDeterminant", "T -> sign:T, log_abs_determinant:T", ExpandLogDeterminant},
    {"Cholesky", "T -> T", [](const Expansion& op) { return Cholesky(op[0]); }},
    {"Cross", "T, T -> T", ExpandCross},
});

}  // namespace
}  // namespace sluice::tensorflow
