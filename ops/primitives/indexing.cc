// Reading and writing at positions that are data.

#include <algorithm>

#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"

namespace sluice::primitive {
namespace {

TensorType InferGather(const Inference& op) {
  const Dims x = SizesOfRank(op[0], 4);
  const Dims indices = SizesOfRank(op[1], 2);
  Expect(op[1].dtype == kI64 && indices[0] == x[0], "i64 indices for each batch");
  Expect(x[2] > 0, "something to gather from");
  return {op[0].dtype, {x[0], x[1], indices[1], x[3]}};
}

Tensor EvaluateGather(const Evaluation& op) {
  const Dims& x = op[0].dims();
  const int64_t count = op[1].dims()[1];
  const int64_t row_bytes = x[3] * SizeOf(op[0].dtype());
  Tensor result = Tensor::Uninitialized(op.result.dtype, op.result.shape.sizes());
  auto target = result.mutable_bytes().begin();
  for (int64_t table = 0; table < x[0] * x[1]; ++table) {
    for (const int64_t index : op[1].data<int64_t>().subspan(table / x[1] * count, count)) {
      const int64_t row = (table * x[2]) + std::clamp<int64_t>(index, 0, x[2] - 1);
      target = std::ranges::copy(op[0].bytes().subspan(row * row_bytes, row_bytes), target).out;
    }
  }
  return result;
}

const OpDef& kGather =
    RegisterOp({.name = "gather", .infer = InferGather, .evaluate = EvaluateGather});

TensorType InferScatter(const Inference& op) {
  const Dims x = SizesOfRank(op[0], 2);
  Expect(op[1].dtype == kI64, "i64 indices");
  Expect(op[2] == TensorType{op[0].dtype, {SizesOfRank(op[1], 1)[0], x[1]}},
         "a row for each index");
  return op[0];
}

Tensor EvaluateScatter(const Evaluation& op) {
  const int64_t width = op[0].dims()[1];
  return InWideType(op[0].dtype(), [&]<typename Wide>() {
    const auto combine = scalar::Combiner<Wide>(op.Get<std::string>("combiner"));
    Tensor result = op[0];
    std::vector<Wide> row(width);
    std::vector<Wide> update(width);
    for (int64_t j = 0; j < op[1].size(); ++j) {
      const int64_t index = op[1].data<int64_t>()[j];
      if (index < 0 || index >= op[0].dims()[0]) continue;
      ReadElements<Wide>(result, index * width, row);
      ReadElements<Wide>(op[2], j * width, update);
      std::ranges::transform(row, update, row.begin(), combine);
      WriteElements<Wide>(result, index * width, row);
    }
    return result;
  });
}

const OpDef& kScatter =
    RegisterOp({.name = "scatter", .infer = InferScatter, .evaluate = EvaluateScatter});

}  // namespace

Value Gather(Value x, Value indices) { return Apply(kGather, {x, indices}); }

Value Scatter(Value x, Value indices, Value updates, const std::string& combiner) {
  return Apply(kScatter, {x, indices, updates}, {{"combiner", combiner}});
}

}  // namespace sluice::primitive
