// Builds the table of nodes that `primitive::TreeEnsemble` walks. That primitive has one test,
// whether a feature is greater than a threshold, which a NaN fails. Every other comparison, and the
// other way for a NaN, is made of such tests on the feature or on its negation.

#pragma once

#include <vector>

#include "importers/onnx/ops/forest.h"
#include "ops/primitives/combine.h"

namespace sluice::onnx {

class TreeTable {
 public:
  // A node that is not in the table yet, though its children are. It may be used any number of
  // times.
  struct Subtree {
    int64_t feature = 0;  // Of a leaf, its row of weights.
    double threshold = 0;
    int64_t child = -1;  // A leaf has none.
    int32_t depth = 0;
    bool is_negated = false;
  };

  static Subtree Leaf(int64_t row);
  Subtree Branch(const TreeNode& node, const Subtree& if_true, const Subtree& if_false);

  // Gives its row.
  int64_t Add(const Subtree& subtree);

  // As for the primitive.
  Value Walk(const Expansion& op, Value x, const Tensor& roots, const Tensor& leaves,
             Combine combiner) const;

 private:
  struct Column {
    int64_t feature;
    bool is_negated;

    Column operator-() const { return {feature, !is_negated}; }
  };

  // Each of these leads to `no` for a NaN.
  Subtree Above(Column column, double threshold, const Subtree& yes, const Subtree& no);
  Subtree AtLeast(Column column, double threshold, const Subtree& yes, const Subtree& no);
  Subtree IsNumber(Column column, const Subtree& yes, const Subtree& no);
  Subtree Among(Column column, std::span<const double> sorted, const Subtree& yes,
                const Subtree& no);

  Subtree Membership(Column column, std::vector<double> members, const Subtree& inside,
                     const Subtree& outside, bool is_nan_inside);

  template <typename Float, typename Word>
  Tensor Rows(int64_t first_negated) const;

  std::vector<Subtree> rows_;
};

}  // namespace sluice::onnx
