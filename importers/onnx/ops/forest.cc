#include "importers/onnx/ops/forest.h"

#include <algorithm>
#include <map>

#include "importers/onnx/ops/tree_table.h"
#include "ops/array.h"
#include "ops/complex/transforms.h"
#include "ops/primitives/math.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/type_rules.h"

namespace sluice::onnx {
namespace {

// In place of the one target that a subtree contributes to.
constexpr int64_t kNoTarget = -1;
constexpr int64_t kManyTargets = -2;

int64_t CommonTarget(int64_t a, int64_t b) {
  if (a == kNoTarget || b == kNoTarget) return a == kNoTarget ? b : a;
  return a == b ? a : kManyTargets;
}

void CheckFeaturesAndTargets(const Forest& forest, Value x) {
  // One comparison with the width, which may be open, and not one for each node.
  int64_t highest = -1;
  const auto fail_at = [&](int64_t i) {
    Fail("index-out-of-range", "%s tests feature %d, but the input is %s", forest.place(i),
         forest.nodes[i].feature, ToString(x.type()));
  };
  for (int64_t i = 0; i < std::ssize(forest.nodes); ++i) {
    const TreeNode& node = forest.nodes[i];
    for (const auto& [target, weight] : node.weights) {
      if (target >= 0 && target < forest.targets) continue;
      Fail("invalid-node", "%s has a weight for target %d, but there are %s", forest.place(i),
           target, CountOf(forest.targets, "target"));
    }
    if (node.test == Test::kLeaf) continue;
    if (node.feature < 0) fail_at(i);
    if (highest < 0 || node.feature > forest.nodes[highest].feature) highest = i;
  }
  if (highest >= 0 && forest.nodes[highest].feature >= SizeAt(x, 1)) fail_at(highest);
}

// The trees of each target, if each tree serves only one, as boosted trees do, and the targets have
// about as many. Otherwise one group of all the trees.
std::vector<Dims> GroupTrees(const Forest& forest, const Dims& order) {
  Dims targets(forest.nodes.size(), kNoTarget);
  for (const int64_t i : order) {
    const TreeNode& node = forest.nodes[i];
    for (const auto& [target, weight] : node.weights) targets[i] = CommonTarget(targets[i], target);
    if (node.test != Test::kLeaf)
      targets[i] = CommonTarget(targets[node.if_true], targets[node.if_false]);
  }
  const size_t most = 2 * forest.roots.size() / forest.targets;
  if (most == 0) return {forest.roots};
  std::vector<Dims> groups(forest.targets);
  for (const int64_t root : forest.roots) {
    if (targets[root] == kManyTargets) return {forest.roots};
    Dims& group = groups[std::max<int64_t>(targets[root], 0)];
    group.push_back(root);
    if (group.size() > most) return {forest.roots};
  }
  return groups;
}

// The distinct rows of weights. A forest of pure leaves has only one for each class.
class LeafTable {
 public:
  LeafTable(int64_t width, Combine combiner)
      : width_(width),
        combine_(scalar::Combiner<double>(combiner)),
        nothing_(scalar::IdentityOf(combiner, kF64).item<double>()) {}

  // With a width of 1, the target is that of the tree's group.
  int64_t RowOf(const LeafWeights& weights) {
    const auto [entry, is_new] = rows_.try_emplace(weights, std::ssize(elements_) / width_);
    const int64_t row = entry->second;
    if (!is_new) return row;
    CheckTableSize({row + 1, width_});
    elements_.resize(elements_.size() + width_, nothing_);
    for (const auto& [target, weight] : weights) {
      double& element = elements_[(row * width_) + (target % width_)];
      element = combine_(element, weight);
    }
    return row;
  }

  Tensor AsTensor() const {
    return Tensor::Of({std::ssize(elements_) / width_, width_}, elements_);
  }
  double nothing() const { return nothing_; }

 private:
  int64_t width_;
  double (*combine_)(double, double);
  double nothing_;
  std::map<LeafWeights, int64_t> rows_;
  std::vector<double> elements_;
};

}  // namespace

Dims ChildrenFirst(const Forest& forest) {
  enum State : uint8_t { kUnseen, kOnPath, kDone };
  std::vector<State> states(forest.nodes.size(), kUnseen);
  Dims order;
  Dims path;  // A tree may be too deep for recursion.
  const auto enter = [&](int64_t node) {
    if (states[node] == kOnPath) {
      Fail("invalid-node", "the trees have a cycle: %s leads back to %s", forest.place(path.back()),
           forest.place(node));
    }
    if (states[node] == kDone) return false;
    states[node] = kOnPath;
    path.push_back(node);
    return true;
  };
  for (int64_t start = 0; start < std::ssize(forest.nodes); ++start) {
    for (enter(start); !path.empty();) {
      const TreeNode& node = forest.nodes[path.back()];
      if (node.test != Test::kLeaf && (enter(node.if_true) || enter(node.if_false))) continue;
      states[order.emplace_back(path.back())] = kDone;
      path.pop_back();
    }
  }
  return order;
}

Value EvaluateForest(const Expansion& op, const Forest& forest, Value x, Combine combiner) {
  if (forest.targets < 1 || forest.roots.empty())
    Fail("invalid-node", "an ensemble needs at least one tree and one target");
  CheckFeaturesAndTargets(forest, x);
  const Dims order = ChildrenFirst(forest);
  const std::vector<Dims> groups = GroupTrees(forest, order);

  LeafTable leaves(forest.targets / std::ssize(groups), combiner);
  TreeTable table;
  std::vector<TreeTable::Subtree> subtrees(forest.nodes.size());
  for (const int64_t i : order) {
    const TreeNode& node = forest.nodes[i];
    subtrees[i] = node.test == Test::kLeaf
                      ? TreeTable::Leaf(leaves.RowOf(node.weights))
                      : table.Branch(node, subtrees[node.if_true], subtrees[node.if_false]);
  }

  // Shorter groups are filled with a leaf that contributes nothing.
  const int64_t trees = std::ssize(std::ranges::max(groups, {}, &Dims::size));
  const int64_t filler = table.Add(TreeTable::Leaf(leaves.RowOf({})));
  Dims roots;
  for (const Dims& group : groups) {
    for (const int64_t root : group) roots.push_back(table.Add(subtrees[root]));
    roots.insert(roots.end(), trees - std::ssize(group), filler);
  }
  const Value totals = Reshape(table.Walk(op, x, Tensor::Of({std::ssize(groups), trees}, roots),
                                          leaves.AsTensor(), combiner),
                               {SizeAt(x, 0), forest.targets});
  return combiner == Combine::kAdd ? totals : Where(Equal(totals, leaves.nothing()), 0, totals);
}

}  // namespace sluice::onnx
