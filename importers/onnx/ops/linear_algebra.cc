#include "importers/onnx/ops/linear_algebra.h"

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/einsum.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// Each row of a determinant's matrix adds a step to the graph.
constexpr int64_t kMaxDeterminantRows = 512;

Value ExpandGemm(const Invocation& op) {
  // A product that f16 cannot hold may fit once it is scaled.
  const bool is_scaled = op.Float("alpha", 1) != 1 || op.Float("beta", 1) != 1;
  const auto operand = [&](size_t input) { return is_scaled ? AtLeastF32(op[input]) : op[input]; };
  const auto matrix = [&](size_t input, const char* role, const char* flag) {
    const Value x = OfRank(operand(input), 2, role);
    return op.Flag(flag) ? SwapAxes(x) : x;
  };
  const auto scaled = [&](Value x, const char* name) {
    return op.Float(name, 1) == 1 ? x : x * op.Float(name, 1);
  };
  Value y = scaled(MatMul(matrix(0, "`A`", "transA"), matrix(1, "`B`", "transB")), "alpha");
  if (op.HasInput(2) && op.Float("beta", 1) != 0) y += scaled(Within(operand(2), y, "`C`"), "beta");
  return As(y, op[0].dtype());
}

Value ExpandEinsum(const Invocation& op) {
  std::vector<Operand> operands;
  for (size_t i = 0; i < op.inputs.size(); ++i) operands.emplace_back(op[i]);
  return Einsum(op.Get<std::string>("equation"), operands);
}

// Gaussian elimination with partial pivoting. Each step drops the first row and column.
Value ExpandDet(const Invocation& op) {
  RequireMinimumRank(op[0].type(), 2);
  Dims batch = SizesOf(op[0]);
  const int64_t n = batch.back();
  if (op[0].shape()[-2].size() != n || n > kMaxDeterminantRows) {
    Fail("shape-mismatch", "a determinant needs square matrices of up to %d rows, not %s",
         kMaxDeterminantRows, ToString(op[0].type()));
  }
  batch.resize(batch.size() - 2);
  const int64_t count = ElementCount(batch);
  Value matrix = Reshape(Widened(op[0]), {count, n, n});
  Value determinant = Filled(op, Tensor(1).Cast(matrix.dtype()), {count, 1, 1});
  for (int64_t step = 0; step < n; ++step) {
    const Value largest = ExpandDims(ArgMax(Abs(At(matrix, 2, 0)), 1), 1);
    const Value row = Gather(matrix, largest, {.axis = 1, .batch_axes = 1});
    const Value pivot = Slice(row, 2, {0, 1});
    determinant *= Where(ExpandDims(Equal(largest, 0), 2), pivot, -pivot);
    const Value is_pivot = ExpandDims(Equal(Positions(matrix, 1), largest), 2);
    const Value rest = Slice(Where(is_pivot, Slice(matrix, 1, {0, 1}), matrix), 1, {.start = 1});
    const Value factors = Slice(rest, 2, {0, 1}) / Where(Equal(pivot, 0), 1, pivot);
    matrix = Slice(rest - (factors * row), 2, {.start = 1});
  }
  return As(Reshape(determinant, batch), op[0].dtype());
}

const bool kRegistered = RegisterOnnxOps({
    {"MatMul", 1, "T, T -> T", "",
     [](const Invocation& op) { return MatrixProduct(op[0], op[1]); }},
    {"Gemm", 1, "T, T, T? -> T", "alpha beta broadcast transA transB", ExpandGemm},
    {"Einsum", 12, "T... -> T", "equation", ExpandEinsum},
    {"Det", 11, "T -> T", "", ExpandDet},
});

}  // namespace

Value MatrixProduct(Value a, Value b) {
  if (b.rank() == 1) return Squeeze(MatrixProduct(a, ExpandDims(b, 1)), {-1});
  if (a.rank() == 1) return Squeeze(MatMul(ExpandDims(a, 0), b), {-2});
  return MatMul(a, b);
}

}  // namespace sluice::onnx
