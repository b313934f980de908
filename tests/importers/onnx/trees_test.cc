// Ensembles of trees, against a plain walk, and damaged ones.

#include <array>
#include <cmath>
#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/importers/onnx/model_fixture.h"
#include "tests/importers/other_sizes.h"

namespace sluice {
namespace {

using OnnxTreesTest = OnnxModelFixture;
SLUICE_TEST_ON_BOTH_ENGINES(OnnxTreesTest);

constexpr int kFeatures = 5;
constexpr std::array kModes = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                               "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
// Thresholds are drawn from the first seven, so that many features meet one exactly.
constexpr std::array kNumbers = {-kInf, -1.5F, 0.0F, 0.1F, 1.0F, 2.0F, kInf, -0.0F, 0.5F, kNan};

// Its weights are small integers, so sums are exact in any order.
class RandomForest {
 public:
  RandomForest(int trees, int depth, int targets, bool is_boosted) : targets_(targets) {
    for (int tree = 0; tree < trees; ++tree)
      roots_.push_back(Grow(tree, depth, is_boosted ? tree % targets : -1));
  }

  Tensor Rows(int64_t count) {
    std::vector<float> elements(count * kFeatures);
    for (float& element : elements) element = kNumbers[Below(kNumbers.size())];
    return Floats({count, kFeatures}, elements);
  }

  Tensor Predict(const Tensor& rows) const {
    std::vector<float> totals(rows.dims()[0] * targets_);
    for (int64_t row = 0; row < rows.dims()[0]; ++row) {
      for (int at : roots_) {
        while (nodes_[at].mode >= 0) {
          const Node& node = nodes_[at];
          at = node.Holds(rows.data<float>()[(row * kFeatures) + node.feature]) ? node.if_true
                                                                                : node.if_false;
        }
        totals[(row * targets_) + nodes_[at].target] += nodes_[at].weight;
      }
    }
    return Floats({rows.dims()[0], targets_}, totals);
  }

  // In protobuf's text format, as ONNX's syntax has no infinity.
  std::string Model(int element_type) const {
    std::map<std::string, std::string> lists;
    for (int id = 0; const Node& node : nodes_) {
      const auto add = [&](const char* name, const char* field, const auto& value) {
        absl::StrAppend(&lists[name], " ", field, ": ", value);
      };
      add("nodes_treeids", "ints", node.tree);
      add("nodes_nodeids", "ints", id);
      add("nodes_modes", "strings",
          absl::StrCat("'", node.mode < 0 ? "LEAF" : kModes[node.mode], "'"));
      add("nodes_featureids", "ints", node.feature);
      add("nodes_values", "floats", node.threshold);
      add("nodes_truenodeids", "ints", node.if_true);
      add("nodes_falsenodeids", "ints", node.if_false);
      add("nodes_missing_value_tracks_true", "ints", node.holds_for_nan);
      if (node.mode < 0) {
        add("target_treeids", "ints", node.tree);
        add("target_nodeids", "ints", id);
        add("target_ids", "ints", node.target);
        add("target_weights", "floats", node.weight);
      }
      ++id;
    }
    std::string text = absl::StrCat(
        "ir_version: 8 opset_import { domain: 'ai.onnx.ml' version: 3 } graph { output { name: 'y' "
        "}"
        " input { name: 'x' type { tensor_type { elem_type: ",
        element_type, " } } }",
        " node { input: 'x' output: 'y' domain: 'ai.onnx.ml' op_type: 'TreeEnsembleRegressor'",
        " attribute { name: 'n_targets' i: ", targets_, " }");
    for (const auto& [name, list] : lists)
      absl::StrAppend(&text, " attribute { name: '", name, "'", list, " }");
    return OnnxFromProtobufText(text + " } }");
  }

 private:
  struct Node {
    int tree = 0;
    int mode = -1;  // A leaf has none.
    int feature = 0;
    float threshold = 0;
    int holds_for_nan = 0;
    int if_true = 0;
    int if_false = 0;
    int target = 0;
    float weight = 0;

    bool Holds(float x) const {
      if (std::isnan(x)) return holds_for_nan != 0;
      return std::array{x <= threshold,  (x < threshold), x >= threshold,
                        (x > threshold), x == threshold,  x != threshold}[mode];
    }
  };

  int Below(size_t count) { return static_cast<int>(random_() % count); }

  // Children come before their parents, so a tree's root is its last node.
  int Grow(int tree, int depth, int target) {
    if (depth == 0 || Below(4) == 0) {
      nodes_.push_back({.tree = tree,
                        .target = target < 0 ? Below(targets_) : target,
                        .weight = static_cast<float>(Below(64) - 20)});
    } else {
      const Node branch = {tree,
                           Below(kModes.size()),
                           Below(kFeatures),
                           kNumbers[Below(7)],
                           Below(2),
                           Grow(tree, depth - 1, target),
                           Grow(tree, depth - 1, target)};
      nodes_.push_back(branch);
    }
    return static_cast<int>(nodes_.size()) - 1;
  }

  std::mt19937 random_{7};  // NOLINT(*-random-generator-seed): the trees must repeat.
  int targets_;
  std::vector<Node> nodes_;
  std::vector<int> roots_;
};

TEST_P(OnnxTreesTest, EveryComparisonAgreesWithAPlainWalk) {
  for (RandomForest forest : {RandomForest(1, 0, 1, false), RandomForest(37, 1, 1, false),
                              RandomForest(19, 6, 19, false), RandomForest(50, 3, 3, true)}) {
    for (const auto [number, dtype] : {std::pair(1, kF32), std::pair(11, kF64)}) {
      graph = Unwrap(LoadContents(forest.Model(number)));
      const Session session = NewSession();
      for (const int64_t count : {0, 1, 7, 300}) {
        const Tensor rows = forest.Rows(count);
        EXPECT_TRUE(Matches(Unwrap(session.Run({{"x", rows.Cast(dtype)}}, {"y"}))[0],
                            forest.Predict(rows)));
      }
    }
  }
}

// x[1] <= 0.5 gives 10, and otherwise x[0] <= 0 gives 20 or else 30.
constexpr const char* kSound = R"(g (float[n, 2] x) => (float[n, 1] y) {
    y = ai.onnx.ml.TreeEnsembleRegressor <
      n_targets = 1, nodes_treeids = [4, 4, 4, 4, 4], nodes_nodeids = [0, 1, 2, 3, 4],
      nodes_modes = ["BRANCH_LEQ", "LEAF", "BRANCH_LEQ", "LEAF", "LEAF"],
      nodes_featureids = [1, 0, 0, 0, 0], nodes_values = [0.5, 0.0, 0.0, 0.0, 0.0],
      nodes_truenodeids = [1, 0, 3, 0, 0], nodes_falsenodeids = [2, 0, 4, 0, 0],
      target_treeids = [4, 4, 4], target_nodeids = [1, 3, 4], target_ids = [0, 0, 0],
      target_weights = [10.0, 20.0, 30.0]> (x)
  })";

TEST_P(OnnxTreesTest, DamageIsNamedWithItsPlace) {
  const std::vector<Feed> feeds = {{"x", Floats({3, 2}, {0, 0, 0, 1, 1, 1})}};
  Open(kSound);
  EXPECT_TRUE(Matches(Outputs(feeds)[0], Floats({3, 1}, {10, 20, 30})));
  if (GetParam() == Engine::kCompiled) ExpectRightAtOtherSizes(graph, feeds, {"y"});
  struct Damage {
    const char* sound;
    const char* damaged;
    const char* code;
    const char* message;
  };
  for (const auto& [sound, damaged, code, message] : std::initializer_list<Damage>{
           {"[2, 0, 4, 0, 0]", "[2, 0, 0, 0, 0]", "invalid-node",
            "cycle: node 2 of tree 4 leads back to node 0 of tree 4"},
           {"[1, 0, 3, 0, 0]", "[1, 0, 9, 0, 0]", "invalid-node",
            "node 2 of tree 4 has the child 9, which is missing"},
           {"[1, 0, 0, 0, 0]", "[1, 0, 2, 0, 0]", "index-out-of-range",
            "node 2 of tree 4 tests feature 2, but the input is f32[3, 2]"},
           {"[1, 0, 0, 0, 0]", "[-1, 0, 0, 0, 0]", "index-out-of-range",
            "node 0 of tree 4 tests feature -1"},
           {"[0, 1, 2, 3, 4]", "[0, 1, 2, 3, 3]", "invalid-node",
            "node 3 of tree 4 is defined twice"},
           {"[1, 3, 4]", "[1, 3, 5]", "invalid-node", "weight 2 is for node 5 of tree 4"},
           {"ids = [0, 0, 0]", "ids = [0, 1, 0]", "invalid-node",
            "node 3 of tree 4 has a weight for target 1"},
           {"[0.5, 0.0, ", "[0.5, ", "invalid-node", "`nodes_values` has 4 elements, but needs 5"},
           {"[\"BRANCH_LEQ\"", "[\"BRANCH_LE\"", "invalid-node", "unknown mode \"BRANCH_LE\""}}) {
    Open(absl::StrReplaceAll(kSound, {{sound, damaged}}));
    EXPECT_TRUE(FailsWith(Try(feeds), code, message));
    EXPECT_TRUE(FailsWith(Try(feeds), code, "`y`: onnx.ai.onnx.ml.TreeEnsembleRegressor"));
  }
}

}  // namespace
}  // namespace sluice
