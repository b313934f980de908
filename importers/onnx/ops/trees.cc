// Ensembles of decision trees. The classifier and the regressor list nodes by the numbers of their
// tree and of themselves; `TreeEnsemble` lists branches and leaves apart, by position.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <unordered_set>

#include "absl/strings/str_cat.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/forest.h"
#include "importers/onnx/ops/predictions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// In the order of `Test`.
constexpr auto kModes =
    std::to_array<std::string_view>({"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT",
                                     "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"});

// In the order of `TreeEnsemble`'s numbers.
enum Aggregate : uint8_t { kAverage, kSum, kMin, kMax };
constexpr auto kAggregates = std::to_array<std::string_view>({"AVERAGE", "SUM", "MIN", "MAX"});

// A list with an entry for each node, or for each weight.
Dims Integers(const Invocation& op, const std::string& name, int64_t count) {
  return OfLength(op.Ints(name), count, name);
}

Dims HoldsForNan(const Invocation& op, int64_t count) {
  constexpr const char* kName = "nodes_missing_value_tracks_true";
  return op.Ints(kName).empty() ? Dims(count) : Integers(op, kName, count);
}

// The reader of the classifier's and the regressor's trees.
class NumberedTrees {
 public:
  // The weights' attributes start with `prefix`.
  NumberedTrees(const Invocation& op, const std::string& prefix, int64_t targets)
      : op_(op), trees_(op.Ints("nodes_treeids")), ids_(Integers(op, "nodes_nodeids", count())) {
    forest_ = {.nodes = std::vector<TreeNode>(count()),
               .targets = targets,
               .place = [this](int64_t i) { return Place(trees_[i], ids_[i]); }};
    for (int64_t i = 0; i < count(); ++i) {
      if (!positions_.try_emplace({trees_[i], ids_[i]}, i).second)
        Fail("invalid-node", "%s is defined twice", forest_.place(i));
    }
    ReadBranches();
    ReadWeights(prefix);
    FindRoots();
  }

  const Forest& forest() const { return forest_; }

 private:
  static std::string Place(int64_t tree, int64_t id) {
    return absl::StrFormat("node %d of tree %d", id, tree);
  }

  int64_t count() const { return std::ssize(trees_); }

  int64_t Child(int64_t parent, int64_t id) const {
    const auto entry = positions_.find({trees_[parent], id});
    if (entry != positions_.end()) return entry->second;
    Fail("invalid-node", "%s has the child %d, which is missing", forest_.place(parent), id);
  }

  void ReadBranches() {
    const auto modes = OfLength(op_.Strings("nodes_modes"), count(), "nodes_modes");
    const auto thresholds = OfLength(Numbers(op_, "nodes_values"), count(), "nodes_values");
    const Dims features = Integers(op_, "nodes_featureids", count());
    const Dims if_true = Integers(op_, "nodes_truenodeids", count());
    const Dims if_false = Integers(op_, "nodes_falsenodeids", count());
    const Dims holds_for_nan = HoldsForNan(op_, count());
    for (int64_t i = 0; i < count(); ++i) {
      const auto test = static_cast<Test>(std::ranges::find(kModes, modes[i]) - kModes.begin());
      if (test == Test::kLeaf) continue;
      if (test > Test::kNotEqual)
        Fail("invalid-node", "%s has the unknown mode \"%s\"", forest_.place(i), modes[i]);
      forest_.nodes[i] = {.test = test,
                          .holds_for_nan = holds_for_nan[i] != 0,
                          .feature = features[i],
                          .threshold = thresholds[i],
                          .if_true = Child(i, if_true[i]),
                          .if_false = Child(i, if_false[i])};
    }
  }

  // Some converters give weights to branches too, which mean nothing.
  void ReadWeights(const std::string& prefix) {
    const std::vector<double> weights = Numbers(op_, prefix + "_weights");
    const Dims trees = Integers(op_, prefix + "_treeids", std::ssize(weights));
    const Dims ids = Integers(op_, prefix + "_nodeids", std::ssize(weights));
    const Dims targets = Integers(op_, prefix + "_ids", std::ssize(weights));
    for (size_t i = 0; i < weights.size(); ++i) {
      const auto entry = positions_.find({trees[i], ids[i]});
      if (entry == positions_.end())
        Fail("invalid-node", "weight %d is for %s, which is missing", i, Place(trees[i], ids[i]));
      TreeNode& node = forest_.nodes[entry->second];
      if (node.test == Test::kLeaf) node.weights.emplace_back(targets[i], weights[i]);
    }
  }

  // A tree's root is its first node, or else the top of what leads to that.
  void FindRoots() {
    Dims parents(count(), -1);
    for (const int64_t i : ChildrenFirst(forest_)) {
      const TreeNode& node = forest_.nodes[i];
      if (node.test != Test::kLeaf) parents[node.if_true] = parents[node.if_false] = i;
    }
    std::unordered_set<int64_t> seen;
    for (int64_t i = 0; i < count(); ++i) {
      if (!seen.insert(trees_[i]).second) continue;
      int64_t& root = forest_.roots.emplace_back(i);
      while (parents[root] >= 0) root = parents[root];
    }
  }

  const Invocation& op_;
  Dims trees_;
  Dims ids_;
  std::map<std::pair<int64_t, int64_t>, int64_t> positions_;
  Forest forest_;
};

Value Aggregated(const Invocation& op, const Forest& forest, int64_t aggregate) {
  if (aggregate < 0 || aggregate > kMax)
    FailAsUnsupported("aggregate_function", std::to_string(aggregate));
  constexpr auto kCombiners =
      std::to_array({Combine::kAdd, Combine::kAdd, Combine::kMin, Combine::kMax});
  const Value totals = EvaluateForest(op, forest, Samples(op), kCombiners[aggregate]);
  return aggregate == kAverage ? totals / static_cast<double>(forest.roots.size()) : totals;
}

Value ExpandRegressor(const Invocation& op) {
  const NumberedTrees trees(op, "target", op.Int("n_targets", 1));
  const std::string_view name = op.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  const Value totals =
      Aggregated(op, trees.forest(), std::ranges::find(kAggregates, name) - kAggregates.begin());
  return As(Transformed(WithOffsets(op, totals, "base_values"), TransformOf(op)), kF32);
}

// With two classes, converters give weights to only one, and mean the second whichever they name.
// Those weights are probabilities, unless some are negative or a logistic or a softmax follows.
Value BinaryScores(const Invocation& op, Forest forest, int64_t named) {
  forest.targets = 1;
  bool are_probabilities = TransformOf(op) == Transform::kNone;
  for (TreeNode& node : forest.nodes) {
    for (auto& [target, weight] : node.weights) {
      target = 0;
      are_probabilities &= weight >= 0;
    }
  }
  Value score = Aggregated(op, forest, kSum);
  const std::vector<double> base = Numbers(op, "base_values");
  if (!base.empty()) score += base.size() == 1 ? base[0] : OfLength(base, 2, "base_values")[named];
  const bool adds_to_one = are_probabilities || TransformOf(op) == Transform::kProbit;
  return Concat({adds_to_one ? 1 - score : -score, score}, 1);
}

Values ExpandClassifier(const Invocation& op) {
  const Dims labels = op.Ints("classlabels_int64s");
  const NumberedTrees trees(op, "class", std::ssize(labels));
  const Dims classes = op.Ints("class_ids");
  const auto has_only = [&](int64_t named) {
    return std::ranges::count(classes, named) == std::ssize(classes);
  };
  const Value scores = labels.size() == 2 && (has_only(0) || has_only(1))
                           ? BinaryScores(op, trees.forest(), has_only(0) ? 0 : 1)
                           : WithOffsets(op, Aggregated(op, trees.forest(), kSum), "base_values");
  return Classified(op, labels, scores, scores);
}

// The sets of the nodes that test membership follow one another, each ended by a NaN.
void ReadMembers(const Invocation& op, Forest& forest) {
  const std::vector<double> members = Numbers(op, "membership_values");
  auto next = members.begin();
  for (int64_t i = 0; i < std::ssize(forest.nodes); ++i) {
    if (forest.nodes[i].test != Test::kMember) continue;
    if (next == members.end())
      Fail("invalid-node", "`membership_values` has no set for %s", forest.place(i));
    const auto end = std::find_if(next, members.end(), [](double x) { return std::isnan(x); });
    forest.nodes[i].members = {next, end};
    next = end == members.end() ? end : end + 1;
  }
}

// The leaves follow the branches.
Forest ReadPositionalTrees(const Invocation& op) {
  const Dims features = op.Ints("nodes_featureids");
  const Dims targets = op.Ints("leaf_targetids");
  const int64_t branches = std::ssize(features);
  const int64_t leaves = std::ssize(targets);
  Forest forest = {.roots = op.Ints("tree_roots"),
                   .targets = op.Get<int64_t>("n_targets"),
                   .place = [=](int64_t i) {
                     return i < branches ? absl::StrCat("node ", i)
                                         : absl::StrCat("leaf ", i - branches);
                   }};
  for (size_t tree = 0; tree < forest.roots.size(); ++tree) {
    if (const int64_t root = forest.roots[tree]; root < 0 || root >= branches)
      Fail("invalid-node", "tree %d has the root %d, which is missing", tree, root);
  }
  const auto children = [&](const std::string& side) {
    Dims positions = Integers(op, "nodes_" + side + "nodeids", branches);
    const Dims is_leaf = Integers(op, "nodes_" + side + "leafs", branches);
    for (int64_t i = 0; i < branches; ++i) {
      if (positions[i] < 0 || positions[i] >= (is_leaf[i] != 0 ? leaves : branches)) {
        Fail("invalid-node", "node %d has the %s %d, which is missing", i,
             is_leaf[i] != 0 ? "leaf" : "child", positions[i]);
      }
      if (is_leaf[i] != 0) positions[i] += branches;
    }
    return positions;
  };
  const Dims if_true = children("true");
  const Dims if_false = children("false");
  const Dims holds_for_nan = HoldsForNan(op, branches);
  const auto modes = OfLength(Numbers(op, "nodes_modes"), branches, "nodes_modes");
  const auto thresholds = OfLength(Numbers(op, "nodes_splits"), branches, "nodes_splits");
  for (int64_t i = 0; i < branches; ++i) {
    if (std::isnan(modes[i]) || modes[i] < 0 || modes[i] > static_cast<int>(Test::kMember))
      Fail("invalid-node", "node %d has the unknown mode %g", i, modes[i]);
    forest.nodes.push_back({.test = static_cast<Test>(static_cast<int>(modes[i])),
                            .holds_for_nan = holds_for_nan[i] != 0,
                            .feature = features[i],
                            .threshold = thresholds[i],
                            .if_true = if_true[i],
                            .if_false = if_false[i]});
  }
  const auto weights = OfLength(Numbers(op, "leaf_weights"), leaves, "leaf_weights");
  for (int64_t i = 0; i < leaves; ++i)
    forest.nodes.push_back({.weights = {{targets[i], weights[i]}}});
  ReadMembers(op, forest);
  return forest;
}

Value ExpandTreeEnsemble(const Invocation& op) {
  RequireDType(op[0].type(), Accepts::kFloats);
  const int64_t transform = op.Int("post_transform", 0);
  if (transform < 0 || transform > static_cast<int>(Transform::kProbit))
    FailAsUnsupported("post_transform", std::to_string(transform));
  const Value totals = Aggregated(op, ReadPositionalTrees(op), op.Int("aggregate_function", kSum));
  return As(Transformed(totals, static_cast<Transform>(transform)), op[0].dtype());
}

std::string WithNodeAttributes(std::string_view others) {
  return std::string(others) +
         " base_values base_values_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates "
         "nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes nodes_nodeids "
         "nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor post_transform";
}

const bool kRegistered = RegisterOnnxOps({
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, "_ -> f32",
     WithNodeAttributes("aggregate_function n_targets target_ids target_nodeids target_treeids "
                        "target_weights target_weights_as_tensor"),
     ExpandRegressor},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, "_ -> i64, f32",
     WithNodeAttributes("class_ids class_nodeids class_treeids class_weights "
                        "class_weights_as_tensor classlabels_int64s"),
     ExpandClassifier},
    {"ai.onnx.ml.TreeEnsemble", 5, "T -> T",
     "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
     "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "
     "nodes_modes nodes_splits nodes_trueleafs nodes_truenodeids post_transform tree_roots",
     ExpandTreeEnsemble},
});

}  // namespace
}  // namespace sluice::onnx
