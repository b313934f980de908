#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"

namespace sluice::primitive {
namespace {

// sums[0, count) += factor * row[0, count)
template <typename Wide>
void AddScaledRow(Wide* sums, Wide factor, const Wide* row, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] = scalar::Add(sums[i], scalar::Mul(factor, row[i]));
}

TensorType InferMatMul(const Inference& op) {
  RequireSameDType(op.inputs);
  RequireDType(op[0], Accepts::kNumbers);
  const Sizes a = SizesOfRank(op[0], 3);
  const Sizes b = SizesOfRank(op[1], 3);
  Expect(a[0] == b[0] && a[2] == b[1], "[b, m, k] and [b, k, n]");
  return {op[0].dtype, {a[0], a[1], b[2]}};
}

Tensor EvaluateMatMul(const Evaluation& op) {
  const Dims dims = op.result.shape.sizes();
  const int64_t depth = op[0].dims()[2];
  const int64_t columns = dims[2];
  return InWideType(op.result.dtype, [&]<typename Wide>() {
    const std::vector<Wide> a = Elements<Wide>(op[0]);
    const std::vector<Wide> b = Elements<Wide>(op[1]);
    std::vector<Wide> sums(ElementCount(dims));
    for (int64_t row = 0; row < dims[0] * dims[1]; ++row) {
      for (int64_t k = 0; k < depth; ++k) {
        AddScaledRow(sums.data() + (row * columns), a[(row * depth) + k],
                     b.data() + (((row / dims[1] * depth) + k) * columns), columns);
      }
    }
    return FromElements(op.result.dtype, dims, sums);
  });
}

Value MatMulGradient(const Backward& op) {
  const Value other = Transpose(op[1 - op.input], {0, 2, 1});
  return op.input == 0 ? MatMul(op.gradient, other) : MatMul(other, op.gradient);
}

const OpDef& kMatMul = RegisterOp({.name = "matmul",
                                   .traits = {Kind::kContraction},
                                   .infer = InferMatMul,
                                   .evaluate = EvaluateMatMul,
                                   .gradient = MatMulGradient});

}  // namespace

Value MatMul(Value a, Value b) { return Apply(kMatMul, {a, b}); }

}  // namespace sluice::primitive
