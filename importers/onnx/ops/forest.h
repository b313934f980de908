// Decision trees in one form for all the ops that hold them, and their compilation.

#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "importers/onnx/ops/invocation.h"
#include "ops/primitives/combine.h"

namespace sluice::onnx {

// In the order of `TreeEnsemble`'s numbers.
enum class Test : uint8_t {
  kLessEqual,
  kLess,
  kGreaterEqual,
  kGreater,
  kEqual,
  kNotEqual,
  kMember,
  kLeaf
};

// What a leaf contributes, as pairs of a target and a weight.
using LeafWeights = std::vector<std::pair<int64_t, double>>;

struct TreeNode {
  Test test = Test::kLeaf;
  bool holds_for_nan = false;
  int64_t feature = 0;
  double threshold = 0;
  std::vector<double> members;
  // Positions in `Forest::nodes`, which must exist. Trees may share nodes.
  int64_t if_true = 0;
  int64_t if_false = 0;
  LeafWeights weights;
};

struct Forest {
  std::vector<TreeNode> nodes;
  Dims roots;
  int64_t targets = 1;
  // How the file calls a node, as in "node 7 of tree 3".
  std::function<std::string(int64_t node)> place;
};

// Every node's position, each after those of its children. Throws if there is a cycle.
Dims ChildrenFirst(const Forest& forest);

// [rows, targets]: the weights that the trees give each row of `x`, an f32 or f64 matrix, combined
// by `combiner`. A target that gets none is zero. Throws for a damaged tree.
Value EvaluateForest(const Expansion& op, const Forest& forest, Value x, Combine combiner);

}  // namespace sluice::onnx
