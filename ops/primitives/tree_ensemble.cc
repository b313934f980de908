#include "ops/primitives/tree_ensemble.h"

#include <algorithm>
#include <bit>

#include "core/elements.h"
#include "frontend/op_def.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/scalar.h"

namespace sluice::primitive {
namespace {

constexpr Attr<int64_t> kDepthAttr("depth");

enum Input : uint8_t { kRows, kNodes, kRoots, kLeaves };

TensorType InferTreeEnsemble(const Inference& op) {
  const DType word = op[kRows].dtype;
  const DType dtype = op[kLeaves].dtype;
  Expect((word == kU32 || word == kU64) && op[kNodes].dtype == word && op[kRoots].dtype == word,
         "features, nodes and roots of u32 or of u64");
  Expect(dtype == kF32 || dtype == kF64, "leaves of f32 or f64");
  const Sizes x = SizesOfRank(op[kRows], 2);
  const Sizes nodes = SizesOfRank(op[kNodes], 2);
  const Sizes roots = SizesOfRank(op[kRoots], 2);
  const Sizes leaves = SizesOfRank(op[kLeaves], 2);
  Expect(std::has_single_bit<uint64_t>(int64_t{x[1]}) &&
             std::has_single_bit<uint64_t>(int64_t{nodes[0]}),
         "powers of two of features and of nodes");
  Expect(nodes[1] == int64_t{kTreeFields} && roots[1] > 0 && leaves[0] > 0, "trees and leaves");
  const int64_t depth = op.Get(kDepthAttr);
  Expect(depth >= 0 && depth <= nodes[0], "no more steps than nodes");
  const Combine combiner = op.Get(kCombinerAttr);
  Expect(combiner == Combine::kAdd || combiner == Combine::kMin || combiner == Combine::kMax,
         "a sum or an extreme");
  return {dtype, {x[0], roots[0], leaves[1]}};
}

template <typename Float>
Tensor Evaluate(const Evaluation& op) {
  const std::vector<uint64_t> x = Elements<uint64_t>(op[kRows]);
  const std::vector<uint64_t> nodes = Elements<uint64_t>(op[kNodes]);
  const std::vector<uint64_t> roots = Elements<uint64_t>(op[kRoots]);
  const int64_t features = op[kRows].dims()[1];
  const int64_t depth = op.Get(kDepthAttr);
  const auto node_at = [&](uint64_t index) {
    return std::span(nodes).subspan(index % op[kNodes].dims()[0] * kTreeFields);
  };
  const auto leaf_of = [&](std::span<const uint64_t> row, uint64_t root) {
    std::span<const uint64_t> node = node_at(root);
    for (int64_t step = 0; step < depth; ++step) {
      const bool is_greater = row[node[kTreeFeature] % features] > node[kTreeThreshold];
      node = node_at(node[kTreeChild] + (is_greater ? 1 : 0));
    }
    return std::min<uint64_t>(node[kTreeFeature], op[kLeaves].dims()[0] - 1);
  };

  const Combine combiner = op.Get(kCombinerAttr);
  const auto combine = scalar::Combiner<double>(combiner);
  const Dims dims = op.result.shape.sizes();
  const int64_t trees = op[kRoots].dims()[1];
  std::vector<Float> totals(ElementCount(dims),
                            scalar::IdentityOf(combiner, op.result.dtype).item<Float>());
  for (int64_t i = 0; i < dims[0] * dims[1]; ++i) {
    const std::span row = std::span(x).subspan(i / dims[1] * features, features);
    const std::span own = std::span(totals).subspan(i * dims[2], dims[2]);
    for (const uint64_t root : std::span(roots).subspan(i % dims[1] * trees, trees)) {
      const std::span leaf = op[kLeaves].data<Float>().subspan(leaf_of(row, root) * dims[2]);
      for (size_t j = 0; j < own.size(); ++j) own[j] = static_cast<Float>(combine(own[j], leaf[j]));
    }
  }
  return Tensor::Of(dims, totals);
}

const OpDef& kTreeEnsemble = RegisterOp({
    .name = "tree_ensemble",
    .attributes = {kDepthAttr, kCombinerAttr},
    .traits = {Kind::kSequential},
    .infer = InferTreeEnsemble,
    .evaluate =
        [](const Evaluation& op) {
          return op.result.dtype == kF64 ? Evaluate<double>(op) : Evaluate<float>(op);
        },
});

}  // namespace

Value TreeEnsemble(Value x, Value nodes, Value roots, Value leaves, int64_t depth,
                   Combine combiner) {
  return Apply(kTreeEnsemble, {x, nodes, roots, leaves},
               {{kDepthAttr, depth}, {kCombinerAttr, combiner}});
}

}  // namespace sluice::primitive
