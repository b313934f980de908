#include "importers/onnx/ops/linear_algebra.h"

#include <map>

#include "absl/strings/str_split.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/by_sizes.h"
#include "ops/einsum.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/matrices.h"

namespace sluice::onnx {
namespace {

Value ExpandGemm(const Invocation& op) {
  // A product that f16 cannot hold may fit once it is scaled.
  const bool is_scaled = op.Float("alpha", 1) != 1 || op.Float("beta", 1) != 1;
  const auto operand = [&](size_t input) { return is_scaled ? AtLeastF32(op[input]) : op[input]; };
  // From opset 29, `A` may have any rank from 1 up.
  const auto matrix = [&](size_t input, const char* role, const char* flag) {
    RequireMinimumRank(op[input].type(), 1, role);
    const Value x = input == 0 && op.opset() >= 29 ? operand(0) : OfRank(operand(input), 2, role);
    return op.Flag(flag) && x.rank() > 1 ? SwapAxes(x) : x;
  };
  const auto scaled = [&](Value x, const char* name) {
    return op.Float(name, 1) == 1 ? x : x * op.Float(name, 1);
  };
  Value y = scaled(MatrixProduct(matrix(0, "`A`", "transA"), matrix(1, "`B`", "transB")), "alpha");
  if (op.HasInput(2) && op.Float("beta", 1) != 0) y += scaled(Within(operand(2), y, "`C`"), "beta");
  return As(y, op[0].dtype());
}

// With few choices, each reads only the weights of its group. With many, every group's weights are
// read anyway, so one product serves all and the choices pick from it.
Value ExpandGroupedMatMul(const Invocation& op) {
  const Value x = OfRank(op[0], 2, "the input");
  const Value given = OfRank(op[1], 3, "the weights");
  const Value weights = op.Flag("transB") ? SwapAxes(given) : given;
  const Size choices = SizeAt(OfRank(op[2], 2, "the group indices"), 1);
  const Value groups = OfSizes(op[2], {SizeAt(x, 0), choices}, "the group indices");
  const Size count = SizeAt(weights, 0);
  const Value y =
      SizeAt(x, 0) * choices < count
          ? Squeeze(MatMul(ExpandDims(ExpandDims(x, 1), 1), Gather(weights, groups)), {2})
          : Gather(SwapAxes(MatMul(x, weights), 0, 1), groups, {.axis = 1, .batch_axes = 1});
  if (!op.HasInput(3)) return y;
  return y + Gather(OfSizes(op[3], {count, SizeAt(weights, 2)}, "the bias"), groups);
}

// The axis that each letter of a term names. An equation that does not fit is refused later.
std::multimap<char, int> LetteredAxes(std::string term, int rank) {
  std::erase(term, ' ');
  const size_t ellipsis = term.find("...");
  std::multimap<char, int> axes;
  for (size_t i = 0; i < term.size(); ++i) {
    const size_t axis = i < ellipsis ? i : rank - (term.size() - i);
    if (term[i] != '.' && std::cmp_less(axis, rank)) axes.emplace(term[i], axis);
  }
  return axes;
}

// As in NumPy, a letter of size 1 in one operand takes the size that it has in another.
Value ExpandEinsum(const Invocation& op) {
  const auto& equation = op.Get<std::string>("equation");
  std::vector<std::string> terms = absl::StrSplit(equation.substr(0, equation.find("->")), ',');
  terms.resize(op.inputs.size());
  std::map<char, Size> extents;
  for (size_t i = 0; i < terms.size(); ++i) {
    for (const auto [letter, axis] : LetteredAxes(terms[i], op[i].rank())) {
      if (SizeAt(op[i], axis) != 1) extents.emplace(letter, SizeAt(op[i], axis));
    }
  }
  std::vector<Operand> operands;
  for (size_t i = 0; i < terms.size(); ++i) {
    Sizes sizes = SizesOf(op[i]);
    const std::multimap<char, int> axes = LetteredAxes(terms[i], op[i].rank());
    for (const auto [letter, axis] : axes) {
      if (sizes[axis] == 1 && axes.count(letter) == 1 && extents.contains(letter))
        sizes[axis] = extents.at(letter);
    }
    operands.emplace_back(BroadcastToSizes(op[i], sizes));
  }
  return Einsum(equation, operands);
}

const bool kRegistered = RegisterOnnxOps({
    {"MatMul", 1, "T, T -> T", "",
     [](const Invocation& op) { return MatrixProduct(op[0], op[1]); }},
    {"Gemm", 1, "T, T, T? -> T", "alpha beta broadcast transA transB", ExpandGemm},
    {"GroupedMatMul", 29, "T, T, _, T? -> T", "transB", ExpandGroupedMatMul},
    {"Einsum", 12, "T... -> T", "equation", ExpandEinsum},
    {"Det", 11, "T -> T", "", [](const Invocation& op) { return Determinant(op[0]); }},
});

}  // namespace

Value MatrixProduct(Value a, Value b) {
  if (b.rank() == 1) return Squeeze(MatrixProduct(a, ExpandDims(b, 1)), {-1});
  if (a.rank() == 1) return Squeeze(MatMul(ExpandDims(a, 0), b), {-2});
  return MatMul(a, b);
}

}  // namespace sluice::onnx
