#include "ops/primitives/tree_ensemble.h"

#include <algorithm>
#include <bit>

#include "core/elements.h"
#include "frontend/op_def.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"

namespace sluice::primitive {
namespace {

enum Input : uint8_t { kRows, kNodes, kRoots, kLeaves };

TensorType InferTreeEnsemble(const Inference& op) {
  const DType dtype = op[kRows].dtype;
  Expect((dtype == kF32 || dtype == kF64) && op[kLeaves].dtype == dtype, "f32 or f64 features");
  Expect(op[kNodes].dtype == TreeIndexType(dtype) && op[kRoots].dtype == TreeIndexType(dtype),
         "indices as wide as the features");
  const Sizes x = SizesOfRank(op[kRows], 2);
  const Sizes nodes = SizesOfRank(op[kNodes], 2);
  const Sizes roots = SizesOfRank(op[kRoots], 2);
  const Sizes leaves = SizesOfRank(op[kLeaves], 2);
  Expect(
      x[1] > 0 && nodes[0] > 0 && nodes[1] == int64_t{kTreeFields} && roots[1] > 0 && leaves[0] > 0,
      "features, nodes, trees and leaves");
  const int64_t depth = op.Get<int64_t>("depth");
  Expect(depth >= 0 && depth <= nodes[0], "no more steps than nodes");
  const auto& combiner = op.Get<std::string>("combiner");
  Expect(combiner == "add" || combiner == "min" || combiner == "max", "a sum or an extreme");
  return {dtype, {x[0], roots[0], leaves[1]}};
}

template <typename Float, typename Word>
Tensor Evaluate(const Evaluation& op) {
  const auto within = [](Word index, int64_t count) {
    return std::min<uint64_t>(static_cast<std::make_unsigned_t<Word>>(index), count - 1);
  };
  const int64_t features = op[kRows].dims()[1];
  const int64_t depth = op.Get<int64_t>("depth");
  const auto node_at = [&](Word index) {
    return op[kNodes].data<Word>().subspan(within(index, op[kNodes].dims()[0]) * kTreeFields);
  };
  const auto leaf_of = [&](std::span<const Float> row, Word root) {
    std::span<const Word> node = node_at(root);
    for (int64_t step = 0; step < depth; ++step) {
      const bool is_greater =
          row[within(node[kTreeFeature], features)] > std::bit_cast<Float>(node[kTreeThreshold]);
      node = node_at(static_cast<Word>(static_cast<uint64_t>(node[kTreeChild]) + is_greater));
    }
    return within(node[kTreeFeature], op[kLeaves].dims()[0]);
  };

  const auto& combiner = op.Get<std::string>("combiner");
  const auto combine = scalar::Combiner<double>(combiner);
  const Dims dims = op.result.shape.sizes();
  const int64_t trees = op[kRoots].dims()[1];
  std::vector<Float> totals(ElementCount(dims),
                            scalar::IdentityOf(combiner, op.result.dtype).item<Float>());
  for (int64_t i = 0; i < dims[0] * dims[1]; ++i) {
    const std::span row = op[kRows].data<Float>().subspan(i / dims[1] * features, features);
    const std::span own = std::span(totals).subspan(i * dims[2], dims[2]);
    for (const Word root : op[kRoots].data<Word>().subspan(i % dims[1] * trees, trees)) {
      const std::span leaf = op[kLeaves].data<Float>().subspan(leaf_of(row, root) * dims[2]);
      for (size_t j = 0; j < own.size(); ++j) own[j] = static_cast<Float>(combine(own[j], leaf[j]));
    }
  }
  return Tensor::Of(dims, totals);
}

const OpDef& kTreeEnsemble = RegisterOp({
    .name = "tree_ensemble",
    .infer = InferTreeEnsemble,
    .evaluate =
        [](const Evaluation& op) {
          return op.result.dtype == kF64 ? Evaluate<double, int64_t>(op)
                                         : Evaluate<float, int32_t>(op);
        },
    // The result is a step function of the features, and the tables are constants.
    .gradient = [](const Backward&) { return Value(); },
});

}  // namespace

Value TreeEnsemble(Value x, Value nodes, Value roots, Value leaves, int64_t depth,
                   const std::string& combiner) {
  return Apply(kTreeEnsemble, {x, nodes, roots, leaves},
               {{"depth", depth}, {"combiner", combiner}});
}

}  // namespace sluice::primitive
